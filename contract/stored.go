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
func Load(canonical []byte) (*Contract, error) {
	c := stored(canonical)
	spec, root := defaultSpec(), place{lines: map[string]int{}}
	if err := c.build(canonical, &spec, root); err != nil {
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
	terms, whole func() *Contract
}

// Keep takes a contract's canonical form, which the caller must not change afterwards.
func Keep(canonical []byte) *Stored {
	return &Stored{
		canonical: canonical,
		terms:     sync.OnceValue(func() *Contract { return salvage(canonical) }),
		whole: sync.OnceValue(func() *Contract {
			c, err := Load(canonical)
			if err != nil {
				c = salvage(canonical)
				c.Unloadable = err
			}
			return c
		}),
	}
}

// Stored gives the contract as a store keeps it, already compiled.
func (c *Contract) Stored() *Stored {
	same := func() *Contract { return c }
	return &Stored{canonical: c.canonical, terms: same, whole: same}
}

// Contract gives the compiled contract or, if that fails, one with Unloadable set.
func (s *Stored) Contract() *Contract { return s.whole() }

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
	*s = *Keep(slices.Clone(data))
	return nil
}

// salvage gives as much of a contract's terms as can still be read, each apart from the others, and no source or check.
func salvage(canonical []byte) *Contract {
	c := stored(canonical)
	spec, root := defaultSpec(), place{lines: map[string]int{}}
	if document, err := readDocument(canonical); err == nil {
		for _, child := range document.children {
			_ = fill(reflect.ValueOf(&spec).Elem(), &element{kind: expr.KindMap, children: []*element{child}}, root)
		}
	}
	c.adopt(&spec)
	for _, step := range []step{c.declareFields, c.compileForbid, c.compileAllow, c.compileSchedule} {
		_ = step(&spec, root)
	}
	return c
}
