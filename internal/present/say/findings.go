// Package say is the one wording for the terminal, the pages and notices. Start at [Summary] for a run, [Meaning]
// for a term, and formats.go for numbers and times. It imports only types, so any package can use it.
package say

import (
	"fmt"
	"strings"

	"github.com/readback/readback"
)

// Summary says in a sentence or two what the agent claimed and what was found.
func Summary(r *readback.Run) string {
	summary := outcome(r)
	if r.Change != nil {
		summary += " " + Change(r.Change)
	}
	if r.Attempts != nil && r.Claim != nil {
		summary += " " + Attempts(r)
	}
	if r.Erased {
		summary += " Its content was erased."
	}
	return summary
}

func outcome(r *readback.Run) string {
	switch unattended := r.Unattended(); {
	case unattended && r.Verdict == nil:
		return "No verdict yet."
	case unattended:
		return Finding(r)
	case r.Revoked != "" && r.Verdict == nil:
		return "Token " + r.Revoked + " was revoked before a claim came. No verdict yet."
	case r.Revoked != "" && r.Claim == nil:
		return "Token " + r.Revoked + " was revoked before a claim came. " + Finding(r)
	case r.Verdict == nil && r.Claim == nil:
		return "No claim yet."
	case r.Verdict == nil:
		return Claimed(*r.Claim) + " No verdict yet."
	case r.Claim == nil:
		return "No claim came before the deadline. " + Finding(r)
	}
	return Claimed(*r.Claim) + " " + Finding(r)
}

// Finding gives the verdict of a run that has one, with its first cause.
func Finding(r *readback.Run) string {
	if review := r.Overturned(); review != nil {
		return fmt.Sprintf("%s overturned the verdict to %s.", Reviewer(*review), r.Verdict)
	}
	if r.Lasts != nil && r.Lasts.Issued > 0 && r.Lasts.Issued == len(r.Receipts) {
		return "It was verified, and read again later to see that it lasts. " + reading(r)
	}
	return reading(r)
}

func reading(r *readback.Run) string {
	var causes []string
	switch *r.Verdict {
	case readback.Verified:
		if r.New.Untold() {
			return fmt.Sprintf("Verified: %s. The work may be older than the run: %s.", passed(r), Meaning(r.New))
		}
		return "Verified: " + passed(r) + "."
	case readback.Refuted:
		for _, e := range r.Effects {
			if e.Ungranted {
				causes = append(causes, fmt.Sprintf("it reported the effect %q, which had no grant", e.Name))
			} else if e.Forbidden {
				causes = append(causes, fmt.Sprintf("its spans show the forbidden effect %q", e.Name))
			}
		}
		for _, c := range r.Checks {
			if c.Result == readback.Fail {
				causes = append(causes, fmt.Sprintf("%q failed: %s", c.Name, c.Detail))
			}
		}
		return "Refuted: " + firstCause(causes)
	default:
		if r.Cause != "" {
			return fmt.Sprintf("Unknown (%s): %s.", r.Cause, Cause(r))
		}
		for _, s := range r.Sources {
			if !s.Resolved {
				causes = append(causes, fmt.Sprintf("%s is unresolved (%s): %s", s.Name, s.Reason, s.Detail))
			}
		}
		for _, c := range r.Checks {
			if c.Result == readback.Undecided && c.Doubt != readback.DoubtUnresolved {
				causes = append(causes, fmt.Sprintf("%q is undecided: %s", c.Name, c.Detail))
			}
		}
		return "Unknown: " + firstCause(causes)
	}
}

func passed(r *readback.Run) string {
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

// Cause explains the run's cause as exactly as it is known.
func Cause(r *readback.Run) string {
	if r.Cause == readback.CauseUnobserved && r.Account.Gap() {
		return Meaning(r.Account)
	}
	return Meaning(r.Cause)
}

// Counting says what part a run has in promotion.
func Counting(c readback.Counting) string {
	text := fmt.Sprintf("as run %d of registration %d", c.Ordinal, c.Registration)
	switch {
	case c.Ordinal == 0:
		text = fmt.Sprintf("no (%s): %s", c.Excluded, Meaning(c.Excluded))
	case c.UndeclaredModel != "":
		text += fmt.Sprintf(", at best as UNKNOWN: its spans name the model %q, and its versions do not", c.UndeclaredModel)
	case c.StartUnknown:
		text += ", at best as UNKNOWN: the read at opening could not show that the work was still to do"
	case c.NeedsDone:
		text += ", and as clean only if the agent says done"
	}
	if c.Repeats != 0 {
		text += fmt.Sprintf(". If it is REFUTED, run %d of registration %d counts as a failure", c.Repeats, c.Registration)
	}
	if c.Other {
		text += fmt.Sprintf(". Failures among such runs can withhold PROMOTE from registration %d", c.Registration)
	}
	return text
}

// Change says what a monitor found, and what is left for a person to do, with nothing that was read.
func Change(c *readback.Change) string {
	if gaps := c.Gaps(); len(gaps) > 0 {
		return fmt.Sprintf("%s Check %s by hand: no later slot will report what changed in this gap.", changeFinding(c), strings.Join(gaps, ", "))
	}
	return changeFinding(c)
}

func changeFinding(c *readback.Change) string {
	switch c.Result {
	case readback.Changed:
		return fmt.Sprintf("CHANGED: %s.", c.Counts)
	case readback.Unchanged:
		return "UNCHANGED since the last complete read."
	case readback.ChangeBaseline:
		return "BASELINE: a first complete read, with nothing to compare it with."
	default:
		for _, s := range c.Sources {
			if s.Obstacle != "" {
				return fmt.Sprintf("Whether %s changed is UNKNOWN: %s.", s.Name, Meaning(s.Obstacle))
			}
		}
		return "Whether anything changed is UNKNOWN: not every source was read whole."
	}
}

// Actor names who acted, and how if it was not by their own hand.
func Actor(name string, v readback.Via) string {
	if v == "" {
		return name
	}
	return name + " (" + string(v) + " access)"
}

// Reviewer names who made the review, and how.
func Reviewer(r readback.Review) string { return Actor(r.By, r.Via) }
