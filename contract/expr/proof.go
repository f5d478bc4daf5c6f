package expr

import (
	"fmt"

	"github.com/readback/readback"
)

// Proof is how a list is known to have all of its rows, or why it is not.
type Proof struct {
	Basis readback.Wholeness
	// Advice is set with BasisUnproven. It names the cause, and the line of contract that would settle it.
	Advice string
	// Cut is set if the reply itself says that there are further rows.
	Cut bool
}

// Unproven makes the proof of a list that may have further rows, with advice.
func Unproven(format string, args ...any) Proof {
	return Proof{Basis: readback.BasisUnproven, Advice: fmt.Sprintf(format, args...)}
}

// And gives the proof of something that rests on both lists.
func (p Proof) And(other Proof) Proof {
	if p.Basis.Weaker(other.Basis) == p.Basis && (p.Cut || !other.Cut) {
		return p
	}
	return other
}
