package authority

import (
	"github.com/readback/readback"
)

// View is the run as the token may see it. Evidence is read with Readback's
// credentials, for any params that an agent cares to name, so a token that may
// not read evidence learns what did not hold but no value that was read.
func View(t readback.Token, r readback.Run) readback.Run {
	if !Can(t, ReadEvidence) {
		r.Before, r.Sources, r.Checks = mapped(r.Before, outlineSource), mapped(r.Sources, outlineSource), mapped(r.Checks, outlineCheck)
		r.Reviews = mapped(r.Reviews, outlineReview)
	}
	r.Summary = r.Summarize()
	return r
}

// ViewSource is one source's evidence as the token may see it.
func ViewSource(t readback.Token, e readback.Evidence) readback.Evidence {
	if Can(t, ReadEvidence) {
		return e
	}
	return outlineSource(e)
}

// The outlines copy what is safe, so that a field added later stays hidden.

func outlineSource(e readback.Evidence) readback.Evidence {
	return readback.Evidence{
		Name: e.Name, Resolved: e.Resolved, Reason: e.Reason, Detail: e.Reason.Meaning(), Rung: e.Rung,
		Pages: e.Pages, Items: e.Items, ReadAt: e.ReadAt, Millis: e.Millis, Digest: e.Digest,
		Tried: mapped(e.Tried, outlineAttempt),
	}
}

func outlineAttempt(a readback.Attempt) readback.Attempt {
	return readback.Attempt{Rung: a.Rung, Reason: a.Reason, Detail: a.Reason.Meaning()}
}

var doubts = map[readback.Doubt]string{
	readback.DoubtUnresolved: "it needs a source that could not be read",
	readback.DoubtPending:    "the outcome is still pending",
	readback.DoubtEmpty:      "there was nothing to test",
	readback.DoubtError:      "it could not be evaluated on what was read",
}

func outlineCheck(c readback.Check) readback.Check {
	outline := readback.Check{Name: c.Name, Expect: c.Expect, Result: c.Result, Doubt: c.Doubt, Detail: doubts[c.Doubt]}
	if c.Result == readback.Fail {
		outline.Detail = c.Expect + " does not hold"
	}
	return outline
}

func mapped[T any](in []T, f func(T) T) []T {
	var out []T
	for _, v := range in {
		out = append(out, f(v))
	}
	return out
}
