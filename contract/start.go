package contract

import (
	"bytes"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/present/say"
)

// Opening is what is known of how a run began.
type Opening struct {
	// ByClaim is set if the claim opened the run, so that there was no start to read.
	ByClaim bool
	// Sources is what was read at opening. It is empty if nothing was.
	Sources []readback.Evidence
}

// JudgeRun is [Contract.Judge] for a whole run: it holds the reading against the start too. It is as pure.
func (c *Contract) JudgeRun(facts Facts, opening Opening, sources []readback.Evidence) readback.Judgement {
	j := c.Judge(facts, sources)
	// The start is judged with the claim, or a claim could point at work that was there already.
	start := c.Judge(facts, slices.DeleteFunc(slices.Clone(opening.Sources), func(e readback.Evidence) bool { return c.foundByClaim[e.Name] }))
	j.New = c.newness(opening, start)
	if j.Verdict == readback.Verified && j.New == readback.NewAlreadyTrue {
		j.Verdict, j.Cause = readback.Unknown, readback.CauseAlreadyTrue
	}
	if j.Verdict == readback.Refuted && facts.Claim != nil && c.acceptsAlreadyTrue() {
		c.excuseReport(&j, start)
	}
	j.Idle = c.isIdle(facts, sources)
	j.Lagging = j.Verdict == readback.Refuted && !c.IsMonitor() && c.nothingLanded(j, start)
	return j
}

// JudgeOpening judges a reading that was made as a run opens. It serves as its own `before`.
func (c *Contract) JudgeOpening(facts Facts, sources []readback.Evidence) readback.Judgement {
	facts.Before = c.Before(sources)
	return c.Judge(facts, sources)
}

// Before picks, from what was read at opening, the sources that checks compare with later.
func (c *Contract) Before(start []readback.Evidence) (before []readback.Evidence) {
	for _, e := range start {
		if slices.ContainsFunc(c.sources, func(s *Source) bool { return s.AtOpening && s.Name == e.Name }) {
			before = append(before, e)
		}
	}
	return before
}

func (c *Contract) acceptsAlreadyTrue() bool {
	return c.alreadyTrue == acceptAlreadyTrue || c.IsMonitor() || c.Schedule != nil
}

func (c *Contract) newness(opening Opening, start readback.Judgement) readback.Newness {
	switch {
	case slices.ContainsFunc(start.Checks, showsWorkLeft) && !c.IsMonitor():
		return readback.NewShown
	case c.acceptsAlreadyTrue():
		return readback.NewAccepted
	case opening.ByClaim:
		return readback.NewOpenedByClaim
	case allPassed(start.Checks):
		return readback.NewAlreadyTrue
	}
	newness := readback.NewUndecided
	for _, e := range start.Sources {
		if c.foundByClaim[e.Name] {
			newness = readback.NewNeedsClaim
		} else if !e.Resolved {
			return readback.NewUnread
		}
	}
	return newness
}

func allPassed(checks []readback.Check) bool {
	return len(checks) > 0 && !slices.ContainsFunc(checks, func(k readback.Check) bool { return k.Result != readback.Pass })
}

// showsWorkLeft reports whether a check was held against all that there was, and did not hold.
func showsWorkLeft(k readback.Check) bool {
	return k.Result == readback.Fail || k.Doubt == readback.DoubtEmpty || k.Doubt == readback.DoubtError
}

// excuseReport lifts the failure of a claim that describes the start truly. The
// agent looked at some time between the two readings, and may have seen either.
func (c *Contract) excuseReport(j *readback.Judgement, start readback.Judgement) {
	for i, k := range c.checks {
		if k.expect.ReadsClaim && start.Checks[i].Result != readback.Pass {
			return
		}
	}
	j.Verdict = readback.Unknown
	for i := range j.Checks {
		switch judged := &j.Checks[i]; {
		case judged.Result != readback.Fail:
		case c.checks[i].expect.ReadsClaim:
			judged.Result, judged.Doubt = readback.Undecided, readback.DoubtMoved
			judged.Detail = say.Meaning(judged.Doubt) + ": " + judged.Detail
		default:
			j.Verdict = readback.Refuted
		}
	}
}

// nothingLanded reports whether each failed check may be waiting for a source that lags.
func (c *Contract) nothingLanded(j, start readback.Judgement) bool {
	mayLag := func(u expr.Use) bool {
		s := c.sources[u.Source]
		return u.View != expr.ViewBefore && !s.rungOf(j.Sources[slices.Index(c.ordered, s)]).Rung.NeverLags
	}
	landed := func(u expr.Use) bool {
		s := c.sources[u.Source]
		i := slices.Index(c.ordered, s)
		asAtOpening := start.Sources[i].Value != nil && bytes.Equal(j.Sources[i].Value, start.Sources[i].Value)
		return mayLag(u) && !asAtOpening && !s.holdsNothing(j.Sources)
	}
	for i, judged := range j.Checks {
		if judged.Result != readback.Fail {
			continue
		}
		// A busy source changes all the time, in ways that the check does not look at.
		then := start.Checks[i]
		failsAsAtOpening := then.Result == readback.Fail && then.Detail == judged.Detail && slices.Equal(then.Values, judged.Values)
		if !slices.ContainsFunc(c.checks[i].expect.Uses, mayLag) || !failsAsAtOpening && slices.ContainsFunc(c.checks[i].expect.Uses, landed) {
			return false
		}
	}
	return true
}

// holdsNothing reports whether a source is absent or empty.
func (s *Source) holdsNothing(sources []readback.Evidence) bool {
	e, v := s.find(sources)
	if v == nil {
		return e.Reason == readback.ReasonEmpty
	}
	if rows, isList := expr.ItemsOf(v); isList {
		return len(rows) == 0
	}
	if rows, isList := expr.Wrapped(v); isList {
		return len(rows) == 0
	}
	if holdsNothing := s.contract.format.rung(e.Rung).HoldsNothing; holdsNothing != nil {
		return holdsNothing(expr.Value{Raw: v})
	}
	return expr.KindOf(v) == expr.KindNull
}

// Start is what a reading from before the work shows. Its zero value shows nothing.
type Start uint8

// The starts.
const (
	StartUnknown Start = iota
	StartToDo          // a check was held against what was read, and did not pass
	StartDone          // every check passed
)

// Start reads a judgement that was made without a claim. A check that needs
// the claim would fail on finished work too, so it cannot show that work is left.
func (c *Contract) Start(j readback.Judgement) Start {
	if j.Verdict == readback.Verified {
		return StartDone
	}
	for i, judged := range j.Checks {
		if showsWorkLeft(judged) && !c.needsClaim(c.checks[i]) {
			return StartToDo
		}
	}
	return StartUnknown
}

// CanShowWorkLeft reports whether any reading could give [StartToDo].
func (c *Contract) CanShowWorkLeft() bool {
	return slices.ContainsFunc(c.checks, func(k check) bool { return k.readsOutcome() && !c.needsClaim(k) })
}

func (c *Contract) needsClaim(k check) bool {
	return k.expect.ReadsClaim || k.pending != nil && k.pending.ReadsClaim ||
		slices.ContainsFunc(k.uses, func(u expr.Use) bool { return c.foundByClaim[c.sources[u.Source].Name] })
}

// noteClaimUse marks a source that cannot be read, or would be another, without the claim. Those that it needs come first.
func (c *Contract) noteClaimUse(s *Source) {
	c.foundByClaim[s.Name] = slices.ContainsFunc(s.Ladder, func(rung *Source) bool { return rung.claimUse != nil }) ||
		slices.ContainsFunc(s.allNeeds(), func(need int) bool { return c.foundByClaim[c.sources[need].Name] })
}
