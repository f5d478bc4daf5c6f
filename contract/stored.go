package contract

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/readback/readback/contract/expr"
)

// Load compiles the canonical form of a contract that was admitted once, perhaps by other rules.
// It skips what only admission asks, and keeps the digest that the contract was stored under.
func (f Format) Load(canonical []byte) (*Contract, error) {
	c := stored(canonical)
	c.format = f
	if _, err := c.build(nil, canonical); err != nil {
		return nil, errors.New(expr.OneLine(err.Error()))
	}
	return c, nil
}

func stored(canonical []byte) *Contract {
	return &Contract{canonical: canonical, Digest: digestOf(canonical)}
}

func digestOf(canonical []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(canonical)) }

// Stored is a contract in a store. It is compiled when it is first needed, and no failure reaches beyond it.
// It is safe for concurrent use.
type Stored struct {
	canonical []byte
	// terms has what needs no compiler. Every stored version is asked what it forbids, and few are asked more.
	terms   func() *Contract
	compile sync.Once
	whole   *Contract
}

// Keep takes a contract's canonical form, which the caller must not change afterwards.
func Keep(canonical []byte) *Stored {
	return &Stored{canonical: canonical, terms: sync.OnceValue(func() *Contract { return salvage(canonical) })}
}

// Stored gives the contract as a store keeps it, already compiled.
func (c *Contract) Stored() *Stored {
	s := &Stored{canonical: c.canonical, terms: func() *Contract { return c }}
	s.compile.Do(func() { s.whole = c })
	return s
}

// Contract gives the compiled contract or, if that fails, one with Unloadable set.
// A program has one Format, so the first call decides.
func (s *Stored) Contract(f Format) *Contract {
	s.compile.Do(func() {
		var err error
		if s.whole, err = f.Load(s.canonical); err != nil {
			s.whole = salvage(s.canonical)
			s.whole.Unloadable = err
		}
	})
	return s.whole
}

// Canonical is [Contract.Canonical].
func (s *Stored) Canonical() []byte { return slices.Clone(s.canonical) }

// Forbids is [Contract.Forbids].
func (s *Stored) Forbids(effect string) bool { return s.terms().Forbids(effect) }

// NeedsAccount is [Contract.NeedsAccount].
func (s *Stored) NeedsAccount() bool { return s.terms().NeedsAccount() }

// HasAllow is [Contract.HasAllow].
func (s *Stored) HasAllow() bool { return s.terms().HasAllow() }

// MarshalJSON gives the canonical form.
func (s *Stored) MarshalJSON() ([]byte, error) { return s.Canonical(), nil }

// UnmarshalJSON keeps the canonical form, and compiles nothing.
func (s *Stored) UnmarshalJSON(data []byte) error {
	kept := Keep(slices.Clone(data))
	*s = Stored{canonical: kept.canonical, terms: kept.terms}
	return nil
}

// salvage gives as much of a contract's terms as can still be read, each apart from the others, and no source or check.
func salvage(canonical []byte) *Contract {
	c := stored(canonical)
	spec, root := defaultSpec(), Place{lines: map[string]int{}}
	if document, err := readDocument(canonical); err == nil {
		document, _ = c.withAddresses(document, nil)
		for _, child := range document.children {
			_ = c.format.fill(reflect.ValueOf(&spec).Elem(), &element{kind: expr.KindMap, children: []*element{child}}, root)
		}
	}
	c.adopt(&spec)
	for _, step := range []step{c.declareFields, c.compileForbid, c.compileAllow, c.compileSchedule} {
		_ = step(&spec, root)
	}
	return c
}
