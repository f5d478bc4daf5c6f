package document

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/reading"
)

// list is what the pages so far have shown.
type list struct {
	rows []expr.Value
	// seen holds each page's rows as JSON, and totals what each gave as the size of the list.
	seen   map[string]bool
	totals []int
	pages  int
	// hidden counts the rows that no page showed.
	hidden int
	proof  webpage.Proof
}

func (t *tab) readList(ctx context.Context) (expr.Value, error) {
	l := list{seen: map[string]bool{}, proof: webpage.Proof{Job: t.job}}
	for more := true; more; {
		l.pages++
		err := t.readPage(ctx, &l)
		if err == nil {
			more, err = t.goOn(ctx, &l)
		}
		if err != nil {
			return expr.Value{}, t.explain(err, "page", l.pages)
		}
	}
	return expr.List(l.rows), nil
}

func (t *tab) readPage(ctx context.Context, l *list) error {
	p, items, err := t.locate(ctx, t.spec.Items)
	if err != nil {
		return err
	}
	// Beside a sign-in form, rows may be only the public part of a list.
	if t.spec.Login != "" && t.top.anyFrame((*page).asksForPassword) || len(items) == 0 && t.top.anyFrame((*page).looksLikeSignIn) {
		return t.signedOut("shows a sign-in screen")
	}
	if err := t.checkWhole(ctx, p, len(items)); err != nil {
		return err
	}
	sheet := webpage.Sheet{Header: t.top.header, Now: t.clock.Now(), Rows: make([][]*string, len(items))}
	for _, f := range t.spec.Page {
		frame, err := t.frame(ctx, f.Target.Frame)
		if err != nil {
			return err
		}
		text, err := t.field(frame, frame.root, f)
		if err != nil {
			return err
		}
		sheet.Page = append(sheet.Page, text)
	}
	for i, item := range items {
		sheet.Rows[i] = make([]*string, len(t.spec.Fields))
		for j, f := range t.spec.Fields {
			if sheet.Rows[i][j], err = t.field(p, item, f); err != nil {
				return err
			}
		}
	}
	if err := p.checkLegible(sheet.Rows); err != nil {
		return err
	}
	l.hidden += t.hiddenRows(p)
	rows, err := t.spec.Rows(t.job.Read, sheet)
	if err != nil {
		return err
	}
	if t.spec.Next != nil {
		shown := string(expr.List(rows).JSON())
		if l.seen[shown] {
			return incomplete("next leads to rows that were already read")
		}
		l.seen[shown] = true
	}
	l.rows = append(l.rows, rows...)
	return t.readTotal(ctx, l)
}

func (p *page) checkLegible(rows [][]*string) error {
	for _, cells := range rows {
		for _, cell := range cells {
			if !p.legible && cell != nil && !webpage.IsASCII(*cell) {
				return webpage.Illegible(*cell)
			}
		}
	}
	return nil
}

// hiddenRows counts the rows that hold something and are not shown.
func (t *tab) hiddenRows(p *page) (count int) {
	p.bare = true
	rows := t.find(p, p.root, t.spec.Items)
	defer func() { p.bare = false }()
	for _, row := range rows {
		if l := p.look(row); (l.gone || l.invisible) && slices.ContainsFunc(t.spec.Fields, func(f webpage.Field) bool { return t.fills(p, row, f) }) {
			count++
		}
	}
	return count
}

func (t *tab) fills(p *page, row *html.Node, f webpage.Field) bool {
	found := []*html.Node{row}
	if !f.Target.IsZero() {
		found = t.find(p, row, f.Target)
	}
	return slices.ContainsFunc(found, func(n *html.Node) bool {
		return attr(n, cmp.Or(strings.ToLower(f.Attr), "value")) != "" || f.Attr == "" && tidy(written(n)) != ""
	})
}

func (t *tab) readTotal(ctx context.Context, l *list) error {
	if t.spec.Total == nil {
		return nil
	}
	p, n, err := t.locateOne(ctx, *t.spec.Total)
	if err != nil {
		return err
	}
	total, err := webpage.TotalIn(p.words(n, asField))
	l.totals = append(l.totals, total)
	return err
}

// field gives nil for an element or attribute that is not there.
func (t *tab) field(p *page, scope *html.Node, f webpage.Field) (*string, error) {
	found := []*html.Node{scope}
	if !f.Target.IsZero() {
		found = t.find(p, scope, f.Target)
	}
	// An attribute is data even where its element, such as a hidden input, is never drawn.
	if len(found) == 0 && f.Attr != "" && f.Target.CSS != "" {
		found = t.selectAll(p, scope, f.Target.CSS, true)
	}
	switch {
	case len(found) == 0:
		return nil, nil
	case len(found) > 1:
		return nil, ambiguous(f.Target, found)
	case f.Attr == "value" && found[0].Data == "select":
		if options := chosen(found[0]); len(options) > 0 {
			return new(p.optionValue(options[0])), nil
		}
		return new(""), nil
	case f.Attr == "value" && inputType(found[0]) == "password":
		return nil, nil
	case f.Attr == "value" && found[0].Data == "textarea":
		return new(fieldValue(found[0])), nil
	case f.Attr != "":
		if value, ok := lookup(found[0], strings.ToLower(f.Attr)); ok {
			return &value, nil
		}
		return nil, nil
	}
	return new(p.words(found[0], asField)), nil
}

// checkCertain refuses a target that a browser would show or hide by its window or its abilities.
func (t *tab) checkCertain(ctx context.Context, target webpage.Target) error {
	p, err := t.frame(ctx, target.Frame)
	if err != nil || !slices.ContainsFunc(p.rules, func(r rule) bool { return r.conditional }) {
		return err
	}
	p.lenient = true
	defer func() { p.lenient = false }()
	if slices.ContainsFunc(t.find(p, p.root, target), func(n *html.Node) bool { return p.look(n).doubtful }) {
		return incomplete("whether %s is shown depends on a media query or another condition, so it needs render: true", target)
	}
	return nil
}

// checkWhole refuses a list that a script has yet to fill, and no rows where the page does not say so.
func (t *tab) checkWhole(ctx context.Context, p *page, rows int) error {
	shows := func(target *webpage.Target) (bool, error) {
		if target == nil {
			return false, nil
		}
		_, found, err := t.locate(ctx, *target)
		return len(found) > 0, err
	}
	busy, err := shows(t.spec.Busy)
	if err != nil {
		return err
	}
	if busy || slices.ContainsFunc(p.elements, p.spins) {
		return incomplete("the page says that it is still loading, so it needs render: true")
	}
	if err := t.checkCertain(ctx, t.spec.Items); err != nil || rows > 0 {
		return err
	}
	if empty, err := shows(t.spec.Empty); err != nil {
		return err
	} else if empty {
		return t.checkCertain(ctx, *t.spec.Empty)
	}
	return reading.Unresolvedf(readback.ReasonIncomplete,
		"nothing matches %s, and no `empty` marker shows that the list is empty; the page may have changed, or need render: true", t.spec.Items)
}

// turn goes to the next page, if there is one.
func (t *tab) turn(ctx context.Context) (turned bool, _ error) {
	if t.spec.Next == nil {
		return false, nil
	}
	p, found, err := t.locate(ctx, *t.spec.Next)
	if err != nil {
		return false, err
	}
	if found = slices.DeleteFunc(found, spent); len(found) == 0 {
		return false, nil
	}
	// The same link above and below a list is one way on.
	var target *url.URL
	for _, n := range found {
		leads, err := p.destination(n)
		if err != nil {
			return false, err
		}
		if target != nil && leads.String() != target.String() {
			return false, ambiguous(*t.spec.Next, found)
		}
		target = leads
	}
	return true, t.navigate(ctx, p, found[0], target)
}

// spent reports whether a paging control is shown as having nowhere to go.
func spent(n *html.Node) bool {
	greyed := func(n *html.Node) bool { return slices.Contains(strings.Fields(attr(n, "class")), "disabled") }
	return disabled(n) || greyed(n) || greyed(n.Parent)
}

// goOn turns the page or, on the last one, says whether the list is whole.
func (t *tab) goOn(ctx context.Context, l *list) (turned bool, _ error) {
	p, anchors, err := t.locate(ctx, t.spec.Items)
	if err != nil {
		return false, err
	}
	shown, read := len(anchors), webpage.Progress{Rows: len(l.rows), Pages: l.pages, Hidden: l.hidden, Counted: t.spec.Total != nil && len(l.rows) > 0}
	if shown == 0 {
		if p, anchors, err = t.locate(ctx, *t.spec.Empty); err != nil {
			return false, err
		}
		for _, n := range anchors {
			read.Empty = append(read.Empty, p.text(n))
		}
	}
	var named []*html.Node
	if t.spec.Next != nil {
		if _, named, err = t.locate(ctx, *t.spec.Next); err != nil {
			return false, err
		}
	}
	around := []webpage.Surroundings{p.surroundings(anchors, named)}
	if p != t.top {
		around = append(around, t.top.surroundings(t.selectAll(t.top, t.top.root, "iframe,frame", false), named))
	}
	if turned, err = t.turn(ctx); turned || err != nil {
		l.proof.Turned(around, shown)
		return turned, err
	}
	for _, total := range l.totals {
		if total != len(l.rows) {
			return false, incomplete("the page counts %d rows, but %d were read", total, len(l.rows))
		}
	}
	return false, l.proof.Conclude(around, read)
}
