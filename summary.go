package readback

import (
	"fmt"
	"strings"
)

// Summarize says in a sentence or two what the agent claimed and what was found.
func (r *Run) Summarize() string {
	summary := r.outcome()
	if r.Change != nil {
		summary += " " + r.Change.Summarize()
	}
	if r.Erased {
		summary += " Its content was erased."
	}
	return summary
}

func (r *Run) outcome() string {
	switch unattended := r.Unattended(); {
	case unattended && r.Verdict == nil:
		return "No verdict yet."
	case unattended:
		return r.Finding()
	case r.Verdict == nil && r.Claim == nil:
		return "No claim yet."
	case r.Verdict == nil:
		return fmt.Sprintf("The agent said %s. No verdict yet.", r.Claim.Status)
	case r.Claim == nil:
		return "No claim came before the deadline. " + r.Finding()
	}
	return fmt.Sprintf("The agent said %s. %s", r.Claim.Status, r.Finding())
}

// Finding gives the verdict of a run that has one, with its first cause.
func (r *Run) Finding() string {
	if review := r.Overturned(); review != nil {
		return fmt.Sprintf("%s overturned the verdict to %s.", review.Reviewer(), r.Verdict)
	}
	if r.Lasts != nil && r.Lasts.Issued > 0 && r.Lasts.Issued == len(r.Receipts) {
		return "It was verified, and read again later to see that it lasts. " + r.reading()
	}
	return r.reading()
}

func (r *Run) reading() string {
	var causes []string
	switch *r.Verdict {
	case Verified:
		if r.New.Untold() {
			return fmt.Sprintf("Verified: %s. The work may be older than the run: %s.", r.passed(), r.New.Meaning())
		}
		return "Verified: " + r.passed() + "."
	case Refuted:
		for _, e := range r.Effects {
			if e.Ungranted {
				causes = append(causes, fmt.Sprintf("it reported the effect %q, which had no grant", e.Name))
			} else if e.Forbidden {
				causes = append(causes, fmt.Sprintf("its spans show the forbidden effect %q", e.Name))
			}
		}
		for _, c := range r.Checks {
			if c.Result == Fail {
				causes = append(causes, fmt.Sprintf("%q failed: %s", c.Name, c.Detail))
			}
		}
		return "Refuted: " + firstCause(causes)
	default:
		if r.Cause != "" {
			return fmt.Sprintf("Unknown (%s): %s.", r.Cause, r.CauseMeaning())
		}
		for _, s := range r.Sources {
			if !s.Resolved {
				causes = append(causes, fmt.Sprintf("%s is unresolved (%s): %s", s.Name, s.Reason, s.Detail))
			}
		}
		for _, c := range r.Checks {
			if c.Result == Undecided && c.Doubt != DoubtUnresolved {
				causes = append(causes, fmt.Sprintf("%q is undecided: %s", c.Name, c.Detail))
			}
		}
		return "Unknown: " + firstCause(causes)
	}
}

func (r *Run) passed() string {
	switch len(r.Checks) {
	case 0:
		return "every source was read whole"
	case 1:
		return "its check passed"
	}
	return fmt.Sprintf("all %d checks passed", len(r.Checks))
}

func firstCause(causes []string) string {
	if len(causes) == 0 {
		return "no cause was recorded."
	}
	first := strings.TrimSuffix(causes[0], ".")
	if len(causes) > 1 {
		return fmt.Sprintf("%s (and %d more).", first, len(causes)-1)
	}
	return first + "."
}
