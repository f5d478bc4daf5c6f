package paging

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
)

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
	case expr.KindOf(w.within) == expr.KindList:
		return w.outer.path(top) + "[…]"
	}
	return fieldPath(w.outer.path(top), w.name)
}

func fieldPath(outer, name string) string {
	if expr.IsIdentifier(name) {
		return outer + "." + name
	}
	return outer + "[" + strconv.Quote(expr.Shorten(name, expr.MaxShown)) + "]"
}

func (w *way) inRow() bool {
	return w != nil && (expr.KindOf(w.within) == expr.KindList || w.outer.inRow())
}

// eachValue visits every object and list, the inner ones first, and puts what visit gives in its place.
func eachValue(v ref.Val, w *way, visit func(ref.Val, *way) ref.Val) ref.Val {
	if o, ok := v.(*expr.Object); ok {
		for i, m := range o.Members {
			if !expr.IsScalar(m.Value) {
				o.Members[i].Value = eachValue(m.Value, &way{w, o, m.Name}, visit)
			}
		}
	} else if items, ok := expr.ItemsOf(v); ok {
		inner := &way{outer: w, within: v}
		for i, item := range items {
			if !expr.IsScalar(item) {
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
	m *expr.Machine
	// top is what messages call the reply.
	top     string
	unpaged Unpaged
	// headers is nil where they are not known.
	headers *expr.Object
	params  ref.Val
	// asked has the page sizes that the request names. The request's text is empty where it is not known.
	asked   []int
	request string
	// earlier counts the rows on the pages before this one. later is set if there was such a page.
	earlier int
	later   bool
	// follows names the fields that the contract's next reads, and is nil without one. counted is set if its total is the source's own.
	follows []string
	counted bool
	// inner is set for lists that the source's own next and total could not reach.
	inner bool
}

// signsMet is what a survey has met so far. Of each sign it keeps the first neighbour.
type signsMet struct {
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
func (s *survey) look(list measure, w *way, parts []string) (f signsMet, enclosing *way) {
	f.totals = map[string]int{}
	for ; w != nil; w = w.outer {
		o, ok := w.within.(*expr.Object)
		if !ok {
			s.weighTuple(&f, list, w)
			return f, w
		}
		s.weigh(&f, list, o, w.outer.path(s.top), append(parts, w.name), false)
		parts = nil
	}
	if s.headers != nil {
		for _, m := range s.headers.Members {
			if NeverPages(m.Name) {
				continue
			}
			n := neighbour{name: m.Name, path: "headers['" + m.Name + "']", value: m.Value}
			sign, vague := n.headerSign(list)
			s.note(&f, n, sign, vague)
		}
	}
	return f, nil
}

// maxTuple is the longest list that is taken for a record with its fields by position.
const maxTuple = 8

// weighTuple notes what stands beside a list by position, as in [[…], "b7"]. A list of lists alone, or of maps alone, holds rows.
func (s *survey) weighTuple(f *signsMet, list measure, w *way) {
	parts := expr.RowsOf(w.within)
	if len(parts) > maxTuple || !slices.ContainsFunc(parts, func(part ref.Val) bool { return expr.KindOf(part) != expr.KindOf(parts[0]) }) {
		return
	}
	for i, part := range parts {
		place := "[" + strconv.Itoa(i) + "]"
		path := w.outer.path(s.top) + place
		switch o, isMap := part.(*expr.Object); {
		case isMap && !slices.ContainsFunc(o.Members, func(m expr.Member) bool { return expr.KindOf(m.Value) == expr.KindList }):
			s.weigh(f, list, o, path, nil, true)
		case expr.IsScalar(part) && !isNone(part) && !s.repeatsParam(part):
			s.note(f, neighbour{name: place, path: path, value: part}, signUnknown, false)
		}
	}
}

// weigh notes the signs of an object's fields, but for those on the way to the list.
func (s *survey) weigh(f *signsMet, list measure, o *expr.Object, path string, except []string, amongPaging bool) {
	s.m.Spend(1 + len(o.Members)/4)
	// What an inner level has settled, only an outer one's markers reopen: its other fields speak of other things.
	settled, inResource := f.first[signEnds] != nil || f.first[signCounts] != nil, !amongPaging && expr.Value{Raw: o}.IsResource()
	var containers []neighbour
	for _, m := range o.Members {
		if m.Name == expr.ItemField || slices.Contains(except, m.Name) {
			continue
		}
		n := neighbour{m.Name, fieldPath(path, m.Name), m.Value, RoleAmong(m.Name, o.Names), inResource, amongPaging}
		if expr.KindOf(m.Value) == expr.KindMap && Holds(m.Name) {
			containers = append(containers, n)
			continue
		}
		sign, vague := n.sign(list)
		if vague && inResource && sign != signQuiet {
			sign, vague = signUnknown, false
		}
		if sign == signUnknown && s.repeatsParam(m.Value) {
			continue
		}
		if !settled || amongPaging || sign == signHoles || sign == signMarker && !inResource {
			s.note(f, n, sign, vague)
		}
	}
	for _, n := range containers {
		inner, _ := n.value.(*expr.Object)
		unknown := len(f.unknown)
		if s.weigh(f, list, inner, n.path, nil, true); s.unpaged.names(n) && len(f.unknown) > unknown {
			f.unknown, f.named = f.unknown[:unknown], true
		}
	}
}

// repeatsParam reports whether a value only repeats what the run asked about, such as its order's id.
func (s *survey) repeatsParam(v ref.Val) bool {
	params, ok := s.params.(*expr.Object)
	return ok && expr.KindOf(v) == expr.KindText && expr.Length(v) > 0 && slices.ContainsFunc(params.Members, func(m expr.Member) bool { return m.Value == v })
}

func (s *survey) note(f *signsMet, n neighbour, sign sign, vague bool) {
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
func (s *survey) prove(list measure, w *way, parts []string, outer func(*way) expr.Proof) (expr.Proof, signsMet) {
	f, enclosing := s.look(list, w, parts)
	p := s.conclude(f, list, w)
	if enclosing != nil && (p.Basis == readback.BasisPlain || p.Basis == readback.BasisDeclared) {
		if above := outer(enclosing); above.Basis == readback.BasisUnproven {
			return expr.Unproven("%s", above.Advice), f
		}
	}
	return p, f
}

func (s *survey) conclude(f signsMet, list measure, w *way) expr.Proof {
	path, unpaged := w.path(s.top), s.unpaged.covers(w)
	holes, short, marker := f.first[signHoles], f.first[signShort], f.first[signMarker]
	full := f.first[signFull]
	filled, usual := slices.Contains(s.asked, list.rows), IsUsualSize(list.rows)
	// A next that names a field wrongly finds nothing, as it does on a last page.
	slip := slices.IndexFunc(f.unknown, func(n neighbour) bool {
		meant := expr.Closest(n.name, s.follows)
		return !s.later && meant != "" && meant != n.name && meant != list.name
	})
	switch {
	case holes != nil:
		return expr.Unproven("%s is %s, so %s may lack rows; read the list from its start and without errors or, if that field means something else, add %s",
			holes.path, expr.Show(holes.value), path, s.unpaged.with([]neighbour{*holes}))
	case short != nil && (!s.counted || !s.later && (filled || usual)):
		return expr.Unproven("%s is %s, but %s has %s; follow the pages with next, and name the source's own count, as in `total: %[1]s`",
			short.path, expr.Show(short.value), path, expr.ItemCount(list.all))
	case (s.counted || f.first[signCounts] != nil) && marker == nil && !s.saysItEnds(f) && (filled || usual && pageAsked.MatchString(s.request)):
		// Some servers, such as Gitea for an issue's timeline, state a page's own rows as the total.
		return expr.Unproven("%s is a full page of %s, and its total may count only that page; follow the pages with `next: {param: NAME, value: page.number + 1}`, or ask for more",
			path, expr.ItemCount(list.rows))
	case s.counted && (marker == nil || !marker.insists()):
		return expr.Proof{Basis: readback.BasisCounted}
	case f.first[signEnds] != nil && (marker == nil || !marker.insists()):
		return expr.Proof{Basis: readback.BasisPaged}
	case marker != nil:
		p := expr.Unproven("%s is %s, which may lead to further rows of %s; follow it with %s", marker.path, expr.Show(marker.value), path, s.howToPage(marker))
		p.Cut = marker.insists() && RoleOf(marker.name) != Unknown
		return p
	case slip >= 0:
		return expr.Unproven("%s is not what next reads, but is spelt much like it; correct next or, if that field means something else, add %s",
			f.unknown[slip].path, s.unpaged.with(f.unknown[slip:slip+1]))
	case s.follows != nil || s.later:
		return expr.Proof{Basis: readback.BasisPaged}
	case f.first[signCounts] != nil:
		return expr.Proof{Basis: readback.BasisCounted}
	case full != nil && f.first[signNoToken] == nil:
		return expr.Unproven("%s is %s, so %s is a full page; follow the pages with %s, or ask for more", full.path, expr.Show(full.value), path, s.howToPage(nil))
	case filled && f.first[signNoToken] == nil:
		return expr.Unproven("%s has %s, which is as many as the request asks for; follow the pages with %s, or ask for more", path, expr.ItemCount(list.rows), s.howToPage(nil))
	case len(f.unknown) > 0 && !unpaged:
		return expr.Unproven("%s could point to further rows of %s. If the source has pages, follow them with %s; if it has none, add %s",
			namesOf(f.unknown), path, s.howToPage(&f.unknown[0]), s.unpaged.with(f.unknown))
	case usual && f.first[signNoToken] == nil && !unpaged:
		return expr.Unproven("%s has %s, which is a usual page size. If the source has pages, follow them with %s; if it has none, add `unpaged: true` to the source",
			path, expr.ItemCount(list.rows), s.howToPage(nil))
	case f.named || len(f.unknown) > 0 || usual && f.first[signNoToken] == nil:
		return expr.Proof{Basis: readback.BasisDeclared}
	}
	return expr.Proof{Basis: readback.BasisPlain}
}

// saysItEnds reports whether anything but a count speaks of where the list ends.
func (s *survey) saysItEnds(f signsMet) bool {
	return s.later || s.follows != nil || f.first[signEnds] != nil || f.first[signNoToken] != nil || s.unpaged.is("true")
}

// insists tells a marker that says outright that there is more from one, such as a cursor, that a last page may carry too.
func (n neighbour) insists() bool {
	return says(n.value, "true") || says(n.value, "false") || RoleOf(n.name) == MoreFlag
}

// howToPage quotes lines of contract. A list inside a source's value has to become a source's items before it can be paged.
func (s *survey) howToPage(marker *neighbour) string {
	switch {
	case s.inner:
		return "a source whose `items` is that list, and its `next` or `total`"
	case marker == nil || expr.KindOf(marker.value) != expr.KindText || marker.insists():
		return "`next: {param: NAME, value: …}`, or name the source's own count with `total: …`"
	case strings.Contains(expr.TextOf(marker.value), "/"):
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
	rows := len(expr.RowsOf(list))
	if o, ok := list.(*expr.Object); ok {
		rows = len(o.Members)
	}
	return measure{name: cmp.Or(w, &way{}).name, rows: rows, all: rows}
}
