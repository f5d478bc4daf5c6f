package document

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/reading"
)

// list is what the pages so far have shown.
type list struct {
	rows []contract.Value
	// seen holds each page's rows as JSON, and totals what each gave as the size of the list.
	seen   map[string]bool
	totals []int
}

func (t *tab) readList(ctx context.Context) (contract.Value, error) {
	l := list{seen: map[string]bool{}}
	for number, more := 1, true; more; number++ {
		err := t.readPage(ctx, &l)
		if err == nil {
			more, err = t.turn(ctx)
		}
		if err != nil {
			return contract.Value{}, t.explain(err, "page", number)
		}
	}
	for _, total := range l.totals {
		if total != len(l.rows) {
			return contract.Value{}, incomplete("the page counts %d rows, but %d were read", total, len(l.rows))
		}
	}
	return contract.List(l.rows), nil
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
	sheet := contract.Sheet{Header: t.top.header, Now: t.clock.Now(), Rows: make([][]*string, len(items))}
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
	rows, err := t.job.Read.Rows(sheet)
	if err != nil {
		return err
	}
	if t.spec.Next != nil {
		shown := string(contract.List(rows).JSON())
		if l.seen[shown] {
			return incomplete("next leads to rows that were already read")
		}
		l.seen[shown] = true
	}
	l.rows = append(l.rows, rows...)
	return t.readTotal(ctx, l)
}

func (t *tab) readTotal(ctx context.Context, l *list) error {
	if t.spec.Total == nil {
		return nil
	}
	p, n, err := t.locateOne(ctx, *t.spec.Total)
	if err != nil {
		return err
	}
	total, err := contract.TotalIn(p.text(n))
	l.totals = append(l.totals, total)
	return err
}

// field gives nil for an element or attribute that is not there.
func (t *tab) field(p *page, scope *html.Node, f contract.Field) (*string, error) {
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
	case f.Attr != "":
		if value, ok := lookup(found[0], strings.ToLower(f.Attr)); ok {
			return &value, nil
		}
		return nil, nil
	case found[0].Data == "input" || found[0].Data == "textarea":
		return new(fieldValue(found[0])), nil
	case found[0].Data == "select":
		var texts []string
		for _, option := range chosen(found[0]) {
			texts = append(texts, p.text(option))
		}
		return new(strings.Join(texts, ", ")), nil
	}
	return new(p.text(found[0])), nil
}

// checkWhole refuses a list that a script has yet to fill, and no rows where the page does not say so.
func (t *tab) checkWhole(ctx context.Context, p *page, rows int) error {
	shows := func(target *contract.Target) (bool, error) {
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
	if rows > 0 {
		return nil
	}
	if empty, err := shows(t.spec.Empty); empty || err != nil {
		return err
	}
	return reading.Unresolvedf(readback.ReasonIncomplete,
		"nothing matches %s, and no `empty` marker shows that the list is empty; the page may have changed, or need render: true", t.spec.Items)
}

func (p *page) spins(n *html.Node) bool {
	return (attr(n, "aria-busy") == "true" || roleOf(n) == "progressbar" && !has(n, "aria-valuenow") && !has(n, "value")) && p.visible(n)
}

// turn goes to the next page, if there is one.
func (t *tab) turn(ctx context.Context) (turned bool, _ error) {
	if t.spec.Next == nil {
		return false, t.checkLast(ctx)
	}
	p, found, err := t.locate(ctx, *t.spec.Next)
	if err != nil {
		return false, err
	}
	if found = slices.DeleteFunc(found, spent); len(found) == 0 {
		return false, t.checkLast(ctx)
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

var onwards = regexp.MustCompile(`(?i)^(((go to )?next( page| \d+)?|older( posts| entries)?|(load|show|view) more( results)?|more results)\s*[›»>→]*|[›»>→]+)$`)

// checkLast refuses a page that plainly goes on.
func (t *tab) checkLast(ctx context.Context) error {
	p, items, err := t.locate(ctx, t.spec.Items)
	if err != nil {
		return err
	}
	for _, n := range p.elements {
		role, next := roleOf(n), slices.Contains(strings.Fields(attr(n, "rel")), "next")
		if n.Data == "link" && next || (role == "link" || role == "button") && p.visible(n) && !spent(n) && (next || onwards.MatchString(p.name(n))) {
			// A control inside a row belongs to that row.
			if closest(n, func(a *html.Node) bool { return slices.Contains(items, a) }) == nil {
				return incomplete("the page has a way to more rows that the contract does not follow; name it under next: %s %q", n.Data, p.name(n))
			}
		}
	}
	return nil
}
