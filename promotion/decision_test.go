package promotion_test

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/readback/readback"
	_ "github.com/readback/readback/internal/testkit/seed"
	"github.com/readback/readback/promotion"
)

// gated meets the default gates.
func gated(c promotion.Counts) promotion.Evidence {
	return promotion.Evidence{Counts: c, Negatives: 300, Scheduled: 28, Labels: 500}
}

func TestMissingInWords(t *testing.T) {
	e := gated(promotion.Counts{Runs: 343})
	e.Negatives, e.Labels = 260, 499
	const want = "212 more clean runs; 40 more negatives; 1 more labelled choice"
	if got := promotion.Words(promotion.DefaultTerms(0.01).Assess(e).Missing); got != want {
		t.Errorf("got %q", got)
	}
}

func supply(e promotion.Evidence, missing []readback.Missing) promotion.Evidence {
	for _, m := range missing {
		if m.Kind == promotion.NeedOpenRuns {
			e.Runs, e.Unknown = e.Runs+m.Amount+e.Ahead.Runs, e.Unknown+e.Ahead.Bad
			e.Open, e.Ahead = e.Open-m.Amount, promotion.Ahead{}
			continue
		}
		*map[string]*int{
			promotion.NeedRuns: &e.Runs, promotion.NeedNegatives: &e.Negatives,
			promotion.NeedScheduled: &e.Scheduled, promotion.NeedLabels: &e.Labels,
		}[m.Kind] += m.Amount
	}
	return e
}

func TestWhatIsMissingPromotes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		upTo := func(most int) int { return rapid.IntRange(0, most).Draw(t, "count") }
		terms := promotion.DefaultTerms(rapid.SampledFrom([]float64{1e-6, 0.01, 0.05, 0.2, 0.9}).Draw(t, "budget"))
		terms.Attempt, terms.Gates.Negatives = 1+upTo(3), 1+upTo(400)
		for range 20 {
			e := promotion.Evidence{Negatives: upTo(600), Scheduled: upTo(60), Labels: upTo(1000)}
			e.FalseAccepts, e.Runs, e.Open = upTo(e.Negatives), upTo(5000), upTo(3)
			e.Failures = upTo(e.Runs / 50)
			e.Unknown, e.Ahead.Runs = upTo(e.Runs-e.Failures), upTo(100*e.Open)
			e.Ahead.Bad = upTo(e.Ahead.Runs)
			a := terms.Assess(e)
			if (a.Decision == readback.Hold) != (len(a.Missing) > 0) || (a.Decision == readback.Demote) != (a.Lower > terms.Budget) ||
				a.Decision == readback.Promote && a.Upper > terms.Budget {
				t.Fatalf("%+v: %+v", e, a)
			}
			if a.Decision == readback.Hold && terms.Decide(supply(e, a.Missing)) != readback.Promote {
				t.Fatalf("%+v: %v is not enough", e, a.Missing)
			}
			for i, m := range a.Missing {
				// Runs can stand in for negatives beyond the gate, and open runs count only together.
				if m.Kind == promotion.NeedOpenRuns || m.Kind == promotion.NeedNegatives && e.Negatives+m.Amount > terms.Gates.Negatives {
					continue
				}
				a.Missing[i].Amount--
				if terms.Decide(supply(e, a.Missing)) == readback.Promote {
					t.Fatalf("%+v: %v asks too much", e, m)
				}
				a.Missing[i].Amount++
			}
		}
	})
}

func TestInvalidTermsHold(t *testing.T) {
	e := gated(promotion.Counts{Runs: 1_000_000})
	noNegatives := promotion.DefaultTerms(0.01)
	noNegatives.Gates.Negatives = 0
	for _, terms := range []promotion.Terms{{}, noNegatives, promotion.DefaultTerms(1), promotion.DefaultTerms(math.NaN())} {
		if a := terms.Assess(e); terms.Validate() == nil || a.Decision != readback.Hold || len(a.Missing) == 0 {
			t.Errorf("%+v: %+v", terms, a)
		}
	}
}

func TestPlan(t *testing.T) {
	for bad, runs := range []int{555, 806, 1019, 1214} {
		if p := promotion.DefaultTerms(0.01).Plan(bad); p.Runs != runs || p.Negatives != 300 {
			t.Errorf("got %+v; want %d runs", p, runs)
		}
	}
}

func TestChoices(t *testing.T) {
	terms := promotion.DefaultTerms(0.01)
	terms.Alpha = 0.1 // so that one pair spends 0.05, as in the vectors
	enough := terms.PairUpper(1, 449, 0)
	if !promotion.MayAct(readback.Promote, enough, 0.01) || promotion.MayAct(readback.Hold, enough, 0.01) {
		t.Error("a pair within its budget acts if, and only if, its family is promoted")
	}
	for _, upper := range []float64{terms.PairUpper(1, 448, 0), terms.PairUpper(2, 449, 0), terms.PairUpper(1, 0, 0), terms.PairUpper(0, 449, 0)} {
		if promotion.MayAct(readback.Promote, upper, 0.01) {
			t.Errorf("acts at %v", upper)
		}
	}
	if got := promotion.WorkflowUpper([]promotion.Step{{Trials: 500}, {Trials: 500, Wrong: 1}}, 0.1); !near(got, 8.9806465174975843680e-3+1.3619114433037693181e-2) {
		t.Errorf("workflow: got %v", got)
	}
}
