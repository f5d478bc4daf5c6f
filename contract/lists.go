package contract

import (
	"slices"
	"sync"

	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/contract/paging"
)

// namesOnce gives the fields that the contract may read in a source's value.
func (s *Source) namesOnce() func() []string {
	return sync.OnceValue(func() (names []string) {
		add := func(e *expr.Expression) {
			if e != nil && slices.ContainsFunc(e.Uses, func(u expr.Use) bool { return u.Source == s.index }) {
				names = append(names, e.FieldNames()...)
			}
		}
		for _, c := range s.contract.checks {
			add(c.expect)
			add(c.pending)
		}
		for _, other := range s.contract.sources {
			for _, rung := range other.Ladder {
				add(rung.forEach)
				for _, v := range rung.vars {
					add(v.value)
				}
			}
		}
		if w := s.contract.watchOf(s.Name); w != nil {
			names = append(names, w.FieldNames()...)
		}
		return names
	})
}

func (s *Source) mayRead(field string) bool {
	names := s.names()
	return slices.Contains(names, field) || slices.Contains(names, expr.AnyField)
}

// Names reports whether any expression on the source's replies or on its value names a field.
func (s *Source) Names(field string) bool {
	return slices.Contains(s.names(), field) || slices.Contains(s.replyUses, expr.FieldUse{Slot: expr.SlotBody, Name: field})
}

// newOrigin takes a source as recognised if the contract itself gives its shape, or a requirement has read it.
func (s *Source) newOrigin(e readback.Evidence, met *[]string) *expr.Origin {
	required := slices.ContainsFunc(s.rungOf(e).require, (*expr.Expression).NeedsField)
	return &expr.Origin{Name: s.Name, Recognised: required || s.contract.format.rung(e.Rung).Recognised, Met: met}
}

// rungOf gives the rung of the ladder that evidence was read on.
func (s *Source) rungOf(e readback.Evidence) *Source {
	return s.Ladder[min(len(e.Tried), len(s.Ladder)-1)]
}

func (s *Source) lists() paging.Terms {
	return paging.Terms{
		Source: s.Name, Unpaged: s.Unpaged, Asked: s.asked, MayRead: s.mayRead,
		KeysAreRows: slices.ContainsFunc(s.contract.checks, func(c check) bool { return c.expect.TakesKeysAsRows(s.index) }),
	}
}

// admit marks the lists in the source's value that are not known to be whole.
func (s *Source) admit(e readback.Evidence, v, params ref.Val, from *expr.Origin) ref.Val {
	rung := s.rungOf(e)
	return paging.Terms{Source: s.Name, Unpaged: rung.Unpaged, Asked: rung.asked, MayRead: s.mayRead, FixedKeys: s.contract.format.rung(e.Rung).FixedKeys}.Admit(e, v, params, from)
}
