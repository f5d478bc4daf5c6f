package ledger_test

import (
	"fmt"
	"testing"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/promotion/negatives"
)

func TestCasesCountOnceAfterMemoryHasForgottenThem(t *testing.T) {
	g := newRig(t)
	count := func(digest string, wantAdded int, want ledger.Calibrated, cases ...negatives.Case) {
		t.Helper()
		added, total, err := g.CountCases(t.Context(), digest, "1", cases)
		if err != nil || added != wantAdded || total != want {
			t.Fatalf("added %d for %+v (%v), want %d for %+v", added, total, err, wantAdded, want)
		}
		check(g.Sync(t.Context()))
	}
	many := make([]negatives.Case, 9000)
	for i := range many {
		many[i].ID = fmt.Sprint(i)
	}
	count("a", 1, ledger.Calibrated{Negatives: 1}, many[0], many[0])
	count("a", 0, ledger.Calibrated{Negatives: 1, Accepted: 1}, negatives.Case{ID: "0", Accepted: true})
	count("a", 8999, ledger.Calibrated{Negatives: 9000, Accepted: 1}, many...)
	count("a", 0, ledger.Calibrated{Negatives: 9000, Accepted: 1}, many...)
	count("a", 0, ledger.Calibrated{Negatives: 9000, Accepted: 1}, negatives.Case{ID: "0", Accepted: true})
	count("b", 1, ledger.Calibrated{Negatives: 1}, many[0])
}
