package promotion_test

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/promotion"
)

type vectors struct {
	Cases []struct {
		N, K          int
		Alpha, Budget float64
		Upper         float64 `json:"anytime_upper,string"`
		Lower         float64 `json:"anytime_lower,string"`
		Decision      readback.Decision
	}
	Rule []struct {
		Alpha, Budget                                                         float64
		Families, Attempt, N, Failed, Unknown, Negatives, Scheduled, Labelled int
		FalseAccepts                                                          int     `json:"false_accepts"`
		FailureAlarm                                                          bool    `json:"failure_alarm"`
		BlindAlarm                                                            bool    `json:"blind_alarm"`
		FalseAccept                                                           float64 `json:"far_upper,string"`
		Upper                                                                 float64 `json:"error_upper,string"`
		Lower                                                                 float64 `json:"error_lower,string"`
		Decision                                                              readback.Decision
	} `json:"full_rule_cases"`
	Alarms []struct {
		Budget float64
		N      int
		Bad    []int `json:"bad_run_positions"`
		First  int   `json:"first_alarm"`
	} `json:"cusum_cases"`
}

func load(t *testing.T) (v vectors) {
	data, err := os.ReadFile("testdata/vectors.json")
	if err == nil {
		err = json.Unmarshal(data, &v)
	}
	if err != nil || len(v.Cases) == 0 || len(v.Rule) == 0 || len(v.Alarms) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	return v
}

func near(got, want float64) bool { return math.Abs(got-want) <= 1e-9*want }

func TestBoundVectors(t *testing.T) {
	for _, c := range load(t).Cases {
		upper, lower, decision := promotion.Upper(c.N, c.K, c.Alpha), promotion.Lower(c.N, c.K, c.Alpha), readback.Hold
		if lower > c.Budget {
			decision = readback.Demote
		} else if upper <= c.Budget {
			decision = readback.Promote
		}
		if !near(upper, c.Upper) || !near(lower, c.Lower) || decision != c.Decision {
			t.Errorf("%+v: got %v, %v, %v", c, upper, lower, decision)
		}
	}
}

func TestRuleVectors(t *testing.T) {
	for _, c := range load(t).Rule {
		terms := fullyGated(c.Budget)
		terms.Alpha, terms.Families, terms.Attempt, terms.Weight = c.Alpha, c.Families, c.Attempt, 0
		a := terms.Assess(promotion.Evidence{
			Counts:    promotion.Counts{Runs: c.N, Failures: c.Failed, Unknown: c.Unknown, FailureAlarm: c.FailureAlarm, BlindAlarm: c.BlindAlarm},
			Negatives: c.Negatives, FalseAccepts: c.FalseAccepts, Scheduled: c.Scheduled, Labels: c.Labelled,
		})
		if !near(a.Upper, c.Upper) || !near(a.Lower, c.Lower) || !near(a.FalseAcceptUpper, c.FalseAccept) || a.Decision != c.Decision {
			t.Errorf("%+v: got %+v", c, a)
		}
	}
}

func TestWeightedBoundVectors(t *testing.T) {
	for _, c := range []struct {
		n, k     int
		a, upper float64
	}{
		{100, 0, 0.04, 0.0373495460215}, {392, 0, 0.0392, 0.00972365615183}, {300, 0, 0.0008, 0.0258962905617},
		{806, 1, 0.0392, 0.00973421664954}, {30, 10, 0.04, 0.613384420956},
	} {
		terms := promotion.DefaultTerms(0.01)
		terms.Alpha = c.a / 0.8 // of which a lone pair spends all that the first attempt has
		if got := terms.PairUpper(1, c.n, c.k); !near(got, c.upper) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	a := promotion.DefaultTerms(0.01).Assess(gated(promotion.Counts{Runs: 392}))
	if !near(a.UpperObserved, 0.00972365615183) || !near(a.FalseAcceptUpper, 0.0258962905617) || a.Decision != readback.Promote {
		t.Errorf("got %+v", a)
	}
}

func TestAlarmVectors(t *testing.T) {
	for _, c := range load(t).Alarms {
		for _, bad := range []promotion.Class{promotion.Failed, promotion.Unknown} {
			tally := promotion.DefaultTerms(c.Budget).NewTally()
			for at := 1; at <= c.N; at++ {
				class := promotion.Clean
				if slices.Contains(c.Bad, at) {
					class = bad
				}
				tally.Finish(tally.Open(), class)
				fired := c.First > 0 && at >= c.First
				if got := tally.Counts(); got.BlindAlarm != fired || got.FailureAlarm != (fired && bad == promotion.Failed) {
					t.Fatalf("%+v: got %+v", c, got)
				}
			}
		}
	}
}

func BenchmarkAssess(b *testing.B) {
	terms, e := promotion.DefaultTerms(0.01), gated(promotion.Counts{Runs: 10_000_000, Failures: 99_000})
	for b.Loop() {
		terms.Assess(e)
	}
}
