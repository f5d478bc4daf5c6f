package expr

import (
	"fmt"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
)

// FaultKind says why an expression has no value.
type FaultKind uint8

// The kinds of fault.
const (
	faultError    FaultKind = iota // no answer can be given
	faultVacuous                   // all() had nothing to test
	FaultUnproven                  // what was not read could change the answer
	FaultMiss                      // what was reached for is known not to exist
)

// Fault is the value of an expression that has none. Loops may discard many, so it is worded only on demand.
type Fault struct {
	ref.Val
	Kind   FaultKind
	format string
	args   []any
	// sizeOf is set if that call asked for the size of an unproven list, which is atLeast.
	sizeOf  *node
	atLeast ref.Val
}

// Faultf makes a fault, which is worded only if it is shown.
func Faultf(kind FaultKind, format string, args ...any) *Fault {
	return &Fault{Val: types.NullValue, Kind: kind, format: format, args: args}
}

// Errorf makes the fault of an expression that cannot be evaluated.
func Errorf(format string, args ...any) *Fault { return Faultf(faultError, format, args...) }

func (f *Fault) String() string { return fmt.Sprintf(f.format, f.args...) }

// IsFault reports whether an expression gave no value.
func IsFault(v ref.Val) bool {
	_, ok := v.(*Fault)
	return ok
}

// prevails reports whether fault f replaces the one held so far. Where every part is
// needed, a miss settles the matter; where any part would do, a doubt keeps it open.
func (f *Fault) prevails(held *Fault, needsAll bool) bool {
	return held == nil || (f.Kind == FaultMiss) == needsAll && (held.Kind == FaultMiss) != needsAll
}

// Reason is why a source is unresolved if an expression of it ends in this fault.
func (f *Fault) Reason(otherwise readback.Reason) readback.Reason {
	if f.Kind == FaultUnproven {
		return readback.ReasonUnproven
	}
	return otherwise
}

// Doubt is why a check that ends in this fault is unknown.
func (f *Fault) Doubt() readback.Doubt {
	switch f.Kind {
	case faultError:
		return readback.DoubtError
	case FaultUnproven:
		return readback.DoubtUnproven
	default:
		return readback.DoubtEmpty
	}
}
