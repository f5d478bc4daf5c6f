package promotion_test

import (
	"maps"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/promotion"
)

// scan reads the rule off the whole history, one run at a time.
func scan(classes map[int]promotion.Class, budget float64) (c promotion.Counts) {
	var failure, blind float64
	for {
		class, finished := classes[c.Runs+1]
		if !finished {
			return c
		}
		c.Runs++
		switch class {
		case promotion.Failed:
			c.Failures, failure, blind = c.Failures+1, failure+math.Log(5), blind+math.Log(5)
		case promotion.Unknown:
			c.Unknown, blind = c.Unknown+1, blind+math.Log(5)
		case promotion.Clean:
		}
		failure, blind = max(0, failure-math.Log(1+4*budget)), max(0, blind-math.Log(1+4*budget))
		c.FailureAlarm, c.BlindAlarm = c.FailureAlarm || failure >= math.Log(1000), c.BlindAlarm || blind >= math.Log(1000)
	}
}

func TestTallyMatchesAScan(t *testing.T) {
	order := []promotion.Class{promotion.Clean, promotion.Unknown, promotion.Failed}
	rapid.Check(t, func(t *rapid.T) {
		tally, classes := promotion.DefaultTerms(0.1).NewTally(), map[int]promotion.Class{}
		for range 100 {
			snapshot := tally
			stored, _ := wire.Marshal(snapshot)
			at, class := rapid.IntRange(1, tally.Opened+1).Draw(t, "run"), rapid.SampledFrom(order).Draw(t, "class")
			if was, finished := classes[at]; finished {
				tally.Finish(at, class) // a repeat changes nothing
				classes[at] = order[max(slices.Index(order, was), slices.Index(order, class))]
				if now := tally.Worsen(at, was, class); now != classes[at] {
					t.Fatalf("%v then %v counts as %v", was, class, now)
				}
			} else if at > tally.Opened {
				tally.Open()
				tally.Open()
			} else {
				tally.Finish(at, class)
				classes[at] = class
			}
			got, want := tally.Counts(), scan(classes, 0.1)
			want.Open, want.Ahead = tally.Opened-len(classes), promotion.Ahead{Runs: len(classes) - want.Runs, Alarm: got.Ahead.Alarm}
			atBest := maps.Clone(classes)
			for at := 1; at <= tally.Opened; at++ {
				if _, finished := atBest[at]; !finished {
					atBest[at] = promotion.Clean
				}
			}
			want.FailureAlarm = scan(atBest, 0.1).FailureAlarm
			for at, class := range classes {
				if at > want.Runs && class != promotion.Clean {
					want.Ahead.Bad++
				}
			}
			var loaded promotion.Tally
			if err := wire.Unmarshal(stored, &loaded); err != nil || got != want || loaded.Counts() != snapshot.Counts() {
				t.Fatalf("got %+v; want %+v; snapshot %+v, stored as %s: %v", got, want, snapshot, stored, err)
			}
		}
	})
}

func TestTallyStaysSmall(t *testing.T) {
	tally, classes := promotion.DefaultTerms(0.1).NewTally(), map[int]promotion.Class{}
	for at := 1; at <= 30_010; at++ {
		classes[at] = promotion.Clean
		if at%10 == 0 || at > 30_000 {
			classes[at] = promotion.Failed
		}
		tally.Finish(tally.Open(), classes[at])
		if at == 30_000 {
			classes[1] = tally.Worsen(1, promotion.Clean, promotion.Failed)
		}
		if at >= 30_000 && tally.Counts() != scan(classes, 0.1) {
			t.Fatalf("got %+v; want %+v", tally.Counts(), scan(classes, 0.1))
		}
	}
	if stored, _ := wire.Marshal(tally); len(stored) > 8<<10 || !tally.Counts().FailureAlarm {
		t.Errorf("%d bytes, %+v", len(stored), tally.Counts())
	}
}

func TestAnOpenRunHidesNothing(t *testing.T) {
	terms := promotion.DefaultTerms(0.01)
	for _, c := range []struct {
		before, clean, failed int
		want                  readback.Decision
	}{
		{391, 1000, 0, readback.Hold}, {392, 10, 0, readback.Promote}, {392, 0, 1, readback.Hold},
		{20_000, 0, 4, readback.Promote}, {20_000, 0, 5, readback.Demote},
	} {
		tally := terms.NewTally()
		finish := func(n int, class promotion.Class) {
			for range n {
				tally.Finish(tally.Open(), class)
			}
		}
		finish(c.before, promotion.Clean)
		tally.Open()
		finish(c.clean, promotion.Clean)
		finish(c.failed, promotion.Failed)
		if got := terms.Assess(gated(tally.Counts())); got.Decision != c.want || got.Decision == readback.Hold && got.Upper <= terms.Budget {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestUnweightedTermsWaitForAnOpenRun(t *testing.T) {
	terms := promotion.DefaultTerms(0.01)
	terms.Weight = 0
	tally := terms.NewTally()
	tally.Open()
	for range 30 {
		tally.Finish(tally.Open(), promotion.Failed)
	}
	if c := tally.Counts(); c != (promotion.Counts{Open: 1, Ahead: promotion.Ahead{Runs: 30, Bad: 30, Alarm: true}}) {
		t.Errorf("decisions that are in logs state other counts than %+v", c)
	}
}

func TestConvictedRunsWithholdPromotionAtOnce(t *testing.T) {
	terms := promotion.DefaultTerms(0.01)
	tally := terms.NewTally()
	for range 555 {
		tally.Finish(tally.Open(), promotion.Clean)
	}
	open := tally.Open()
	if got := terms.Decide(gated(tally.Counts())); got != readback.Promote {
		t.Fatal("with one run open:", got)
	}
	fromReceipts := tally.Counts()
	tally.Convict(open)
	tally.Convict(open)
	if c := tally.Counts(); fromReceipts.WithConvicted(c.Ahead) != c {
		t.Errorf("an audit of the receipts would not arrive at %+v", c)
	}
	if c := tally.Counts(); terms.Decide(gated(c)) != readback.Hold || c.Ahead != (promotion.Ahead{Bad: 1, Convicted: 1}) {
		t.Errorf("once it is convicted: %+v", c)
	}
	tally.Finish(open, promotion.Failed)
	if c := tally.Counts(); c != (promotion.Counts{Runs: 556, Failures: 1}) {
		t.Errorf("once it has finished: %+v", c)
	}
}

func TestConditionsBesideTheBound(t *testing.T) {
	for want, e := range map[string]promotion.Evidence{
		"": {Negatives: 930, FalseAccepts: 31, Leaks: []promotion.Replayed{{Kind: "before", Cases: 310, Accepted: 30}}},
		`a stronger contract: add a check that catches "fault: twice", which got through 310 of 310 replays`: {
			Negatives: 930, FalseAccepts: 310, Leaks: []promotion.Replayed{{Kind: "fault: twice", Cases: 310, Accepted: 310}},
		},
		"1 more negative": {Negatives: 300, FalseAccepts: 1, Overturned: 1},
	} {
		e.Runs, e.Scheduled, e.Labels = 100_000, 28, 500
		a := promotion.DefaultTerms(0.01).Assess(e)
		if got := promotion.Words(a.Missing); got != want || (a.Decision == readback.Promote) != (want == "") {
			t.Errorf("%s, missing %q; want %q", a.Decision, got, want)
		}
	}
}
