package views

import (
	"github.com/readback/readback"
	"github.com/readback/readback/internal/present/say"
)

// Shareable is the run as it may be listed, exported or announced: whole, or only its outline if it is withheld.
func Shareable(r *readback.Run) readback.Run {
	if r.Withheld() {
		return Outline(r)
	}
	return *r
}

// Outline is the run without its content: who did what kind of work when, and how it was judged.
// It is also all that is stored of an erased run, so it must have whatever receipts state and counts are made of.
func Outline(r *readback.Run) readback.Run {
	o := readback.Run{
		ID:             r.ID,
		Opening:        readback.Opening{Contract: r.Contract, Versions: r.Versions, TraceID: r.TraceID, Parent: r.Parent, Agent: r.Agent, Negative: r.Negative},
		ContractDigest: r.ContractDigest, Family: r.Family, Position: r.Position,
		OpenedBy: r.OpenedBy, OpenedAt: r.OpenedAt, OpenedByClaim: r.OpenedByClaim, Deadline: r.Deadline, Revoked: r.Revoked,
		Counting: counting(r.Counting), Traceparent: r.Traceparent, State: r.State, Sensitive: r.Sensitive, Erased: r.Erased,
		Before: OutlineSources(r.Before), Sources: OutlineSources(r.Sources), Checks: each(r.Checks, checkOutline),
		Effects: each(r.Effects, effectOutline), EffectLog: each(r.EffectLog, entryOutline), EffectLogOmits: r.EffectLogOmits,
		Verdict: r.Verdict, Receipts: each(r.Receipts, receipt), Reviews: each(r.Reviews, reviewOutline), Choices: each(r.Choices, choiceOutline),
	}
	o.Change, o.Account = changeOutline(r.Change), r.Account
	o.Cause, o.New, o.Lasts = r.Cause, r.New, lastingOutline(r.Lasts)
	if s := r.Slot; s != nil {
		o.Slot = &readback.Slot{At: s.At, Extra: s.Extra, CatchUp: s.CatchUp}
	}
	if r.Claim != nil {
		o.Claim = new(claimOutline(*r.Claim))
	}
	if a := r.Attempts; a != nil {
		o.Attempts = &readback.Attempts{Allowed: a.Allowed, Earlier: each(a.Earlier, attemptOutline), Retry: a.Retry}
	}
	if r.Reveal != nil {
		o.Reveal = &readback.Reveal{Sources: r.Reveal.Sources, Checks: r.Reveal.Checks}
	}
	return o
}

func claimOutline(c readback.Claim) readback.Claim {
	return readback.Claim{Status: c.Status, By: c.By, At: c.At, Exited: c.Exited, Inferred: c.Inferred}
}

func attemptOutline(a readback.EarlierAttempt) readback.EarlierAttempt {
	return readback.EarlierAttempt{Claim: claimOutline(a.Claim), Checks: each(a.Checks, checkOutline), Sources: OutlineSources(a.Sources)}
}

// OutlineSources gives each source's [OutlineSource].
func OutlineSources(sources []readback.Evidence) []readback.Evidence {
	return each(sources, OutlineSource)
}

// OutlineSource says how a read went, with nothing that was read or asked for.
func OutlineSource(e readback.Evidence) readback.Evidence {
	return readback.Evidence{
		Name: e.Name, Resolved: e.Resolved, Reason: e.Reason, Detail: say.Meaning(e.Reason), Rung: e.Rung, Needs: e.Needs,
		Pages: e.Pages, Redirects: e.Redirects, Items: e.Items, ReadAt: e.ReadAt, Millis: e.Millis, Digest: e.Digest, Whole: e.Whole, Fresh: e.Fresh,
		Tried: each(e.Tried, func(a readback.Attempt) readback.Attempt {
			return readback.Attempt{Rung: a.Rung, Reason: a.Reason, Detail: say.Meaning(a.Reason)}
		}),
	}
}

// checkOutline says how the check ended, with no value that it met.
func checkOutline(c readback.Check) readback.Check {
	o := readback.Check{Name: c.Name, Expect: c.Expect, Result: c.Result, Doubt: c.Doubt, Detail: say.Meaning(c.Doubt)}
	if c.Result == readback.Fail {
		o.Detail = c.Expect + " does not hold"
	}
	return o
}

func effectOutline(e readback.Effect) readback.Effect {
	return readback.Effect{Name: readback.WithheldName, SpanID: e.SpanID, Forbidden: e.Forbidden, Ungranted: e.Ungranted, Attempted: e.Attempted}
}

// A granted operation is one that the contract names. Any other is the agent's own text.
func entryOutline(e readback.JournalEntry) readback.JournalEntry {
	o := readback.JournalEntry{Decision: e.Decision, Reason: e.Reason, By: e.By, At: e.At, Outcome: e.Outcome, ReportedAt: e.ReportedAt}
	if o.Operation = readback.WithheldName; e.Granted() {
		o.Operation = e.Operation
	}
	return o
}

func reviewOutline(r readback.Review) readback.Review {
	return readback.Review{Action: r.Action, By: r.By, At: r.At, Reviewed: r.Reviewed, Issued: r.Issued}
}

func choiceOutline(c readback.Choice) readback.Choice {
	return readback.Choice{By: c.By, At: c.At, Answer: c.Answer, Bound: c.Bound, Budget: c.Budget, Correct: c.Correct, LabelledBy: c.LabelledBy}
}

// changeOutline is the change with no key and no value. That of nil is nil.
func changeOutline(c *readback.Change) *readback.Change {
	if c == nil {
		return nil
	}
	return &readback.Change{Result: c.Result, Counts: changeCounts(c.Counts), Sources: each(c.Sources, comparison)}
}

func lastingOutline(l *readback.Lasting) *readback.Lasting {
	if l == nil {
		return nil
	}
	return &readback.Lasting{DueAt: l.DueAt, BeganAt: l.BeganAt, EndedAt: l.EndedAt, Issued: l.Issued}
}

func comparison(c readback.Comparison) readback.Comparison {
	o := readback.Comparison{Name: c.Name, Result: c.Result, Obstacle: c.Obstacle, Counts: changeCounts(c.Counts)}
	if b := c.Baseline; b != nil {
		o.Baseline = &readback.Baseline{
			Run: b.Run, ReadAt: b.ReadAt, Fallback: b.Fallback, Digest: b.Digest, Compared: b.Compared, Redefined: b.Redefined, OutOfStep: b.OutOfStep,
		}
	}
	return o
}

func changeCounts(c readback.ChangeCounts) readback.ChangeCounts {
	return readback.ChangeCounts{Added: c.Added, Removed: c.Removed, Changed: c.Changed}
}

func counting(c readback.Counting) readback.Counting {
	return readback.Counting{
		Registration: c.Registration, Ordinal: c.Ordinal, Excluded: c.Excluded, StartUnknown: c.StartUnknown,
		NeedsDone: c.NeedsDone, UndeclaredModel: c.UndeclaredModel, Repeats: c.Repeats, Other: c.Other,
	}
}

func receipt(r readback.Receipt) readback.Receipt {
	return readback.Receipt{Digest: r.Digest, Leaf: r.Leaf, Verdict: r.Verdict, Effects: r.Effects, KeyID: r.KeyID, IssuedAt: r.IssuedAt, Retry: r.Retry}
}

func each[T any](in []T, view func(T) T) []T {
	if len(in) == 0 {
		return nil
	}
	out := make([]T, len(in))
	for i, v := range in {
		out[i] = view(v)
	}
	return out
}
