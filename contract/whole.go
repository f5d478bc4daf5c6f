package contract

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/paging"
)

// Proof is how a list is known to have all of its rows, or why it is not.
type Proof struct {
	Basis readback.Wholeness
	// Advice is set with BasisUnproven. It names the cause, and the line of contract that would settle it.
	Advice string
	// Cut is set if the reply itself says that there are further rows.
	Cut bool
}

func unproven(format string, args ...any) Proof {
	return Proof{Basis: readback.BasisUnproven, Advice: fmt.Sprintf(format, args...)}
}

// And gives the proof of something that rests on both lists.
func (p Proof) And(other Proof) Proof {
	if p.Basis.Weaker(other.Basis) == p.Basis && (p.Cut || !other.Cut) {
		return p
	}
	return other
}

// way leads from a value up to the top of its reply. It is nil at the top.
type way struct {
	outer *way
	// within is the object or list that holds the value, and name its name there.
	within ref.Val
	name   string
}

func (w *way) path(top string) string {
	switch {
	case w == nil:
		return top
	case kindOf(w.within) == kindList:
		return w.outer.path(top) + "[…]"
	}
	return fieldPath(w.outer.path(top), w.name)
}

func fieldPath(outer, name string) string {
	if identifier.MatchString(name) {
		return outer + "." + name
	}
	return outer + "[" + strconv.Quote(shorten(name, maxShown)) + "]"
}

func (w *way) inRow() bool { return w != nil && (kindOf(w.within) == kindList || w.outer.inRow()) }

// eachValue visits every object and list, the inner ones first, and puts what visit gives in its place.
func eachValue(v ref.Val, w *way, visit func(ref.Val, *way) ref.Val) ref.Val {
	if o, ok := v.(*object); ok {
		for i, m := range o.members {
			if !isScalar(m.value) {
				o.members[i].value = eachValue(m.value, &way{w, o, m.name}, visit)
			}
		}
	} else if items, ok := itemsOf(v); ok {
		inner := &way{outer: w, within: v}
		for i, item := range items {
			if !isScalar(item) {
				items[i] = eachValue(item, inner, visit)
			}
		}
	} else {
		return v
	}
	return visit(v, w)
}

// survey holds lists against all that stands beside them, at every level on the way to them.
type survey struct {
	m *machine
	// top is what messages call the reply.
	top     string
	unpaged Unpaged
	// headers is nil where they are not known.
	headers *object
	params  ref.Val
	// asked has the page sizes that the request names.
	asked []int
	// earlier counts the rows on the pages before this one. later is set if there was such a page.
	earlier int
	later   bool
	// follows names the fields that the contract's next reads, and is nil without one. counted is set if its total is the source's own.
	follows []string
	counted bool
	// inner is set for lists that the source's own next and total could not reach.
	inner bool
}

// findings is what a survey has met so far. Of each sign it keeps the first neighbour.
type findings struct {
	first   [signHoles + 1]*neighbour
	unknown []neighbour
	// named is set once unpaged has explained a neighbour.
	named bool
	// totals has the counts that are, or may be, of all pages.
	totals map[string]int
}

// maxNamed is the most fields that advice lists. Past it, `unpaged: true` is the line to add.
const maxNamed = 8

// look gathers the signs around a list, up to the list that it is in a row of, if any. parts are the fields that make up the list.
func (s *survey) look(list measure, w *way, parts []string) (f findings, enclosing *way) {
	f.totals = map[string]int{}
	for ; w != nil; w = w.outer {
		o, ok := w.within.(*object)
		if !ok {
			s.weighTuple(&f, list, w)
			return f, w
		}
		s.weigh(&f, list, o, w.outer.path(s.top), append(parts, w.name), false)
		parts = nil
	}
	if s.headers != nil {
		for _, m := range s.headers.members {
			if paging.NeverPages(m.name) {
				continue
			}
			n := neighbour{name: m.name, path: "headers['" + m.name + "']", value: m.value}
			sign, vague := n.headerSign(list)
			s.note(&f, n, sign, vague)
		}
	}
	return f, nil
}

// maxTuple is the longest list that is taken for a record with its fields by position.
const maxTuple = 8

// weighTuple notes what stands beside a list by position, as in [[…], "b7"]. A list of lists alone, or of maps alone, holds rows.
func (s *survey) weighTuple(f *findings, list measure, w *way) {
	parts := rowsOf(w.within)
	if len(parts) > maxTuple || !slices.ContainsFunc(parts, func(part ref.Val) bool { return kindOf(part) != kindOf(parts[0]) }) {
		return
	}
	for i, part := range parts {
		place := "[" + strconv.Itoa(i) + "]"
		path := w.outer.path(s.top) + place
		switch o, isMap := part.(*object); {
		case isMap && !slices.ContainsFunc(o.members, func(m member) bool { return kindOf(m.value) == kindList }):
			s.weigh(f, list, o, path, nil, true)
		case isScalar(part) && !isNone(part) && !s.repeatsParam(part):
			s.note(f, neighbour{name: place, path: path, value: part}, signUnknown, false)
		}
	}
}

// weigh notes the signs of an object's fields, but for those on the way to the list.
func (s *survey) weigh(f *findings, list measure, o *object, path string, except []string, amongPaging bool) {
	s.m.spend(1 + len(o.members)/4)
	// What an inner level has settled, only an outer one's markers reopen: its other fields speak of other things.
	settled, inResource := f.first[signEnds] != nil || f.first[signCounts] != nil, !amongPaging && Value{o}.IsResource()
	var containers []neighbour
	for _, m := range o.members {
		if m.name == itemField || slices.Contains(except, m.name) {
			continue
		}
		n := neighbour{m.name, fieldPath(path, m.name), m.value, paging.RoleAmong(m.name, o.names), inResource, amongPaging}
		if kindOf(m.value) == kindMap && paging.Holds(m.name) {
			containers = append(containers, n)
			continue
		}
		sign, vague := n.sign(list)
		if vague && inResource && sign != signQuiet {
			sign, vague = signUnknown, false
		}
		if sign == signUnknown && s.repeatsParam(m.value) {
			continue
		}
		if !settled || amongPaging || sign == signHoles || sign == signMarker && !inResource {
			s.note(f, n, sign, vague)
		}
	}
	for _, n := range containers {
		inner, _ := n.value.(*object)
		unknown := len(f.unknown)
		if s.weigh(f, list, inner, n.path, nil, true); s.unpaged.names(n) && len(f.unknown) > unknown {
			f.unknown, f.named = f.unknown[:unknown], true
		}
	}
}

// repeatsParam reports whether a value only repeats what the run asked about, such as its order's id.
func (s *survey) repeatsParam(v ref.Val) bool {
	params, ok := s.params.(*object)
	return ok && kindOf(v) == kindText && length(v) > 0 && slices.ContainsFunc(params.members, func(m member) bool { return m.value == v })
}

func (s *survey) note(f *findings, n neighbour, sign sign, vague bool) {
	switch {
	case sign >= signUnknown && (sign == signUnknown || vague) && s.unpaged.names(n):
		f.named = true
		return
	case sign == signMarker && !n.insists() && (s.later || slices.Contains(s.follows, n.name)):
		return // it is part of the paging, which has come to its end
	case sign == signUnknown && len(f.unknown) <= maxNamed:
		f.unknown = append(f.unknown, n)
	}
	if stated, ok := countIn(n.value); ok && (sign == signShort || sign == signCounts) {
		f.totals[n.path] = stated
	}
	// A count that is named after the list is the likeliest to be its total.
	if f.first[sign] == nil || sign == signShort && !vague || sign == signMarker && n.insists() {
		f.first[sign] = &n
	}
}

// prove says how a list is known to be whole. outer gives the proof of a list that it is in a row of.
func (s *survey) prove(list measure, w *way, parts []string, outer func(*way) Proof) (Proof, findings) {
	f, enclosing := s.look(list, w, parts)
	p := s.conclude(f, list, w.path(s.top))
	if enclosing != nil && (p.Basis == readback.BasisPlain || p.Basis == readback.BasisDeclared) {
		if above := outer(enclosing); above.Basis == readback.BasisUnproven {
			return unproven("%s", above.Advice), f
		}
	}
	return p, f
}

func (s *survey) conclude(f findings, list measure, path string) Proof {
	holes, short, marker := f.first[signHoles], f.first[signShort], f.first[signMarker]
	full := f.first[signFull]
	filled, usual := slices.Contains(s.asked, list.rows), paging.IsUsualSize(list.rows)
	switch {
	case holes != nil:
		return unproven("%s is %s, so %s may lack rows; read the list from its start and without errors or, if that field means something else, add %s",
			holes.path, show(holes.value), path, s.unpaged.with([]neighbour{*holes}))
	case short != nil && (!s.counted || !s.later && (filled || usual)):
		return unproven("%s is %s, but %s has %s; follow the pages with next, and name the source's own count, as in `total: %[1]s`",
			short.path, show(short.value), path, itemCount(list.all))
	case s.counted && (marker == nil || !marker.insists()):
		return Proof{Basis: readback.BasisCounted}
	case f.first[signEnds] != nil && (marker == nil || !marker.insists()):
		return Proof{Basis: readback.BasisPaged}
	case marker != nil:
		p := unproven("%s is %s, which may lead to further rows of %s; follow it with %s", marker.path, show(marker.value), path, s.howToPage(marker))
		p.Cut = marker.insists() && paging.RoleOf(marker.name) != paging.Unknown
		return p
	case s.follows != nil || s.later:
		return Proof{Basis: readback.BasisPaged}
	case f.first[signCounts] != nil:
		return Proof{Basis: readback.BasisCounted}
	case full != nil && f.first[signNoToken] == nil:
		return unproven("%s is %s, so %s is a full page; follow the pages with %s, or ask for more", full.path, show(full.value), path, s.howToPage(nil))
	case filled && f.first[signNoToken] == nil:
		return unproven("%s has %s, which is as many as the request asks for; follow the pages with %s, or ask for more", path, itemCount(list.rows), s.howToPage(nil))
	case len(f.unknown) > 0 && !s.unpaged.is("true"):
		return unproven("%s could point to further rows of %s. If the source has pages, follow them with %s; if it has none, add %s",
			namesOf(f.unknown), path, s.howToPage(&f.unknown[0]), s.unpaged.with(f.unknown))
	case usual && f.first[signNoToken] == nil && !s.unpaged.is("true"):
		return unproven("%s has %s, which is a usual page size. If the source has pages, follow them with %s; if it has none, add `unpaged: true` to the source",
			path, itemCount(list.rows), s.howToPage(nil))
	case f.named || len(f.unknown) > 0 || usual && f.first[signNoToken] == nil:
		return Proof{Basis: readback.BasisDeclared}
	}
	return Proof{Basis: readback.BasisPlain}
}

// insists tells a marker that says outright that there is more from one, such as a cursor, that a last page may carry too.
func (n neighbour) insists() bool {
	return says(n.value, "true") || says(n.value, "false") || paging.RoleOf(n.name) == paging.MoreFlag
}

// howToPage quotes lines of contract. A list inside a source's value has to become a source's items before it can be paged.
func (s *survey) howToPage(marker *neighbour) string {
	switch {
	case s.inner:
		return "a source whose `items` is that list, and its `next` or `total`"
	case marker == nil || kindOf(marker.value) != kindText || marker.insists():
		return "`next: {param: NAME, value: …}`, or name the source's own count with `total: …`"
	case strings.Contains(textOf(marker.value), "/"):
		return "`next: {url: " + marker.path + "}`"
	}
	return "`next: {param: NAME, value: \"" + marker.path + "\"}`"
}

func namesOf(unknown []neighbour) string {
	var paths []string
	for _, n := range unknown[:min(len(unknown), 3)] {
		paths = append(paths, n.path)
	}
	if len(unknown) > len(paths) {
		return strings.Join(paths, ", ") + " and others"
	}
	return strings.Join(paths, ", ")
}

func measureOf(list ref.Val, w *way) measure {
	rows := len(rowsOf(list))
	if o, ok := list.(*object); ok {
		rows = len(o.members)
	}
	return measure{name: cmp.Or(w, &way{}).name, rows: rows, all: rows}
}
