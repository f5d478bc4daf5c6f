package terminal

import (
	"fmt"
	"io"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/receipts"
)

// Statement writes what a receipt attests.
func Statement(w io.Writer, p receipts.Predicate) {
	fmt.Fprintf(w, "%s  The signature holds.\n", p.Verdict)
	t := section(w, "The receipt states")
	t.Row("run", p.Run)
	if p.Cause != "" {
		t.Row("cause", p.Cause)
	}
	t.Row("contract", fmt.Sprintf("%s (%s)", p.Contract.Name, say.Digest(p.Contract.Digest)))
	if p.Claim != nil {
		t.Row("claim", fmt.Sprintf("%s, by %s at %s", say.Status(p.Claim.Status, p.Claim.Inferred), p.Claim.By, say.Instant(p.Claim.At)))
	}
	if a := p.Attempt; a.Retry {
		t.Row("attempt", fmt.Sprintf("%d of %d, after which the agent could claim again", a.Number, a.Allowed))
	} else if a.Number > 0 {
		t.Row("attempt", fmt.Sprintf("%d of %d, the last", a.Number, a.Allowed))
	}
	for _, s := range p.Sources {
		state := "resolved"
		if !s.Resolved {
			state = fmt.Sprintf("unresolved (%s)", s.Reason)
		}
		t.Row("source", fmt.Sprintf("%s: %s over %s", s.Name, state, s.Rung))
		for _, a := range s.Tried {
			t.Row("", fmt.Sprintf("  after %s was unresolved (%s)", a.Rung, a.Reason))
		}
	}
	for _, c := range p.Checks {
		t.Row("check", fmt.Sprintf("%s: %s", c.Name, c.Result))
	}
	if c := p.Change; c != nil {
		t.Row("change", fmt.Sprintf("%s: %s", c.Result, c.Counts))
	}
	effects := string(p.Effects.Known)
	if p.Effects.ForbiddenSeen {
		effects += "; a forbidden one was seen"
	}
	if p.Effects.Account != "" {
		effects += "; the agent's account is " + string(p.Effects.Account)
	}
	t.Row("effects", effects)
	t.Row("issued", say.Instant(p.IssuedAt))
	if p.Supersedes != "" {
		t.Row("supersedes", p.Supersedes)
	}
	if !p.LastsUntil.IsZero() {
		t.Row("must last", "until "+say.Instant(p.LastsUntil))
	}
	t.End()
	Grounds(w, statedGrounds(&p))
}

// statedGrounds gives the grounds that a receipt states.
func statedGrounds(p *receipts.Predicate) []say.Ground {
	r := readback.Run{New: p.New, Account: p.Effects.Account}
	for _, s := range p.Sources {
		r.Sources = append(r.Sources, readback.Evidence{Name: s.Name, Resolved: s.Resolved, Reason: s.Reason, Whole: s.Whole, Fresh: s.Fresh})
	}
	return say.Grounds(&r)
}
