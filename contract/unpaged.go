package contract

import (
	"encoding/json"
	"slices"
	"strings"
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
	return json.Marshal([]string(slices.Clip(u)))
}
