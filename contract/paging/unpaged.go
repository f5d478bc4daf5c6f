package paging

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback/contract/expr"
)

// Unpaged is a contract's word that a source has no pages: `true`, or the names of the
// fields and headers that stand beside its lists and say nothing of further rows.
// A name such as item.to speaks only of that list in each row.
type Unpaged []string

// InEachRow starts the name of a list that each row has.
const InEachRow = "item."

// Declared reports whether the contract says so of the source's own list, in either form.
func (u Unpaged) Declared() bool {
	return !u.is("false") && slices.ContainsFunc(u, func(name string) bool { return !strings.HasPrefix(name, InEachRow) })
}

// covers reports whether the list that a way leads to has no pages, whatever stands beside it.
func (u Unpaged) covers(w *way) bool {
	var names []string
	for ; w != nil && expr.KindOf(w.within) != expr.KindList; w = w.outer {
		names = slices.Insert(names, 0, w.name)
	}
	inOwnRow := w != nil && !w.outer.inRow()
	return u.is("true") || inOwnRow && slices.Contains(u, InEachRow+strings.Join(names, "."))
}

func (u Unpaged) is(word string) bool { return len(u) == 1 && strings.EqualFold(u[0], word) }

// MarshalJSON writes true and false as such, though they are read as a list of one.
func (u Unpaged) MarshalJSON() ([]byte, error) {
	if u.is("true") || u.is("false") {
		return json.Marshal(u.is("true"))
	}
	return json.Marshal([]string(u))
}

// names takes a field by its name or by the end of its path, as in meta.region.
func (u Unpaged) names(n neighbour) bool {
	return slices.ContainsFunc(u, func(name string) bool {
		return strings.EqualFold(name, n.name) || strings.HasSuffix("."+n.path, "."+name)
	})
}

// with quotes the line that would explain these neighbours too.
func (u Unpaged) with(more []neighbour) string {
	if len(more) > maxNamed {
		return "`unpaged: true` to the source"
	}
	var names []string
	if !u.is("false") && !u.is("true") {
		names = slices.Clone(u)
	}
	for _, n := range more {
		if !slices.Contains(names, n.name) {
			names = append(names, n.name)
		}
	}
	for i, name := range names {
		if !expr.IsIdentifier(strings.ReplaceAll(name, "-", "_")) {
			names[i] = strconv.Quote(name)
		}
	}
	return "`unpaged: [" + strings.Join(names, ", ") + "]` to the source"
}
