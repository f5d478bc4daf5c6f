package service

import (
	"fmt"

	"github.com/readback/readback"
)

// An explainedRun is a run with what a model should make of it.
type explainedRun struct {
	Advice string   `json:"advice"`
	Unmet  []string `json:"unmet,omitempty"`
	// NextAttempt is set if the run takes another claim.
	NextAttempt int `json:"next_attempt,omitempty"`
	readback.Run
}

// explain works from the token's view of a run, so it can tell nothing that the view leaves out.
func explain(run readback.Run, err error) (explainedRun, error) {
	e := explainedRun{Run: run}
	switch {
	case run.State == readback.StateOpen:
		e.Advice = "The run is open. Do the work, then call submit_claim before the deadline."
	case run.Verdict == nil || run.Rereading():
		e.Advice = "The sources are still being read. Do not report success and do not redo the work; ask again for the verdict."
	case run.Cause == readback.CauseIdle:
		e.Advice = "Nothing was done in this run, and it is over. New work needs a new run with a new key."
	case run.Cause == readback.CauseAlreadyTrue:
		e.Advice = "The outcome holds, but it did so before the run opened, so this run has not shown that it did the work. Do not redo the work; report that it was done already."
	case *run.Verdict == readback.Verified && run.New.Untold():
		e.Advice = "The outcome was read back, and it holds. It may be older than this run."
	case *run.Verdict == readback.Verified:
		e.Advice = "The outcome was read back, and it holds."
	case run.MayRetry():
		e.NextAttempt, e.Unmet = run.NextAttempt(), unmet(&run)
		e.Advice = fmt.Sprintf("The work is not verified: do not report success. Part of it may have happened, so look before you act again. "+
			"Mend what is unmet, then call submit_claim with attempt %d, of %d in all. To give up, claim failed with that attempt.", e.NextAttempt, run.Attempts.Allowed)
	case *run.Verdict == readback.Refuted:
		e.Advice = "The work is not verified: do not report success. Part of it may have happened, so look before you act again. Another try needs a new run with a new key."
		e.Unmet = unmet(&run)
	default:
		e.Advice = "Readback could not tell whether the outcome holds. Do not report success, and do not redo the work, which may have happened. Hand it to a reviewer."
		e.Unmet = unmet(&run)
	}
	return e, err
}

func unmet(run *readback.Run) (lines []string) {
	for _, e := range run.Effects {
		if e.Forbidden {
			lines = append(lines, fmt.Sprintf("effect %q was forbidden or had no grant", e.Name))
		}
	}
	for _, c := range run.Checks {
		if c.Result == readback.Fail || c.Doubt != "" {
			lines = append(lines, fmt.Sprintf("check %q: %s", c.Name, c.Detail))
		}
	}
	for _, e := range run.Sources {
		if !e.Resolved {
			lines = append(lines, fmt.Sprintf("source %q is unresolved (%s): %s", e.Name, e.Reason, e.Detail))
		}
	}
	if len(lines) == 0 { // a reviewer set the verdict, or its cause is one of the whole run
		return []string{run.Summary}
	}
	return lines
}
