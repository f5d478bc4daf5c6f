package terminal

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/promotion"
)

// Families writes a line for each registration, and each version tuple that has none, in the list's order.
func Families(w io.Writer, list rpc.FamilyList) {
	t := NewTable(w, "FAMILY", "NO.", "CONTRACT", "VERSIONS", "DECISION", "ERROR RATE", "BUDGET", "RUNS", "REFUTED", "FALSE DONE", "UNKNOWN", "UNFINISHED", "NOT COUNTED", "MISSING")
	defer t.End()
	for _, f := range list.Families {
		if len(f.Registrations) == 0 {
			t.Row(f.Name, "-", "-", "-", readback.Hold, "-", "-", 0, 0, 0, 0, 0, 0, "a registration")
		}
		for _, s := range f.Registrations {
			number, rate, budget := "-", described(s)+" (descriptive)", "-"
			if r := s.Registration; r != nil {
				number, rate, budget = fmt.Sprint(r.Number), say.Rates(s.Lower, s.Upper), say.Rate(r.Budget)
			}
			decision := s.Decision.String()
			if s.Retired != "" {
				decision += " (retired)"
			}
			seen := promotion.Seen(s)
			t.Row(f.Name, number, s.Contract+" "+say.Digest(s.ContractDigest), cmp.Or(say.Versions(s.Versions), "-"), decision, rate, budget,
				seen.Runs+seen.Unfinished, seen.Failures, falseDones(s), seen.Unknown, seen.Unfinished,
				leftOut(s), cmp.Or(promotion.Words(s.Steps()), "-"))
		}
	}
}

func falseDones(s readback.Standing) string {
	text := fmt.Sprintf("%d (%s)", s.FalseDone, say.Rate(s.FalseDoneRate))
	if s.FalseInferred > 0 {
		text += fmt.Sprintf(", %d inferred (%s)", s.FalseInferred, say.Rate(s.FalseInferredRate))
	}
	if s.FirstAttempts.Runs > 0 {
		text += "; first attempts " + say.FirstAttempts(s.FirstAttempts)
	}
	return text
}

func leftOut(s readback.Standing) string {
	runs, refuted := promotion.LeftOut(s)
	if refuted == 0 {
		return fmt.Sprint(runs)
	}
	return fmt.Sprintf("%d (%d refuted)", runs, refuted)
}

func described(s readback.Standing) string {
	i := promotion.Describe(s)
	return say.Rates(i.Lower, i.Upper)
}

// Family writes each of a family's standings in full.
func Family(w io.Writer, f readback.Family) {
	if len(f.Registrations) == 0 {
		fmt.Fprintf(w, "HOLD  %s has no registration and no runs. Once an agent has run, this gives the command that registers its versions.\n", say.Plain(f.Name))
	}
	for i, s := range f.Registrations {
		if i > 0 {
			fmt.Fprintln(w)
		}
		Standing(w, f.Name, s)
	}
}

// Standing writes a decision with all that it rests on, and what to do next.
func Standing(w io.Writer, family string, s readback.Standing) {
	fmt.Fprintf(w, "%s  %s\n", s.Decision, say.Plain(strings.TrimSpace(family+" "+say.Versions(s.Versions))))
	r, title := s.Registration, "Not registered"
	if r != nil {
		title = fmt.Sprintf("Registration %d, since %s", r.Number, say.Instant(r.RegisteredAt))
	}
	t := section(w, title)
	if len(s.Missing) > 0 {
		t.Row("missing", promotion.Words(s.Missing))
	}
	if s.ContractDigest != "" {
		t.Row("contract", fmt.Sprintf("%s (%s)", s.Contract, say.Digest(s.ContractDigest)))
		if s.Retired != "" {
			t.Row("retired", s.Retired)
		}
		standingRunRows(t, s)
		if r == nil {
			t.Row("error rate", "from "+described(s)+"; descriptive, as there is no registration")
		} else {
			registeredRows(t, s)
		}
	}
	t.End()
	nextSteps(w, s.Steps())
}

func tally(c readback.Counts) string {
	text := fmt.Sprintf("%d: %d verified, %d refuted, %d unknown", c.Runs+c.Unfinished, c.Verified, c.Failures, c.Unknown)
	if c.Unfinished > 0 {
		text += fmt.Sprintf(", %d unfinished", c.Unfinished)
	}
	return text
}

func standingRunRows(t *Table, s readback.Standing) {
	t.Row("runs", tally(promotion.Seen(s)))
	if s.Repeated > 0 {
		t.Row("", fmt.Sprintf("%d of the refuted passed, until a repeat of their task was refuted", s.Repeated))
	}
	if s.Retrying > 0 {
		t.Row("", fmt.Sprintf("%d refuted with attempts left, counted as failures unless they are mended", s.Retrying))
	}
	if s.Convicted > 0 {
		t.Row("", fmt.Sprintf("%d of the unfinished had an effect that refutes them", s.Convicted))
	}
	if open := s.WaitingFor; open != nil {
		t.Row("waiting", fmt.Sprintf("%d finished behind the open run %s, which is due at %s", s.Ahead, open.Run, say.Instant(open.Deadline)))
	}
	if promotion.Seen(s).Runs > 0 {
		t.Row("false done", say.Rate(s.FalseDoneRate))
	}
	if s.FalseInferred > 0 {
		t.Row("false done, inferred", say.Rate(s.FalseInferredRate))
	}
	if s.FirstAttempts.Runs > 0 {
		t.Row("false done at first attempt", say.FirstAttempts(s.FirstAttempts))
	}
	for _, reason := range slices.Sorted(maps.Keys(s.UnknownRates)) {
		t.Row("unknown", say.Rate(s.UnknownRates[reason])+" "+reason)
	}
	for _, model := range slices.Sorted(maps.Keys(s.UndeclaredModels)) {
		t.Row("undeclared model", model+" in "+say.Count(s.UndeclaredModels[model], "run"))
	}
	if o := s.Others; o.Runs > 0 {
		say := "can withhold PROMOTE, and never earn it"
		if o.Withholds {
			say = "withhold PROMOTE"
		}
		t.Row("other runs", fmt.Sprintf("%d, with %d refuted and %d false done; they %s", o.Runs, o.Failures, o.FalseDone, say))
	}
	for _, why := range slices.Sorted(maps.Keys(s.Uncounted)) {
		t.Row("not counted", fmt.Sprintf("%d %s, %d refuted: %s", s.Uncounted[why], why, s.UncountedFailures[why], say.Meaning(why)))
	}
	if len(s.Agents) > 0 {
		t.Row("agents", strings.Join(s.Agents, ", "))
	}
	for _, agent := range slices.Sorted(maps.Keys(s.OtherAgents)) {
		t.Row("shown apart", agent+" ran "+tally(s.OtherAgents[agent]))
	}
}

func registeredRows(t *Table, s readback.Standing) {
	r := s.Registration
	t.Row("error rate", fmt.Sprintf("from %s, against a budget of %s", say.Rates(s.Lower, s.Upper), say.Rate(r.Budget)))
	t.Row("", fmt.Sprintf("up to %s without the verifier's share", say.Rate(s.UpperObserved)))
	if s.Alarms.Failure {
		t.Row("alarm", say.FailureAlarm)
	} else if s.Alarms.Blind {
		t.Row("alarm", say.BlindAlarm)
	}
	t.Row("negatives", fmt.Sprintf("%d of %d needed; %d got through", s.Progress.Negatives, r.Gates.Negatives, s.FalseAccepts))
	if r.Gates.ScheduledRuns > 0 {
		t.Row("scheduled runs", fmt.Sprintf("%d of %d needed", s.Progress.ScheduledRuns, r.Gates.ScheduledRuns))
	}
	if s.Missed > 0 {
		t.Row("missed slots", fmt.Sprintf("%d, counted as unknown", s.Missed))
	}
	if !s.Earliest.IsZero() {
		t.Row("earliest promotion", say.Instant(s.Earliest))
	}
	if r.Gates.Labels > 0 {
		t.Row("labels", fmt.Sprintf("%d of %d needed", s.Progress.Labels, r.Gates.Labels))
	}
	t.Row("signed records", fmt.Sprintf("readback families %s --registration %d", r.Family, r.Number))
}

func nextSteps(w io.Writer, steps []readback.Missing) {
	steps = slices.DeleteFunc(slices.Clone(steps), func(m readback.Missing) bool { return m.How == "" })
	if len(steps) > 0 {
		fmt.Fprintln(w, "\nWhat to do")
	}
	for _, m := range steps {
		fmt.Fprintf(w, "  Needs %s. %s\n", say.Plain(m.Text), say.Plain(m.How))
		if m.Command != "" {
			fmt.Fprintf(w, "    %s\n", say.Plain(m.Command))
		}
	}
}

// History writes a registration's signed records, newest first. The caller has checked their signatures.
func History(w io.Writer, h rpc.History) {
	r := h.Registration
	fmt.Fprintf(w, "Registration %d of %s. Each signature below holds under the server's key.\n\n", r.Number, say.Plain(strings.TrimSpace(r.Family+" "+say.Versions(r.Versions))))
	t := NewTable(w, "LEAF", "TIME (UTC)", "RECORD", "RUNS", "REFUTED", "ERROR RATE")
	newest := r.Leaf
	for _, d := range h.Decisions {
		t.Row(d.Leaf, d.DecidedAt, fmt.Sprintf("%s to %s", d.Previous, d.Decision), d.Runs, d.Failures, say.Rates(d.Lower, d.Upper))
		newest = max(newest, d.Leaf)
	}
	t.Row(r.Leaf, r.RegisteredAt, "registered by "+r.RegisteredBy, "-", "-", "budget "+say.Rate(r.Budget))
	t.End()
	fmt.Fprintf(w, "\nTo fetch one and check it:\n  %s\n", strings.Join(say.LeafCommands(say.Plain(r.Family), newest), "\n  "))
}

// Comparison is two version tuples of a family, and whether one is shown to be worse.
type Comparison struct {
	Family  string            `json:"family"`
	First   readback.Standing `json:"first"`
	Second  readback.Standing `json:"second"`
	Finding promotion.Finding `json:"finding"`
}

// Compared writes a comparison's finding, and the intervals behind it.
func Compared(w io.Writer, c Comparison) {
	name := func(s readback.Standing) string {
		text := cmp.Or(say.Versions(s.Versions), "no versions")
		if s.Registration != nil {
			text += fmt.Sprintf(" (registration %d)", s.Registration.Number)
		}
		return text
	}
	finding := map[promotion.Finding]string{
		promotion.FirstWorse:   name(c.First) + " is shown to be worse than " + name(c.Second) + ".",
		promotion.SecondWorse:  name(c.Second) + " is shown to be worse than " + name(c.First) + ".",
		promotion.NotShown:     "Neither is shown to be worse. That does not show them to be equal.",
		promotion.Incomparable: "They cannot be compared, as different contracts or rules judged them.",
	}[c.Finding]
	fmt.Fprintf(w, "%s: %s\n\n", say.Plain(c.Family), say.Plain(finding))
	t := NewTable(w, "VERSIONS", "CONTRACT", "FINISHED", "REFUTED", "UNKNOWN", "ERROR RATE")
	for _, s := range []readback.Standing{c.First, c.Second} {
		i := promotion.Describe(s)
		t.Row(name(s), s.Contract+" "+say.Digest(s.ContractDigest), i.Runs, i.Refuted, i.Unknown, say.Rates(i.Lower, i.Upper))
	}
	t.End()
	fmt.Fprintf(w, "\nHowever often you look, the chance that a version is wrongly found worse is at most %s.\n", say.Rate(promotion.CompareAlpha))
}
