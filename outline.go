package readback

// Withheld reports whether the run's content must stay out of every list, export, label and notification.
func (r *Run) Withheld() bool { return r.Sensitive || r.Erased }

// Shareable is the run as it may be listed, exported or announced: whole, or only its outline if it is withheld.
func (r *Run) Shareable() Run {
	if r.Withheld() {
		return r.Outline()
	}
	return *r
}

// Outline is the run without its content: who did what kind of work when, and how it was judged.
// It copies only what is known to be safe, so a field added later counts as content.
// All that receipts state and that counts are made of is in it.
func (r *Run) Outline() Run {
	o := Run{
		ID:             r.ID,
		Opening:        Opening{Contract: r.Contract, Versions: r.Versions, TraceID: r.TraceID, Parent: r.Parent, Agent: r.Agent, Negative: r.Negative},
		ContractDigest: r.ContractDigest, Family: r.Family, Position: r.Position,
		OpenedBy: r.OpenedBy, OpenedAt: r.OpenedAt, OpenedByClaim: r.OpenedByClaim, Deadline: r.Deadline,
		Counting: r.Counting, Traceparent: r.Traceparent, State: r.State, Sensitive: r.Sensitive, Erased: r.Erased,
		Before: OutlineSources(r.Before), Sources: OutlineSources(r.Sources), Checks: outlines(r.Checks, Check.Outline),
		Effects: outlines(r.Effects, Effect.outline), Journal: outlines(r.Journal, JournalEntry.outline), JournalOmits: r.JournalOmits,
		Verdict: r.Verdict, Receipts: r.Receipts, Reviews: outlines(r.Reviews, Review.outline), Choices: outlines(r.Choices, Choice.outline),
	}
	o.Change, o.Account = r.Change.Outline(), r.Account
	o.Slot, o.Cause, o.New, o.Lasts = r.Slot, r.Cause, r.New, r.Lasts.outline()
	if c := r.Claim; c != nil {
		o.Claim = &Claim{Status: c.Status, By: c.By, At: c.At, Exited: c.Exited}
	}
	return o
}

// OutlineSources gives each source's [Evidence.Outline].
func OutlineSources(sources []Evidence) []Evidence { return outlines(sources, Evidence.Outline) }

// Outline says how a read went, with nothing that was read or asked for.
func (e Evidence) Outline() Evidence {
	return Evidence{
		Name: e.Name, Resolved: e.Resolved, Reason: e.Reason, Detail: e.Reason.Meaning(), Rung: e.Rung, Needs: e.Needs,
		Pages: e.Pages, Items: e.Items, ReadAt: e.ReadAt, Millis: e.Millis, Digest: e.Digest, Whole: e.Whole, Fresh: e.Fresh,
		Tried: outlines(e.Tried, func(a Attempt) Attempt { return Attempt{Rung: a.Rung, Reason: a.Reason, Detail: a.Reason.Meaning()} }),
	}
}

var doubtMeanings = map[Doubt]string{
	DoubtUnresolved: "it needs a source that could not be read",
	DoubtPending:    "the outcome is still pending",
	DoubtEmpty:      "there was nothing to test",
	DoubtUnproven:   "what was read may not be all that there is",
	DoubtBaseline:   "there is no earlier read to compare with",
	DoubtMoved:      "the claim fits the source as it was when the run opened, and it has changed since",
	DoubtError:      "it could not be evaluated on what was read",
}

// Meaning explains the doubt without quoting anything that was read.
func (d Doubt) Meaning() string { return doubtMeanings[d] }

// Outline says how the check ended, with no value that it met.
func (c Check) Outline() Check {
	o := Check{Name: c.Name, Expect: c.Expect, Result: c.Result, Doubt: c.Doubt, Detail: doubtMeanings[c.Doubt]}
	if c.Result == Fail {
		o.Detail = c.Expect + " does not hold"
	}
	return o
}

// WithheldName stands for the name of an effect in an outline. The name is the agent's own text.
const WithheldName = "(withheld)"

func (e Effect) outline() Effect {
	return Effect{Name: WithheldName, SpanID: e.SpanID, Forbidden: e.Forbidden, Ungranted: e.Ungranted, Attempted: e.Attempted}
}

// A granted operation is one that the contract names. Any other is the agent's own text.
func (e JournalEntry) outline() JournalEntry {
	o := JournalEntry{Decision: e.Decision, Reason: e.Reason, By: e.By, At: e.At, Outcome: e.Outcome, ReportedAt: e.ReportedAt}
	if o.Operation = WithheldName; e.Granted() {
		o.Operation = e.Operation
	}
	return o
}

func (r Review) outline() Review {
	return Review{Action: r.Action, By: r.By, At: r.At, Reviewed: r.Reviewed, Issued: r.Issued}
}

func (c Choice) outline() Choice {
	return Choice{By: c.By, At: c.At, Answer: c.Answer, Bound: c.Bound, Budget: c.Budget, Correct: c.Correct, LabelledBy: c.LabelledBy}
}

func outlines[T any](in []T, outline func(T) T) []T {
	if len(in) == 0 {
		return nil
	}
	out := make([]T, len(in))
	for i, v := range in {
		out[i] = outline(v)
	}
	return out
}
