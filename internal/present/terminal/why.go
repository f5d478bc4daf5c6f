package terminal

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/lineage/prov"
)

const (
	shownSpans = 20
	shownValue = 400
)

// Verdict writes a run's verdict with its reason.
func Verdict(w io.Writer, r readback.Run) {
	fmt.Fprintf(w, "%s  %s\n", standing(r), say.Plain(r.Summary))
}

func standing(r readback.Run) string {
	if r.Verdict == nil {
		return string(r.State)
	}
	return r.Verdict.String()
}

// Why writes all that a verdict rests on: what was asked, what the agent said and did, what was read, and each check.
func Why(w io.Writer, r readback.Run, trace rpc.Trace) {
	Verdict(w, r)
	asked(w, r)
	earlierAttempts(w, r)
	said(w, r)
	effectLog(w, r)
	did(w, r, trace.Spans)
	usage(w, trace.Usage)
	chose(w, r)
	if len(r.Before) > 0 {
		Sources(w, "Read at opening", r.Before, shownValue)
	}
	if r.Verdict == nil {
		return
	}
	Sources(w, "Read back", r.Sources, shownValue)
	Change(w, r.Change)
	Checks(w, r.Checks)
	Grounds(w, say.Grounds(&r))
	t := section(w, "Receipts")
	for i, receipt := range r.Receipts {
		note := "effects " + string(receipt.Effects)
		if r.Attempts != nil {
			note = fmt.Sprintf("attempt %d, %s", r.AttemptOf(i+1), note)
		}
		if i < len(r.Receipts)-1 {
			note += ", superseded"
		}
		t.Row(fmt.Sprintf("leaf %d", receipt.Leaf), receipt.Verdict, say.Instant(receipt.IssuedAt), say.Digest(receipt.Digest), note)
	}
	t.End()
	reviews(w, r)
}

func asked(w io.Writer, r readback.Run) {
	t := section(w, "Asked")
	defer t.End()
	t.Row("run", r.ID)
	t.Row("contract", fmt.Sprintf("%s (%s), family %s", r.Contract, say.Digest(r.ContractDigest), r.Family))
	t.Row("key", r.Key)
	t.Row("params", say.Clip(string(r.Params), shownValue))
	if len(r.Versions) > 0 {
		t.Row("versions", say.Versions(r.Versions))
	}
	opened := fmt.Sprintf("%s by %s", say.Instant(r.OpenedAt), r.OpenedBy)
	if r.Agent != r.OpenedBy {
		opened += " for " + r.Agent
	}
	if r.OpenedByClaim {
		opened += ", with its claim, after the work"
	}
	t.Row("opened", opened)
	if r.Counting != (readback.Counting{}) {
		t.Row("counts", say.Counting(r.Counting))
	}
	if r.Parent != "" {
		t.Row("stage of", r.Parent)
	}
	if r.Negative {
		t.Row("negative", "the outcome is known not to hold; this run tests the verifier")
	}
}

func earlierAttempts(w io.Writer, r readback.Run) {
	if len(r.EarlierAttempts()) == 0 {
		return
	}
	t := section(w, "Earlier attempts")
	defer t.End()
	for i, a := range r.EarlierAttempts() {
		t.Row(fmt.Sprintf("%d of %d", i+1, r.Attempts.Allowed), say.Status(a.Claim.Status, a.Claim.Inferred), say.Instant(a.Claim.At), say.Clip(say.EarlierAttempt(a), shownValue))
	}
}

func said(w io.Writer, r readback.Run) {
	t := section(w, "The agent said")
	defer t.End()
	if r.Claim == nil {
		t.Row("nothing", "deadline "+say.Instant(r.Deadline))
		return
	}
	t.Row(r.Claim.Status, fmt.Sprintf("%s by %s", say.Instant(r.Claim.At), r.Claim.By))
	if r.Claim.Inferred != "" {
		t.Row("not stated", say.Inferred(r.Claim.Inferred))
	}
	if r.Claim.Output != nil {
		t.Row("output", say.Clip(string(r.Claim.Output), shownValue))
	}
}

func did(w io.Writer, r readback.Run, spans []prov.Span) {
	t := section(w, "The agent did, by its own spans")
	defer t.End()
	for _, e := range r.Effects {
		if e.Ungranted && e.SpanID != "" {
			t.Row("UNGRANTED", fmt.Sprintf("effect %s, in span %s", e.Name, e.SpanID))
		} else if e.Forbidden && !e.Ungranted {
			t.Row("FORBIDDEN", fmt.Sprintf("effect %s, in span %s", e.Name, e.SpanID))
		}
	}
	if r.Account != "" {
		t.Row("account", fmt.Sprintf("%s: %s", r.Account, say.Meaning(r.Account)))
	}
	if len(spans)+len(r.Effects) == 0 {
		t.Row("no spans were sent, which proves nothing")
	}
	for _, s := range spans[:min(len(spans), shownSpans)] {
		notes := spanNotes(&s)
		if s.Sender != r.Agent && s.Sender != readback.CapabilityName(r.ID) {
			notes = append(notes, "sent by "+s.Sender+", not by the run's agent; only the agent's and admins' spans count")
		}
		t.Row(s.Start.UTC().Format("15:04:05.000"), say.Clip(s.Name, 80), say.Duration(s.End.Sub(s.Start)), strings.Join(notes, ", "))
	}
	if more := len(spans) - shownSpans; more > 0 {
		t.Row("…", fmt.Sprintf("%d more in trace %s", more, r.TraceID))
	}
}

// Sources writes what was read from where and when, with up to limit characters of each value.
func Sources(w io.Writer, title string, all []readback.Evidence, limit int) {
	readings(w, title, all, func(e readback.Evidence) []string { return []string{say.Clip(string(e.Value), limit)} })
}

func readings(w io.Writer, title string, all []readback.Evidence, value func(readback.Evidence) []string) {
	t := section(w, title)
	defer t.End()
	for _, s := range all {
		t.Row(s.Name, strings.TrimSpace(fmt.Sprintf("%s %s", s.Rung, s.Location)))
		for _, location := range s.Locations[min(len(s.Locations), 1):] {
			t.Row("", fmt.Sprintf("%s %s", s.Rung, location))
		}
		if more := s.Addresses - len(s.AllLocations()); more > 0 {
			t.Row("", fmt.Sprintf("and %d more, which were too long to keep", more))
		}
		for _, a := range s.Tried {
			t.Row("", fmt.Sprintf("after %s was unresolved (%s): %s", a.Rung, a.Reason, a.Detail))
		}
		when := fmt.Sprintf("at %s, in %d ms", say.Instant(s.ReadAt), s.Millis)
		if s.Resolved {
			t.Row("", fmt.Sprintf("%s on %s, %s", say.Count(s.Items, "item"), say.Count(s.Pages, "page"), when))
		} else {
			t.Row("", fmt.Sprintf("UNRESOLVED (%s) %s", s.Reason, when))
			t.Row("", s.Detail)
		}
		if s.Resolved && s.Value != nil {
			for _, line := range value(s) {
				t.Row("", line)
			}
		}
		for _, what := range s.Blocked {
			t.Row("", "blocked: "+what)
		}
		for _, a := range s.Attachments {
			t.Row("", "attachment: "+a.Name)
		}
	}
}

var cutList = regexp.MustCompile(`^\[\{.*… \(([\d,]+ items?)\)$`)

// Checks writes each check's expression with the values that it met.
func Checks(w io.Writer, checks []readback.Check) {
	if len(checks) == 0 {
		return
	}
	t := section(w, "Checks")
	defer t.End()
	for _, c := range checks {
		result := c.Result.String()
		if c.Result != readback.Pass {
			result = strings.ToUpper(result)
		}
		t.Row(result, c.Name)
		t.Row("", "  "+strings.Join(strings.Fields(c.Expect), " "))
		for _, v := range c.Values {
			// The start of a list that was cut short explains nothing that passed, and the fields that were read follow.
			if count := cutList.FindStringSubmatch(v.Value); count != nil && c.Result == readback.Pass {
				v.Value = count[1]
			}
			t.Row("", fmt.Sprintf("    %s = %s", v.Expr, v.Value))
		}
		if c.Result != readback.Pass {
			t.Row("", "  → "+c.Detail)
		}
	}
}

// Notes writes remarks, if there are any.
func Notes(w io.Writer, notes []string) { lines(w, "Notes", notes) }

func lines(w io.Writer, title string, notes []string) {
	if len(notes) == 0 {
		return
	}
	t := section(w, title)
	defer t.End()
	for _, note := range notes {
		t.Row(note)
	}
}
