package contract

import (
	"slices"
	"sync"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/paging"
)

// prove fills in how the rows of a page are known to be whole, if it is the last.
// reached has the lists that `items` went through, by the node that gave them.
func (r *Read) prove(page *Page, reply Reply, m *machine, reached map[*node][]ref.Val) {
	h := r.source.exchange()
	s := &survey{
		m: m, top: "body", unpaged: r.source.Unpaged, params: r.globals[slotParams], asked: paging.SizesAsked(reply.Request),
		earlier: reply.EarlierRows, later: reply.Later, counted: page.HasTotal,
	}
	s.headers, _ = m.globals[slotHeaders].(*object)
	if h.Pages {
		s.follows = append([]string{}, slices.Concat(h.nextURL.fieldNames(), h.nextValue.fieldNames())...)
	}
	p := replySurvey{survey: s, page: page, ways: map[ref.Val]*way{}, doubts: map[ref.Val]Proof{}}
	m.steps = 0
	if f, ok := m.guard(func() ref.Val {
		p.run(r.source, reply.Body.val(), reached)
		return nil
	}).(*fault); ok {
		page.Proof = unproven("the reply has too many lists to tell whether they are whole: %s", f)
	}
}

// replySurvey is the survey of one page.
type replySurvey struct {
	*survey
	page *Page
	ways map[ref.Val]*way
	// doubts has the lists that the reply leaves unproven.
	doubts map[ref.Val]Proof
}

func (p *replySurvey) run(source *Source, body ref.Val, reached map[*node][]ref.Val) {
	items, value := source.exchange().items, p.page.Items.val()
	p.place(body, nil, items != nil && items.root.entersRows())
	var own []ref.Val
	if _, isPlaced := p.ways[value]; isPlaced {
		own = append(own, value)
	}
	if items != nil {
		items.root.eachList(func(n *node) {
			for _, list := range reached[n] {
				if _, isPlaced := p.ways[list]; !isPlaced {
					continue // it was worked out from others
				} else if n.isPath() {
					own = append(own, list)
				} else if proof := p.inRow(list); !proof.Basis.Proven() {
					p.page.Inner, p.doubts[list] = p.page.Inner.And(proof), proof
				}
			}
		})
	}
	switch {
	case kindOf(value) == kindMap && source.readsAsRows():
		p.builtFrom(body, items.fieldNames(), measureOf(value, nil).rows)
		fallthrough
	case kindOf(value) != kindList:
		own = append(own, source.listsRead(value)...)
	case len(own) == 0:
		p.builtFrom(body, items.fieldNames(), len(rowsOf(value)))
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
func (p *replySurvey) dependsOnFurtherRows(items *expression, body ref.Val) bool {
	m := &machine{globals: slices.Clone(p.m.globals)}
	m.globals[slotBody] = p.withDoubts(body)
	return isFault(m.guard(func() ref.Val { return m.resume(items) }))
}

// withDoubts copies a value, and marks its unproven lists.
func (p *replySurvey) withDoubts(v ref.Val) ref.Val {
	if o, ok := v.(*object); ok {
		members := slices.Clone(o.members)
		for i := range members {
			members[i].value = p.withDoubts(members[i].value)
		}
		return &object{members: members}
	}
	rows, ok := itemsOf(v)
	if !ok {
		return v
	}
	rows = slices.Clone(rows)
	for i := range rows {
		rows[i] = p.withDoubts(rows[i])
	}
	if proof, doubted := p.doubts[v]; doubted {
		return withGap(rows, faultf(faultUnproven, "%s", proof.Advice), false)
	}
	return newList(rows)
}

// place notes the way to each list. Rows are many, so it enters them only if asked to.
func (p *replySurvey) place(v ref.Val, w *way, entersRows bool) {
	if o, ok := v.(*object); ok {
		for _, m := range o.members {
			if !isScalar(m.value) {
				p.place(m.value, &way{w, o, m.name}, entersRows)
			}
		}
	} else if rows, ok := itemsOf(v); ok {
		if p.ways[v] = w; entersRows {
			inner := &way{outer: w, within: v}
			for _, row := range rows {
				p.place(row, inner, true)
			}
		}
	}
}

// add proves one of the lists that the source's pages are pages of.
func (p *replySurvey) add(list measure, w *way, parts []string) Proof {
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
func (p *replySurvey) onTheWay(w *way) Proof {
	proof, _ := p.unled().prove(measureOf(w.within, w.outer), w.outer, nil, p.onTheWay)
	return proof
}

// inRow proves a list that `items` finds in each row. The rows themselves are proven apart.
func (p *replySurvey) inRow(list ref.Val) Proof {
	w := p.ways[list]
	proof, _ := p.unled().prove(measureOf(list, w), w, nil, func(*way) Proof { return Proof{} })
	return proof
}

// builtFrom proves rows that `items` makes of something other than a list, such as a map's entries or
// a field that may be missing. The fields that it names are then the list, and the others stand beside it.
func (p *replySurvey) builtFrom(body ref.Val, names []string, rows int) {
	var w *way
	for o, ok := body.(*object); ok; {
		i := slices.IndexFunc(o.members, func(m member) bool { return slices.Contains(names, m.name) })
		if i < 0 {
			// With no name at all, items makes the rows of the whole body.
			if w == nil && len(names) > 0 {
				w = &way{within: o, name: names[0]}
			}
			break
		}
		w = &way{w, o, o.members[i].name}
		o, ok = o.members[i].value.(*object)
	}
	list := measureOf(newList(nil), w)
	list.rows, list.all = rows, rows
	p.add(list, w, slices.Clip(names))
}

// eachList visits the nodes whose value is used whole, and not only to pick a field or a row from.
func (n *node) eachList(visit func(*node)) {
	if n.op == opGlobal || n.op == opSelect || n.op == opLocal || n.op == opOptional {
		visit(n)
	}
	n.eachListBelow(visit)
}

func (n *node) eachListBelow(visit func(*node)) {
	for i, arg := range n.args {
		if n.op == opSelect && i == 0 {
			arg.eachListBelow(visit)
		} else {
			arg.eachList(visit)
		}
	}
}

// entersRows reports whether an expression could reach a list inside a row.
func (n *node) entersRows() bool {
	return n.op != opGlobal && (n.op != opSelect || n.args[1].op != opLiteral || kindOf(n.args[1].value) != kindText || n.args[0].entersRows())
}

func (n *node) contains(holds func(*node) bool) bool {
	return holds(n) || slices.ContainsFunc(n.args, func(arg *node) bool { return arg.contains(holds) })
}

// anyField stands, among the names that an expression reads, for one that it works out.
const anyField = "*"

// fieldNames lists every field that an expression selects, from whatever value.
func (e *expression) fieldNames() (names []string) {
	if e == nil {
		return nil
	}
	e.root.contains(func(n *node) bool {
		if n.op != opSelect {
			return false
		}
		if name, ok := n.args[1].value.(types.String); ok {
			names = append(names, string(name))
		} else if n.args[1].op != opLiteral {
			names = append(names, anyField)
		}
		return false
	})
	return names
}

// isStated reports whether a total is the source's own word, and not worked out from the rows or from nothing.
func (e *expression) isStated() bool {
	return e.root.contains(func(n *node) bool { return n.op == opGlobal && (n.slot == slotBody || n.slot == slotHeaders) }) &&
		!e.root.contains(func(n *node) bool { return n.name == "size" || n.variable != "" })
}

// namesOnce gives the fields that the contract may read in a source's value.
func (s *Source) namesOnce() func() []string {
	return sync.OnceValue(func() (names []string) {
		add := func(e *expression) {
			if e != nil && slices.ContainsFunc(e.uses, func(u use) bool { return u.source == s.index }) {
				names = append(names, e.fieldNames()...)
			}
		}
		for _, c := range s.contract.checks {
			add(c.expect)
			add(c.pending)
		}
		for _, other := range s.contract.sources {
			for _, rung := range other.Ladder {
				add(rung.forEach)
				for _, v := range rung.vars {
					add(v.value)
				}
			}
		}
		if w := s.contract.watchOf(s.Name); w != nil {
			names = append(names, w.fieldNames()...)
		}
		return names
	})
}

// readsAsRows reports whether a check takes the keys of the source's value for rows, which it can only do through dyn().
func (s *Source) readsAsRows() bool {
	isSource := func(n *node) bool { return n.op == opGlobal && n.slot == firstSourceSlot+s.index }
	return slices.ContainsFunc(s.contract.checks, func(c check) bool {
		return c.expect.root.contains(func(n *node) bool { return n.name == "dyn" && len(n.args) == 1 && isSource(n.args[0]) })
	})
}

func (s *Source) mayRead(field string) bool {
	names := s.names()
	return slices.Contains(names, field) || slices.Contains(names, anyField)
}

// Names reports whether any expression on the source's replies or on its value names a field.
func (s *Source) Names(field string) bool {
	return slices.Contains(s.names(), field) || slices.Contains(s.replyUses, fieldUse{slotBody, field})
}

// listsRead gives the outermost lists in a value that the contract may read.
func (s *Source) listsRead(v ref.Val) (lists []ref.Val) {
	o, ok := v.(*object)
	if !ok {
		return nil
	}
	for _, m := range o.members {
		if kindOf(m.value) == kindList && s.mayRead(m.name) {
			lists = append(lists, m.value)
		}
		lists = append(lists, s.listsRead(m.value)...)
	}
	return lists
}

// ProtocolProves reports whether the source's rung gives all of a result or none of it.
func (s *Source) ProtocolProves() bool {
	return s.Rung == readback.RungSQL || s.Rung == readback.RungFile
}
