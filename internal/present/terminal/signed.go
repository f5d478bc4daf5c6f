package terminal

import (
	"fmt"
	"io"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/promotion"
)

// SignedRegistration writes what a registration's bundle attests.
func SignedRegistration(w io.Writer, r readback.Registration) {
	fmt.Fprintln(w, "The signature holds. This is a registration, which has no verdict.")
	t := section(w, "The registration states")
	defer t.End()
	registrationRows(t, r.Family, r.Number, r.Tuple, r.Budget)
	t.Row("registered", fmt.Sprintf("by %s at %s", r.RegisteredBy, say.Instant(r.RegisteredAt)))
}

// SignedDecision writes what a decision's bundle attests.
func SignedDecision(w io.Writer, d readback.DecisionChange, e promotion.Evidence) {
	fmt.Fprintf(w, "%s  The signature holds, and the stated inputs give this decision.\n", d.Decision)
	t := section(w, "The decision states")
	defer t.End()
	registrationRows(t, d.Family, d.Registration, d.Tuple, d.Budget)
	t.Row("runs", fmt.Sprintf("%d, with %s and %d unknown", d.Runs, say.Count(d.Failures, "failure"), d.Unknown))
	if e.Ahead.Runs > 0 {
		t.Row("", aheadWords(e.Ahead))
	}
	if e.Others.Runs > 0 {
		t.Row("other runs", fmt.Sprintf("%d, with %s", e.Others.Runs, say.Count(e.Others.Failures, "failure")))
	}
	t.Row("error rate", say.Rates(d.Lower, d.Upper))
	if e.FailureAlarm {
		t.Row("alarm", say.FailureAlarm)
	}
	t.Row("decided", say.Instant(d.DecidedAt))
}

func aheadWords(a promotion.Ahead) string {
	return fmt.Sprintf("%d more behind an open run, with %d not verified", a.Runs, a.Bad-a.Convicted)
}

func registrationRows(t *Table, family string, number int, tuple readback.Tuple, budget float64) {
	t.Row("family", fmt.Sprintf("%s, registration %d", family, number))
	t.Row("contract", fmt.Sprintf("%s (%s)", tuple.Contract, say.Digest(tuple.ContractDigest)))
	for _, pair := range say.VersionPairs(tuple.Versions) {
		t.Row("version", pair)
	}
	t.Row("budget", say.Rate(budget))
}
