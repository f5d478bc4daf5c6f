package browser

import (
	"cmp"
	"context"

	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/reading"
)

// The names of a plan's marks. A page field's is its own name after markPage.
const (
	markEmpty = "empty"
	markTotal = "total"
	markBusy  = "busy"
	markNext  = "next"
	markMore  = "more"
	markPage  = "page."
)

// Read gives the rows of all pages of a browser source.
func (p *Pool) Read(ctx context.Context, job reading.Job) (expr.Value, error) {
	spec := webpage.SourceOf(job)
	visit, err := spec.Visit(job.Read)
	if err != nil {
		return expr.Value{}, err
	}
	job.Meter.Visit(visit.URL.String())
	var rows []expr.Value
	err = p.Borrow(ctx, job, spec.Confines, func(t *Tab) (err error) {
		r := reader{Tab: t, job: job, spec: spec, plan: planFor(spec), config: p.config, proof: webpage.Proof{Job: job}, hidden: map[float64]int{}}
		rows, err = r.read(visit)
		return err
	})
	if err != nil {
		return expr.Value{}, err
	}
	return expr.List(rows), nil
}

func planFor(spec *webpage.Source) plan {
	p := plan{Items: &spec.Items, Fields: spec.Fields, Scrolls: spec.Scroll, Marks: map[string]webpage.Field{}}
	for name, target := range map[string]*webpage.Target{markEmpty: spec.Empty, markTotal: spec.Total, markBusy: spec.Busy, markNext: spec.Next, markMore: spec.More} {
		if target != nil {
			p.Marks[name] = webpage.Field{Target: *target}
		}
	}
	for _, field := range spec.Page {
		p.Marks[markPage+field.Name] = field
	}
	return p
}

// reader reads one chain of pages.
type reader struct {
	*Tab
	job    reading.Job
	spec   *webpage.Source
	plan   plan
	config Config
	// firstRows holds what each page showed at first.
	firstRows [][]row
	// counts holds the numbers of rows that the site has stated for the whole list.
	counts []int
	// hidden counts, for each document, the rows that it never showed.
	hidden map[float64]int
	proof  webpage.Proof
}

func (r *reader) read(visit webpage.Visit) ([]expr.Value, error) {
	if err := r.Open(visit.URL); err != nil {
		return nil, err
	}
	for _, step := range visit.Steps {
		if err := r.do(step, &r.spec.Items); err != nil {
			return nil, err
		}
	}
	var all []expr.Value
	for {
		rows, s, err := r.page()
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
		next, err := control(s.Marks[markNext], r.spec.Next)
		if err != nil {
			return nil, err
		}
		if next < 0 {
			return all, r.conclude(s, len(all))
		}
		r.proof.Turned(s.Around, len(rows))
		if err := r.act(s.Marks[markNext][next].frame, webpage.Step{Action: webpage.ActionClick, Target: *r.spec.Next}, next); err != nil {
			return nil, err
		}
	}
}

// page reads all rows of the present page.
func (r *reader) page() ([]expr.Value, *sight, error) {
	s, err := r.settle(r.plan, r.isNewPage)
	if err != nil {
		return nil, nil, err
	}
	r.firstRows = append(r.firstRows, s.List.Rows)
	rows, s, err := r.unfold(s)
	if err != nil {
		return nil, nil, err
	}
	if err := cmp.Or(r.checkDocument(s, rows), r.watch.checkCopies(rows, emptyTexts(s))); err != nil {
		return nil, nil, err
	}
	r.hidden[s.List.Document] = s.List.Hidden
	sheet := webpage.Sheet{Header: r.watch.documentHeader(), Now: r.config.Clock.Now()}
	for _, row := range rows {
		sheet.Rows = append(sheet.Rows, row)
	}
	for _, field := range r.spec.Page {
		text, err := only(s.Marks[markPage+field.Name], field.Target)
		if err != nil {
			return nil, nil, err
		}
		sheet.Page = append(sheet.Page, text)
	}
	if err := r.noteCounts(s, len(rows)); err != nil {
		return nil, nil, err
	}
	values, err := r.spec.Rows(r.job.Read, sheet)
	return values, s, err
}

func only(marks []mark, target webpage.Target) (*string, error) {
	switch len(marks) {
	case 0:
		return nil, nil
	case 1:
		return marks[0].Text, nil
	}
	return nil, incomplete("%s is ambiguous: it matches %d elements", target, len(marks))
}

// isNewPage objects to a list that is neither filled nor marked empty, and to one that was read before.
func (r *reader) isNewPage(s *sight) error {
	rows, empty := s.List.Rows, len(s.Marks[markEmpty]) > 0
	switch {
	case len(rows) == 0 && r.spec.Empty == nil:
		return incomplete("nothing matches %s; if the page says so when the list is empty, name those words under empty", r.spec.Items)
	case len(rows) == 0 && !empty:
		return incomplete("the page shows neither rows, %s, nor the empty marker, %s; it may have changed", r.spec.Items, r.spec.Empty)
	case len(rows) > 0 && empty:
		return incomplete("the page shows both rows and the empty marker, %s", r.spec.Empty)
	}
	for i, earlier := range r.firstRows {
		if sameRows(rows, earlier) {
			return incomplete("next leads to the rows of page %d again", i+1)
		}
		if len(earlier) > 0 && len(rows) > len(earlier) && sameRows(rows[:len(earlier)], earlier) {
			return incomplete("next adds to the rows in place of replacing them; name the control under more")
		}
	}
	return nil
}

func (r *reader) noteCounts(s *sight, read int) error {
	// ARIA may count the rows of this page, or those of all pages.
	if stated := s.List.Stated; stated != nil && *stated < 0 && !r.spec.Scroll && r.spec.More == nil && r.spec.Next == nil {
		return incomplete("the list says that it has more rows than it shows; add scroll: true, more or next")
	} else if stated != nil && *stated >= 0 && (*stated != read || r.spec.Next == nil) {
		r.counts = append(r.counts, *stated)
	}
	if r.spec.Total == nil {
		return nil
	}
	text, err := only(s.Marks[markTotal], *r.spec.Total)
	switch {
	case err != nil || text == nil && read == 0:
		return err
	case text == nil:
		return incomplete("the page does not show its total, %s", r.spec.Total)
	}
	total, err := webpage.TotalIn(*text)
	r.counts = append(r.counts, total)
	return err
}
