package contract

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/cel"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/contract/paging"
	"github.com/readback/readback/internal/wire"
)

// Compiler compiles the parts of one source on one rung, and notes what they use. It keeps the first error and carries on.
type Compiler struct {
	// Source is the one that is being compiled.
	Source *Source

	expressions *expr.Compiler
	// planning is the scope of vars; replying is that of expressions on a reply.
	planning, replying expr.Scope
	names              templateNames
	err                error
}

// Refuse rejects the contract for what stands at p. The message follows the name of that place.
func (sc *Compiler) Refuse(p Place, format string, args ...any) {
	if sc.err == nil {
		sc.err = p.Errorf("%s %s", p, fmt.Sprintf(format, args...))
	}
}

// optional compiles an expression that may have been left out, and notes what it reads.
func (sc *Compiler) optional(text CEL, p Place, s expr.Scope, result *cel.Type) *expr.Expression {
	if text == "" || sc.err != nil {
		return nil
	}
	s.Result = result
	e, err := sc.expressions.Compile(string(text), s)
	if err != nil {
		sc.Refuse(p, "%v", err)
		return nil
	}
	sc.Source.replyUses = append(sc.Source.replyUses, e.FieldUses()...)
	if e.ReadsClaim {
		sc.Source.claimUse = &p
	}
	for _, u := range e.Uses {
		if u.Source == sc.Source.index {
			sc.Refuse(p, "reads its own source, which makes a cycle; a reply is called body")
		}
		sc.Source.needs = append(sc.Source.needs, u.Source)
	}
	return e
}

// compileRung compiles all but the fallbacks.
func (s *Source) compileRung(c *expr.Compiler, spec sourceSpec) error {
	sc := &Compiler{expressions: c, Source: s, planning: expr.Scope{Slots: []int{expr.SlotParams, expr.SlotClaim, expr.SlotRun}, Sources: true}}
	s.allowEmpty, s.Unpaged, s.MaxAge = spec.AllowEmpty, spec.Unpaged, time.Duration(spec.MaxAge)
	s.names = s.namesOnce()
	if request, err := wire.Marshal(spec.Rung); err == nil {
		s.asked = paging.SizesAsked(string(request))
	}
	if s.forEach = sc.optional(spec.ForEach, s.place.At("for_each"), sc.planning, cel.ListType(cel.DynType)); s.forEach != nil {
		sc.planning.Slots = append(sc.planning.Slots, expr.SlotItem)
	}
	sc.replying = expr.Scope{Slots: slices.Concat(sc.planning.Slots, []int{expr.SlotBody, expr.SlotHeaders, expr.SlotNow}), Sources: true}
	s.key = sc.optional(spec.Key, s.place.At("key"), expr.Scope{Slots: []int{expr.SlotItem}}, nil)
	sc.names.known = slices.Clone(c.Params)
	for _, name := range slices.Sorted(maps.Keys(spec.Vars)) {
		p := s.place.At("vars").At(name)
		if !expr.IsIdentifier(name) {
			sc.Refuse(p, "cannot name a variable; %s", identifierRule)
		}
		if _, isParam := s.contract.params.types[name]; isParam {
			sc.Refuse(p, "has the name of a param; choose another")
		}
		s.vars = append(s.vars, variable{name, sc.optional(spec.Vars[name], p, sc.planning, nil)})
		sc.names.known = append(sc.names.known, name)
	}
	sc.rate(spec.Rate)
	// The rung comes first, as it may add to what require sees.
	sc.rung(spec.Rung)
	for _, name := range sc.names.asked {
		if slices.Contains(c.Params, name) {
			c.FieldUses[expr.FieldUse{Slot: expr.SlotParams, Name: name}] = true
		}
	}
	s.Secrets, s.cursor, s.cursorInQuery = sc.names.secrets, sc.names.cursor, !sc.names.cursorUsed
	for i, text := range spec.Require {
		s.require = append(s.require, sc.optional(text, s.place.At("require").At(i+1), sc.replying, cel.BoolType))
	}
	slices.Sort(s.needs)
	slices.Sort(s.Secrets)
	s.needs, s.Secrets = slices.Compact(s.needs), slices.Compact(s.Secrets)
	for _, need := range s.needs {
		s.Needs = append(s.Needs, c.Sources[need])
	}
	return sc.err
}

// rung compiles the one rung that a spec names.
func (sc *Compiler) rung(spec rungSpec) {
	s, format := sc.Source, sc.Source.contract.format
	set := slices.DeleteFunc(format.Names(), func(name string) bool { return spec[name] == nil })
	switch len(set) {
	case 0:
		sc.Refuse(s.place, "does not say how it is read; add %s", strings.Join(format.Names(), " or "))
	case 1:
		s.Rung = format.rung(readback.Rung(set[0]))
		s.Compiled = spec[set[0]].Compile(sc, s.place.At(set[0]))
	default:
		sc.Refuse(s.place, "has both %s and %s; keep one, and list the other under fallback", set[0], set[1])
	}
}

// OnReply compiles an expression that sees a reply. It gives nil for one that was left out.
func (sc *Compiler) OnReply(text CEL, p Place) *expr.Expression {
	return sc.optional(text, p, sc.replying, nil)
}

// Need has the named source read before this one. It must be a single reading of the given rung.
func (sc *Compiler) Need(name string, rung readback.Rung, p Place) {
	const rule = "must name a %s source of this contract that has no for_each"
	i := slices.Index(sc.expressions.Sources, name)
	if i < 0 || i == sc.Source.index {
		sc.Refuse(p, rule, rung)
		return
	}
	sc.Source.needs = append(sc.Source.needs, i)
	sc.Afterwards(func([]*expr.Expression, bool) error {
		if need := sc.Source.contract.sources[i]; need.Rung.Name != rung || need.forEach != nil {
			return p.Errorf("%s "+rule, p, rung)
		}
		return nil
	})
}

// DeclarePage lets the expressions on a reply see [Reply.Page].
func (sc *Compiler) DeclarePage() { sc.replying.Slots = append(sc.replying.Slots, expr.SlotPage) }

// DeclareElements says that the source is XML, in which a list of one looks like a single value.
func (sc *Compiler) DeclareElements() { *sc.expressions.Elements = true }

// DeclareCursor names the variable that takes [Page.Cursor]. It comes before the templates that may use it.
func (sc *Compiler) DeclareCursor(name string) { sc.names.cursor = name }

// UsesSecrets reports whether a template so far has referred to a secret.
func (sc *Compiler) UsesSecrets() bool { return len(sc.names.secrets) > 0 }

// Afterwards has review called once the checks are compiled, with every condition on the source.
// admitting is false for a stored contract, which must load if it was admitted once.
func (sc *Compiler) Afterwards(review func(tests []*expr.Expression, admitting bool) error) {
	s, c := sc.Source, sc.Source.contract
	c.reviews = append(c.reviews, func() error {
		tests := slices.Clone(s.require)
		for _, check := range c.checks {
			if slices.ContainsFunc(check.uses, func(u expr.Use) bool { return u.Source == s.index }) {
				tests = append(tests, check.expect, check.pending)
			}
		}
		return review(slices.DeleteFunc(tests, func(e *expr.Expression) bool { return e == nil }), c.admitting)
	})
}

// review runs what the rungs left for afterwards.
func (c *Contract) review(*contractSpec, Place) error {
	for _, review := range c.reviews {
		if err := review(); err != nil {
			return err
		}
	}
	c.reviews = nil
	return nil
}

func (sc *Compiler) report(p Place, err error) {
	if err != nil {
		sc.Refuse(p, "%v", err)
	}
}
