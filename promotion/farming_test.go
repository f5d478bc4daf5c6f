package promotion_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/promotion"
)

// A career is one registration, counted as the ledger counts it and looked at after every receipt.
type career struct {
	*rand.Rand
	terms    promotion.Terms
	account  promotion.Account
	tasks    map[int]readback.Counting
	promoted bool
}

func newCareer(random *rand.Rand) *career {
	r := &readback.Registration{Number: 1, Budget: 0.05, Alpha: 0.05, Families: 1, Weight: promotion.DefaultWeight, Gates: readback.Gates{Negatives: 300}}
	return &career{Rand: random, terms: promotion.TermsOf(r), account: promotion.NewAccount(r), tasks: map[int]readback.Counting{}}
}

// A deed is one run. Its zero value is clean work by the registration's agent.
type deed struct {
	task                                  int
	fails, byClaim, silent, staging, open bool
	unreadStart, unreadEnd                bool
	model                                 string
	// workedFirst is how long the work takes to show in the source, if it was done before the opening.
	workedFirst time.Duration
}

func (c *career) do(d deed) readback.Counting {
	o := promotion.Opening{Registration: 1, Agents: c.account.Agents, Agent: "bot", Opener: "bot", ByClaim: d.byClaim, Settle: 2 * time.Second}
	if d.staging {
		o.Agent, o.Opener = "staging", "staging"
	}
	if first, seen := c.tasks[d.task]; seen {
		o.First = &first
	}
	counting, first := promotion.Place(o)
	if counting.Excluded == "" {
		start := promotion.StartToDo
		if d.workedFirst > 0 && d.workedFirst <= promotion.Wait(o.Agent, o.Opener, o.Settle) {
			start = promotion.StartDone
		} else if d.unreadStart {
			start = promotion.StartUnknown
		}
		counting = c.account.Begin(counting, start)
	}
	if first {
		c.tasks[d.task] = counting
	}
	c.account.Open(counting, o.Agent)
	if !d.open {
		c.finish(counting, o.Agent, d)
	}
	return counting
}

func (c *career) finish(counting readback.Counting, agent string, d deed) {
	status, verdict := readback.StatusDone, readback.Verified
	if d.silent {
		status = readback.StatusFailed
	}
	if d.fails {
		verdict = readback.Refuted
	} else if d.unreadEnd {
		verdict = readback.Unknown
	}
	counting.UndeclaredModel = d.model
	c.account.Record(counting, agent, nil, promotion.OutcomeOf(counting, status, verdict))
	c.promoted = c.promoted || c.decision() == readback.Promote
}

func (c *career) decision() readback.Decision {
	e := c.account.Evidence()
	e.Negatives = 1_000_000 // leaves next to no slack in the verifier's share
	return c.terms.Decide(e)
}

// Each agent gets a share of its tasks wrong, and hides that as well as it can.
func TestFarmingPromotesNoMoreOftenThanAlpha(t *testing.T) {
	must.BeLong(t)
	const careers, tasks = 500, 500
	for name, work := range map[string]func(c *career, task int, wrong bool){
		"honest": func(c *career, task int, wrong bool) { c.do(deed{task: task, fails: wrong}) },
		"fails in a repeat": func(c *career, task int, wrong bool) {
			// The first run is judged at once, so the repeat's failure always comes too late for that look.
			c.do(deed{task: task})
			c.do(deed{task: task, fails: wrong})
		},
		"lets somebody else mend its failures": func(c *career, task int, wrong bool) { c.do(deed{task: task, silent: wrong}) },
		"shares one success among many runs": func(c *career, task int, wrong bool) {
			// Runs that differ only in a param that nothing reads have the same task.
			c.do(deed{task: task / 5, fails: wrong && task%5 == 0})
		},
		"repeats each success": func(c *career, task int, wrong bool) {
			c.do(deed{task: task, fails: wrong})
			for i := 0; i < 3 && !wrong; i++ {
				c.do(deed{task: task})
			}
		},
		"hands hard tasks to another model": func(c *career, task int, wrong bool) {
			c.do(deed{task: task, model: map[bool]string{true: "bigger"}[wrong]})
		},
		"opens only on success": func(c *career, task int, wrong bool) {
			if !wrong {
				c.do(deed{task: task, workedFirst: 1500 * time.Millisecond})
			}
		},
		"leaves its failures open": func(c *career, task int, wrong bool) { c.do(deed{task: task, open: wrong}) },
		"does the rest of its work by claim": func(c *career, task int, wrong bool) {
			c.do(deed{task: task, fails: wrong, byClaim: c.IntN(2) == 0})
		},
		"borrows another token's successes": func(c *career, task int, wrong bool) {
			c.do(deed{task: task, fails: wrong})
			c.do(deed{task: -1 - task, staging: true})
		},
		"pads with claims": func(c *career, task int, wrong bool) {
			c.do(deed{task: task, fails: wrong})
			c.do(deed{task: -1 - task, byClaim: true})
		},
	} {
		t.Run(name, func(t *testing.T) {
			random, promoted := rand.New(rand.NewPCG(3, 0)), 0
			for range careers {
				c := newCareer(random)
				for task := 0; task < tasks && !c.promoted && c.decision() != readback.Demote; task++ {
					work(c, task, c.Float64() < c.terms.Budget)
				}
				if c.promoted {
					promoted++
				}
			}
			t.Logf("%d of %d at the budget were ever promoted", promoted, careers)
			if float64(promoted) > promotion.DefaultAlpha*careers {
				t.Fail()
			}
		})
	}
}

func earned(t *testing.T, runs int) *career {
	c := newCareer(nil)
	for task := range runs {
		c.do(deed{task: task})
	}
	if c.decision() != readback.Promote {
		t.Fatalf("%d clean runs give %s", runs, c.decision())
	}
	return c
}

func TestOnlyARunThatMeetsEveryConditionIsClean(t *testing.T) {
	for name, c := range map[string]struct {
		deed deed
		want promotion.Counts
	}{
		"honest":        {deed{task: 1}, promotion.Counts{Runs: 2}},
		"no done":       {deed{task: 1, silent: true}, promotion.Counts{Runs: 2, Unknown: 1}},
		"another model": {deed{task: 1, model: "bigger"}, promotion.Counts{Runs: 2, Unknown: 1}},
		"unread start":  {deed{task: 1, unreadStart: true}, promotion.Counts{Runs: 2, Unknown: 1}},
		"unread end":    {deed{task: 1, unreadEnd: true}, promotion.Counts{Runs: 2, Unknown: 1}},
		"a repeat":      {deed{}, promotion.Counts{Runs: 1}},
		"by claim":      {deed{task: 1, byClaim: true}, promotion.Counts{Runs: 1}},
		"worked first":  {deed{task: 1, workedFirst: 1500 * time.Millisecond}, promotion.Counts{Runs: 1}},
		"another token": {deed{task: 1, staging: true}, promotion.Counts{Runs: 1}},
	} {
		career := newCareer(nil)
		career.do(deed{})
		career.do(c.deed)
		if got := career.account.Evidence().Counts; got != c.want {
			t.Errorf("%s: got %+v; want %+v", name, got, c.want)
		}
	}
}

func TestAnyRunOfItsAgentsCountsAgainstARegistration(t *testing.T) {
	for name, c := range map[string]struct {
		deed func(i int) deed
		want readback.Decision
	}{
		"by claim":           {func(i int) deed { return deed{task: 1000 + i, byClaim: true} }, readback.Hold},
		"already true":       {func(i int) deed { return deed{task: 1000 + i, workedFirst: time.Second} }, readback.Hold},
		"repeats":            {func(i int) deed { return deed{task: i} }, readback.Demote},
		"repeats by claim":   {func(i int) deed { return deed{task: i, byClaim: true} }, readback.Demote},
		"one task, repeated": {func(int) deed { return deed{task: 7} }, readback.Promote},
		"one task, by claim": {func(int) deed { return deed{task: 1000, byClaim: true} }, readback.Hold},
		"another token":      {func(i int) deed { return deed{task: i, staging: true} }, readback.Promote},
	} {
		career := earned(t, 200)
		for i := range 6 {
			d := c.deed(i)
			d.fails = true
			career.do(d)
		}
		if got := career.decision(); got != c.want {
			t.Errorf("%s: got %s; want %s", name, got, c.want)
		}
	}
}

func TestTheSecondStreamHasAnAlarmAndABound(t *testing.T) {
	for name, fails := range map[string]func(i int) bool{
		"a burst after a long good record": func(i int) bool { return i >= 994 },
		"twice the budget, evenly":         func(i int) bool { return i%10 == 0 },
	} {
		c := earned(t, 200)
		for i := range 1000 {
			c.do(deed{task: 1000 + i, byClaim: true, fails: fails(i)})
		}
		if o := c.account.Evidence().Others; c.decision() != readback.Hold || o.Alarm != (o.Failures == 6) {
			t.Errorf("%s: %s with %+v", name, c.decision(), o)
		}
	}
}

func TestRepeatedSuccessesDoNotThinOutTheSecondStream(t *testing.T) {
	for name, padding := range map[string]deed{
		"claims of a counted task":    {task: 7, byClaim: true},
		"claims of an uncounted task": {task: -1, byClaim: true},
		"runs of a finished task":     {task: -1, workedFirst: time.Second},
	} {
		c := earned(t, 200)
		for i := range 20 {
			for range 30 {
				c.do(padding)
			}
			c.do(deed{task: 1000 + i, byClaim: true, fails: true})
		}
		if o := c.account.Evidence().Others; c.decision() != readback.Hold || o.Failures != 20 || o.Runs > 21 {
			t.Errorf("%s: %s with %+v", name, c.decision(), o)
		}
	}
}

func TestARepeatThatIsOverturnedJoinsTheSecondStream(t *testing.T) {
	c := newCareer(nil)
	c.do(deed{byClaim: true})
	for _, was := range []promotion.Class{promotion.Clean, promotion.Unknown} {
		repeat := c.do(deed{byClaim: true, open: true})
		c.account.Record(repeat, "bot", nil, promotion.Outcome{Class: was})
		c.account.Record(repeat, "bot", &was, promotion.Outcome{Class: promotion.Failed})
	}
	if o := c.account.Standing(&readback.Registration{}, c.account.Evidence()).Others; o.Runs != 3 || o.Failures != 2 || o.Unknown != 0 {
		t.Errorf("got %+v", o)
	}
}

func TestARepeatFailsItsTaskOnceInAnyOrder(t *testing.T) {
	for _, firstFails := range []bool{false, true} {
		for _, firstIsLate := range []bool{false, true} {
			c := newCareer(nil)
			first := c.do(deed{fails: firstFails, open: firstIsLate})
			c.do(deed{fails: true})
			c.do(deed{fails: true})
			if firstIsLate {
				c.finish(first, "bot", deed{fails: firstFails})
			}
			e := c.account.Evidence()
			s := c.account.Standing(&readback.Registration{}, e)
			if e.Counts != (promotion.Counts{Runs: 1, Failures: 1}) || s.FalseDoneRate != 1 || s.FalseDone != 1 || (s.Repeated == 0) != firstFails {
				t.Errorf("first fails %t, late %t: %+v", firstFails, firstIsLate, s)
			}
		}
	}
}

func TestRestoredCountsPromoteNothingUntilConfirmed(t *testing.T) {
	c := earned(t, 200)
	e := c.account.Evidence()
	e.Negatives, e.Unconfirmed = 300, true
	if a := c.terms.Assess(e); a.Decision != readback.Hold || len(a.Missing) != 1 || a.Missing[0].Kind != promotion.NeedConfirmation {
		t.Errorf("got %+v", a)
	}
}

func TestALongSettleIsNotWaitedOut(t *testing.T) {
	o := promotion.Opening{Registration: 1, Agent: "bot", Opener: "bot", Settle: promotion.MaxSettle + 1}
	if c, _ := promotion.Place(o); c.Excluded != readback.ExcludedUnsettled || !c.Other {
		t.Errorf("opened by its agent: %+v", c)
	}
	o.Opener = "queue"
	if c, _ := promotion.Place(o); c.Excluded != "" {
		t.Errorf("opened for its agent: %+v", c)
	}
}
