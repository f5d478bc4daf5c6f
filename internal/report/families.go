package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/readback/readback"
)

// Families writes a line for each registration, and each version tuple that has none.
func Families(w io.Writer, list readback.FamilyList) {
	t := NewTable(w, "FAMILY", "NO.", "CONTRACT", "VERSIONS", "DECISION", "BOUND", "BUDGET", "RUNS", "REFUTED", "FALSE DONE", "UNKNOWN", "UNFINISHED", "MISSING")
	defer t.End()
	for _, f := range list.Families {
		if len(f.Registrations) == 0 {
			t.Row(f.Name, "-", "-", "-", readback.Hold, "-", "-", 0, 0, 0, 0, 0, "a registration")
		}
		for _, s := range f.Registrations {
			number, bound, budget := "-", "-", "-"
			if r := s.Registration; r != nil {
				number, bound, budget = fmt.Sprint(r.Number), asPercent(s.Upper), asPercent(r.Budget)
			}
			t.Row(f.Name, number, s.Contract+" "+shortDigest(s.ContractDigest), cmp.Or(versions(s.Versions), "-"), s.Decision, bound, budget,
				s.Runs, s.Failures, s.FalseDone, s.Unknown, s.Unfinished, cmp.Or(stillMissing(s), "-"))
		}
	}
}

// Family writes each of a family's standings in full.
func Family(w io.Writer, f readback.Family) {
	if len(f.Registrations) == 0 {
		fmt.Fprintf(w, "HOLD  %s has no registration and no runs.\n", Plain(f.Name))
	}
	for i, s := range f.Registrations {
		if i > 0 {
			fmt.Fprintln(w)
		}
		Standing(w, f.Name, s)
	}
}

// Standing writes a decision with all that it rests on.
func Standing(w io.Writer, family string, s readback.Standing) {
	fmt.Fprintf(w, "%s  %s\n", s.Decision, Plain(strings.TrimSpace(family+" "+versions(s.Versions))))
	r, title := s.Registration, "Not registered"
	if r != nil {
		title = fmt.Sprintf("Registration %d, since %s", r.Number, instant(r.RegisteredAt))
	}
	t := section(w, title)
	defer t.End()
	if len(s.Missing) > 0 {
		t.Row("missing", stillMissing(s))
	}
	if s.ContractDigest == "" {
		return
	}
	t.Row("contract", fmt.Sprintf("%s (%s)", s.Contract, shortDigest(s.ContractDigest)))
	if s.Retired != "" {
		t.Row("retired", s.Retired)
	}
	t.Row("runs", fmt.Sprintf("%d: %d verified, %d refuted, %d unknown", s.Runs, s.Verified, s.Failures, s.Unknown))
	if s.Unfinished > 0 {
		t.Row("unfinished", fmt.Sprintf("%d, with %d finished behind them", s.Unfinished, s.Ahead))
	}
	if s.Convicted > 0 {
		t.Row("", fmt.Sprintf("%d of the unfinished had an effect that refutes them", s.Convicted))
	}
	t.Row("false done", asPercent(s.FalseDoneRate))
	for _, reason := range slices.Sorted(maps.Keys(s.UnknownRates)) {
		t.Row("unknown", asPercent(s.UnknownRates[reason])+" "+reason)
	}
	if r == nil {
		return
	}
	t.Row("error rate", fmt.Sprintf("from %s to %s, against a budget of %s", asPercent(s.Lower), asPercent(s.Upper), asPercent(r.Budget)))
	t.Row("", fmt.Sprintf("up to %s without the verifier's share", asPercent(s.UpperObserved)))
	t.Row("negatives", fmt.Sprintf("%d of %d needed; %d got through", s.Progress.Negatives, r.Gates.Negatives, s.FalseAccepts))
	t.Row("scheduled runs", fmt.Sprintf("%d of %d needed", s.Progress.ScheduledRuns, r.Gates.ScheduledRuns))
	if s.Missed > 0 {
		t.Row("missed slots", fmt.Sprintf("%d, counted as unknown", s.Missed))
	}
	if !s.Earliest.IsZero() {
		t.Row("earliest promotion", instant(s.Earliest))
	}
	t.Row("labels", fmt.Sprintf("%d of %d needed", s.Progress.Labels, r.Gates.Labels))
	if s.Alarms.Failure {
		t.Row("alarm", "too many runs close together were REFUTED")
	} else if s.Alarms.Blind {
		t.Row("alarm", "too many runs close together were UNKNOWN or REFUTED")
	}
	for _, why := range slices.Sorted(maps.Keys(s.Uncounted)) {
		t.Row("not counted", fmt.Sprintf("%d %s, %d refuted: %s", s.Uncounted[why], why, s.UncountedFailures[why], why.Meaning()))
	}
}

func asPercent(rate float64) string { return fmt.Sprintf("%.3g%%", 100*rate) }

func stillMissing(s readback.Standing) string {
	var texts []string
	for _, m := range s.Missing {
		texts = append(texts, m.Text)
	}
	return strings.Join(texts, "; ")
}

func counting(c readback.Counting) string {
	if c.Ordinal == 0 {
		return fmt.Sprintf("no (%s): %s", c.Excluded, c.Excluded.Meaning())
	}
	text := fmt.Sprintf("as run %d of registration %d", c.Ordinal, c.Registration)
	if c.NeedsDone {
		text += ", and as clean only if the agent says done"
	}
	if c.StartUnknown {
		text += ", at best as UNKNOWN: the read at opening could not show that the work was still to do"
	}
	return text
}
