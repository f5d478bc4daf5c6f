package paging

import (
	"slices"

	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback/contract/expr"
)

// Chunk is one reply of a source, after the contract's `items` has been worked out on it.
type Chunk struct {
	// Machine has the reply's body and headers, and the run's params.
	Machine *expr.Machine
	// Items is nil if the contract has none. Value is what it gave, and Lists what it used.
	Items *expr.Expression
	Value ref.Val
	Lists []expr.ListUse
	// Request is the address and body that were sent, in which a page size may stand.
	Request string
	// Later is set on a page after the first. EarlierRows sums the Rows of those before it.
	Later       bool
	EarlierRows int
	// Counted is set if the contract names the source's own total.
	Counted bool
	// Follows names the fields that the contract's next reads, and is nil without one.
	Follows []string
}

// Findings are what one reply shows of the list that it is a page of.
type Findings struct {
	// Totals has the counts that the reply volunteers, by their paths.
	Totals map[string]int
	// Rows is how many rows the page held before `items` could filter them.
	Rows int
	// Proof says how the list is whole if this page is its last. Holes and Inner hold for any page, and are
	// zero unless the reply says that rows are missing, or `items` reads an unproven list inside a row.
	Proof, Holes, Inner expr.Proof
	// Tentative is set if `items` counts, sorts or otherwise sums up a list that this page leaves unproven.
	Tentative bool
}

// Prove says how the rows of a reply are known to be whole, if it is the last.
func (t Terms) Prove(c Chunk) (found Findings) {
	m := c.Machine
	s := &survey{
		m: m, top: "body", unpaged: t.Unpaged, params: m.Globals[expr.SlotParams], asked: SizesAsked(c.Request), request: c.Request,
		earlier: c.EarlierRows, later: c.Later, counted: c.Counted, follows: c.Follows,
	}
	s.headers, _ = m.Globals[expr.SlotHeaders].(*expr.Object)
	p := replySurvey{survey: s, page: &found, ways: map[ref.Val]*way{}, doubts: map[ref.Val]expr.Proof{}}
	m.Refill()
	if f, ok := m.Guard(func() ref.Val {
		p.run(t, c)
		return nil
	}).(*expr.Fault); ok {
		found.Proof = expr.Unproven("the reply has too many lists to tell whether they are whole: %s", f)
	}
	return found
}

// replySurvey is the survey of one page.
type replySurvey struct {
	*survey
	page *Findings
	ways map[ref.Val]*way
	// doubts has the lists that the reply leaves unproven.
	doubts map[ref.Val]expr.Proof
}

func (p *replySurvey) run(t Terms, c Chunk) {
	items, value, body := c.Items, c.Value, c.Machine.Globals[expr.SlotBody]
	p.place(body, nil, items != nil && items.EntersRows())
	var own []ref.Val
	if _, isPlaced := p.ways[value]; isPlaced {
		own = append(own, value)
	}
	for _, use := range c.Lists {
		if _, isPlaced := p.ways[use.List]; !isPlaced {
			continue // it was worked out from others
		} else if use.ByPath {
			own = append(own, use.List)
		} else if proof := p.inRow(use.List); !proof.Basis.Proven() {
			p.page.Inner, p.doubts[use.List] = p.page.Inner.And(proof), proof
		}
	}
	switch {
	case expr.KindOf(value) == expr.KindMap && t.KeysAreRows:
		p.builtFrom(body, items.FieldNames(), measureOf(value, nil).rows)
		fallthrough
	case expr.KindOf(value) != expr.KindList:
		own = append(own, t.listsRead(value)...)
	case len(own) == 0:
		p.builtFrom(body, items.FieldNames(), len(expr.RowsOf(value)))
	}
	for _, list := range own {
		if w, isPlaced := p.ways[list]; isPlaced {
			if proof := p.add(measureOf(list, w), w, nil); !proof.Basis.Proven() {
				p.doubts[list] = proof
			}
		}
	}
	if len(p.doubts) > 0 && items != nil {
		p.page.Tentative = p.dependsOnFurtherRows(items, body)
	}
}

// dependsOnFurtherRows reports whether further rows could change what items gave, and not only add to it.
func (p *replySurvey) dependsOnFurtherRows(items *expr.Expression, body ref.Val) bool {
	m := &expr.Machine{Globals: slices.Clone(p.m.Globals)}
	m.Globals[expr.SlotBody] = p.withDoubts(body)
	return expr.IsFault(m.Run(items))
}

// withDoubts copies a value, and marks its unproven lists.
func (p *replySurvey) withDoubts(v ref.Val) ref.Val {
	if o, ok := v.(*expr.Object); ok {
		members := slices.Clone(o.Members)
		for i := range members {
			members[i].Value = p.withDoubts(members[i].Value)
		}
		return &expr.Object{Members: members}
	}
	rows, ok := expr.ItemsOf(v)
	if !ok {
		return v
	}
	rows = slices.Clone(rows)
	for i := range rows {
		rows[i] = p.withDoubts(rows[i])
	}
	if proof, doubted := p.doubts[v]; doubted {
		return expr.WithGap(rows, expr.Faultf(expr.FaultUnproven, "%s", proof.Advice), false)
	}
	return expr.NewList(rows)
}

// place notes the way to each list. Rows are many, so it enters them only if asked to.
func (p *replySurvey) place(v ref.Val, w *way, entersRows bool) {
	if o, ok := v.(*expr.Object); ok {
		for _, m := range o.Members {
			if !expr.IsScalar(m.Value) {
				p.place(m.Value, &way{w, o, m.Name}, entersRows)
			}
		}
	} else if rows, ok := expr.ItemsOf(v); ok {
		if p.ways[v] = w; entersRows {
			inner := &way{outer: w, within: v}
			for _, row := range rows {
				p.place(row, inner, true)
			}
		}
	}
}

// add proves one of the lists that the source's pages are pages of.
func (p *replySurvey) add(list measure, w *way, parts []string) expr.Proof {
	list.all, list.later = list.all+p.earlier, p.later
	proof, f := p.prove(list, w, parts, p.onTheWay)
	p.page.Proof, p.page.Rows = p.page.Proof.And(proof), max(p.page.Rows, list.rows)
	if f.first[signHoles] != nil {
		p.page.Holes = proof
	}
	if p.page.Totals == nil && !p.counted {
		p.page.Totals = f.totals
	}
	return proof
}

// unled is the survey for lists that the contract's next and total do not speak of.
func (p *replySurvey) unled() *survey {
	s := *p.survey
	s.follows, s.counted, s.later, s.inner = nil, false, false, true
	return &s
}

// onTheWay proves a list of which `items` takes one row.
func (p *replySurvey) onTheWay(w *way) expr.Proof {
	proof, _ := p.unled().prove(measureOf(w.within, w.outer), w.outer, nil, p.onTheWay)
	return proof
}

// inRow proves a list that `items` finds in each row. The rows themselves are proven apart.
func (p *replySurvey) inRow(list ref.Val) expr.Proof {
	w := p.ways[list]
	proof, _ := p.unled().prove(measureOf(list, w), w, nil, func(*way) expr.Proof { return expr.Proof{} })
	return proof
}

// builtFrom proves rows that `items` makes of something other than a list, such as a map's entries or
// a field that may be missing. The fields that it names are then the list, and the others stand beside it.
func (p *replySurvey) builtFrom(body ref.Val, names []string, rows int) {
	var w *way
	for o, ok := body.(*expr.Object); ok; {
		i := slices.IndexFunc(o.Members, func(m expr.Member) bool { return slices.Contains(names, m.Name) })
		if i < 0 {
			// With no name at all, items makes the rows of the whole body.
			if w == nil && len(names) > 0 {
				w = &way{within: o, name: names[0]}
			}
			break
		}
		w = &way{w, o, o.Members[i].Name}
		o, ok = o.Members[i].Value.(*expr.Object)
	}
	list := measureOf(expr.NewList(nil), w)
	list.rows, list.all = rows, rows
	p.add(list, w, slices.Clip(names))
}

// listsRead gives the outermost lists in a value that the contract may read.
func (t Terms) listsRead(v ref.Val) (lists []ref.Val) {
	o, ok := v.(*expr.Object)
	if !ok {
		return nil
	}
	for _, m := range o.Members {
		if expr.KindOf(m.Value) == expr.KindList && t.MayRead(m.Name) {
			lists = append(lists, m.Value)
		}
		lists = append(lists, t.listsRead(m.Value)...)
	}
	return lists
}
