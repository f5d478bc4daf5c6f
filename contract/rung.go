package contract

import (
	"reflect"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
)

// Format is the contract format, given the rungs that a source may use.
type Format []Rung

// Rung is a way to read a source, as far as parsing and judging need to know. Left at zero, each trait asks the most of evidence.
type Rung struct {
	// Name is its key in a source, and About what an editor shows for that.
	Name  readback.Rung
	About string
	// Keys is a nil pointer to the struct that its keys are read into.
	Keys Keys

	// AllOrNothing says that a read gives all of a result or none of it, so that its lists need no other proof.
	AllOrNothing bool
	// Recognised says that the contract gives the rows their shape, so that they cannot be an error's body.
	Recognised bool
	// FixedKeys says that the contract names every key of its maps, so that none can have been left out.
	FixedKeys bool
	// NeverLags says that a read shows every write that was made before it, so that a failure is not worth waiting out.
	NeverLags bool
	// AtOpening has its sources read as a run opens, unless they need the claim, and later reads given that reading.
	AtOpening bool
	// HoldsNothing reports whether a value that is no list shows that nothing has landed. By default, null does.
	HoldsNothing func(expr.Value) bool
	// ClockLag is the most by which the times that it reads may lag Readback's clock.
	ClockLag time.Duration
}

// Keys is a rung's part of a source, as it was written. Its type's name, less "Spec", names its definition in the schema.
// Its fields are tagged as those of every spec type are: see spec.go.
type Keys interface {
	// Compile checks the keys, which stand at p. What it gives becomes [Source.Compiled].
	Compile(c *Compiler, p Place) any
	// Address gives the text, variables and all, of the location that a read begins at. It is empty if that is not known.
	Address() string
}

func (r Rung) newKeys() Keys { return reflect.New(reflect.TypeOf(r.Keys).Elem()).Interface().(Keys) }

// Names lists the rungs' names.
func (f Format) Names() (names []string) {
	for _, rung := range f {
		names = append(names, string(rung.Name))
	}
	return names
}

// rung gives the zero Rung for a name that it does not know.
func (f Format) rung(name readback.Rung) Rung {
	if i := slices.IndexFunc(f, func(r Rung) bool { return r.Name == name }); i >= 0 {
		return f[i]
	}
	return Rung{}
}

// StampLag is how long after a run's opening something must be written to be sure of a time that is no earlier.
// It is zero unless the contract could compare the two.
func (c *Contract) StampLag() (lag time.Duration) {
	if !c.readsOpening() {
		return 0
	}
	for _, s := range c.sources {
		for _, step := range s.Ladder {
			lag = max(lag, step.Rung.ClockLag)
		}
	}
	return lag
}

func (c *Contract) readsOpening() bool {
	return c.fieldUses[expr.FieldUse{Slot: expr.SlotRun, Name: "opened_at"}]
}
