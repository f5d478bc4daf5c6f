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
type Unpaged []string

// Declared reports whether the contract says so, in either form.
func (u Unpaged) Declared() bool { return len(u) > 0 && !u.is("false") }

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
	if u.Declared() && !u.is("true") {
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
