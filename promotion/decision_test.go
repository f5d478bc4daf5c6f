package promotion_test

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/readback/readback"
	_ "github.com/readback/readback/internal/testkit/seed"
	"github.com/readback/readback/promotion"
)

func fullyGated(budget float64) promotion.Terms {
	terms := promotion.DefaultTerms(budget)
	terms.Gates = promotion.DefaultGates(true, true)
	return terms
}

// gated meets every default gate.
func gated(c promotion.Counts) promotion.Evidence {
	return promotion.Evidence{Counts: c, Negatives: 300, Scheduled: 28, Labels: 500}
}

func TestMissingInWords(t *testing.T) {
	e := gated(promotion.Counts{Runs: 180})
	e.Negatives, e.Labels = 260, 499
	const want = "212 more clean runs; 40 more negatives; 1 more labelled choice"
	if got := promotion.Words(fullyGated(0.01).Assess(e).Missing); got != want {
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
		terms := fullyGated(rapid.SampledFrom([]float64{1e-6, 0.01, 0.05, 0.2, 0.9}).Draw(t, "budget"))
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
	for _, c := range []struct {
		budget  float64
		attempt int
		runs    []int // by the number of bad ones
	}{{0.01, 1, []int{392, 806, 1018, 1212}}, {0.05, 1, []int{77, 159, 201, 239}}, {0.01, 2, []int{619}}, {0.01, 3, []int{738}}} {
		terms := promotion.DefaultTerms(c.budget)
		terms.Attempt = c.attempt
		for bad, runs := range c.runs {
			if p := terms.Plan(bad); p != (promotion.Plan{Runs: runs, Bad: bad, Negatives: 300}) {
				t.Errorf("%+v: got %+v; want %d runs", terms, p, runs)
			}
		}
	}
}

func TestARoundSpendsNoMoreThanAlpha(t *testing.T) {
	for unweighted := range 4 { // how many of its registrations were signed without a weight
		terms, spent := promotion.DefaultTerms(0.01), 0.0
		for terms.Attempt = 1; terms.Attempt <= 100_000; terms.Attempt++ {
			if terms.Weight = promotion.DefaultWeight; terms.Attempt <= unweighted {
				terms.Weight = 0
			}
			spent += terms.Spend()
		}
		if spent > terms.Alpha || unweighted == 0 && spent < 0.999*terms.Alpha {
			t.Errorf("after %d unweighted, a round spends %v", unweighted, spent)
		}
	}
}

func TestAFirstPromotionBeginsARound(t *testing.T) {
	for _, c := range []struct {
		round promotion.Round
		next  int
	}{
		{nil, 1},
		{promotion.Round{{Registered: 0}, {Registered: 5}}, 3},
		{promotion.Round{{Registered: 0, Promoted: 9}, {Registered: 5}}, 1},
		{promotion.Round{{Registered: 0, Promoted: 3}, {Registered: 5}, {Registered: 7}}, 3},
	} {
		if got := c.round.Next(); got != c.next {
			t.Errorf("%+v: got attempt %d", c, got)
		}
	}
}

func TestChoices(t *testing.T) {
	terms := promotion.DefaultTerms(0.01)
	terms.Alpha, terms.Weight = 0.1, 0 // so that one pair spends 0.05, as in the vectors
	enough := terms.PairUpper(1, 449, 0)
	if !promotion.MayAct(readback.Promote, enough, 0.01) || promotion.MayAct(readback.Hold, enough, 0.01) {
		t.Error("a pair within its budget acts if, and only if, its family is promoted")
	}
	for _, upper := range []float64{terms.PairUpper(1, 448, 0), terms.PairUpper(2, 449, 0), terms.PairUpper(1, 0, 0), terms.PairUpper(0, 449, 0)} {
		if promotion.MayAct(readback.Promote, upper, 0.01) {
			t.Errorf("acts at %v", upper)
		}
	}
}

func TestStepsOfAWorkflow(t *testing.T) {
	terms, clean := promotion.DefaultTerms(0.01), gated(promotion.Counts{Runs: 500})
	if upper, why := terms.StepUpper(clean, 2); why != "" || upper <= terms.Assess(clean).Upper || upper > 0.01 {
		t.Errorf("with α shared by two: %v, %s", upper, why)
	}
	withheld, restored := clean, clean
	withheld.Others.Alarm, restored.Unconfirmed = true, true
	for _, e := range []promotion.Evidence{withheld, restored, gated(promotion.Counts{Runs: 500, BlindAlarm: true})} {
		if upper, why := terms.StepUpper(e, 2); upper != 1 || why == "" || terms.Decide(e) != readback.Hold {
			t.Errorf("%+v: %v, %q", e, upper, why)
		}
	}
}
