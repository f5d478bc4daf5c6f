package promotion_test

import (
	"math/rand/v2"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/promotion"
)

// everPromoted looks after every run of a family that fails at this rate. A failure's
// receipt comes late runs after its opening, and a success's at once.
func everPromoted(random *rand.Rand, terms promotion.Terms, rate float64, late int) bool {
	const runs = 1500
	tally, failed := terms.NewTally(), make([]bool, runs+1)
	for range runs {
		at := tally.Open()
		if failed[at] = random.Float64() < rate; !failed[at] {
			tally.Finish(at, promotion.Clean)
		}
		if at > late && failed[at-late] {
			tally.Finish(at-late, promotion.Failed)
		}
		e := gated(tally.Counts())
		e.Negatives = 1_000_000 // leaves next to no slack in the verifier's share
		if terms.Decide(e) == readback.Promote {
			return true
		}
	}
	return false
}

func TestFalsePromotion(t *testing.T) {
	must.BeLong(t)
	// 150 clean runs would promote, so counting successes ahead of late failures would promote every family.
	terms := promotion.DefaultTerms(0.05)
	for _, late := range []int{0, 150} {
		promoted := func(families int, rate float64) (share float64) {
			random := rand.New(rand.NewPCG(1, uint64(late)))
			for range families {
				if everPromoted(random, terms, rate, late) {
					share += 1 / float64(families)
				}
			}
			return share
		}
		onBudget, good := promoted(400, terms.Budget), promoted(20, terms.Budget/5)
		t.Logf("failures %d runs late: %.2f%% promoted on the budget, %.0f%% at a fifth of it", late, 100*onBudget, 100*good)
		if onBudget > terms.Alpha || good < 0.9 {
			t.Fail()
		}
	}
}

func TestDemotionAfterALongCleanRecord(t *testing.T) {
	terms, random := promotion.DefaultTerms(0.01), rand.New(rand.NewPCG(2, 0))
	clean := terms.NewTally()
	for range 100_000 {
		clean.Finish(clean.Open(), promotion.Clean)
	}
	if got := terms.Decide(gated(clean.Counts())); got != readback.Promote {
		t.Fatalf("the clean record is %v", got)
	}
	const trials = 1000
	runs := 0
	for range trials {
		for tally := clean; terms.Decide(gated(tally.Counts())) != readback.Demote && runs < 100*trials; runs++ {
			class := promotion.Clean
			if random.Float64() < 0.2 {
				class = promotion.Failed
			}
			tally.Finish(tally.Open(), class)
		}
	}
	mean := float64(runs) / trials
	t.Logf("DEMOTE after %.1f runs on average", mean)
	if mean < 24 || mean > 28 {
		t.Fail()
	}
}

// The chance is exact: it follows every count of failures, run by run. Alarms are left out, which can only raise it.
func TestExactChanceOfAFalsePromotion(t *testing.T) {
	terms := promotion.DefaultTerms(0.01)
	waiting, promoted, allowed := make([]float64, 200), 0.0, -1
	waiting[0] = 1
	for runs := 1; runs <= 10_000; runs++ {
		for k := len(waiting) - 1; k >= 0; k-- {
			if waiting[k] *= 1 - terms.Budget; k > 0 {
				waiting[k] += waiting[k-1] * terms.Budget
			}
		}
		if terms.Decide(gated(promotion.Counts{Runs: runs, Failures: allowed + 1})) == readback.Promote {
			allowed++
			promoted, waiting[allowed] = promoted+waiting[allowed], 0
		}
	}
	if promoted < 0.02735 || promoted >= 0.02745 {
		t.Errorf("%.3f%% of the families that sit on the budget are promoted within 10,000 runs; want 2.74%%", 100*promoted)
	}
}
