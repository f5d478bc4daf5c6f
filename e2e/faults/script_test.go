//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/readback/readback/internal/testkit/must"
)

// A kind is one way to break a site. Its strike returns once the cause is gone; recovering is left to Readback.
type kind struct {
	name string
	// The fault lasts from least to most seconds. A killed process stays down that long.
	least, most float64
	// aim picks the victim. The strike follows a burst of load, and so meets work in every stage.
	aim                func(context.Context, *site) (strike, error)
	needsMount, splits bool
}

type strike func(ctx context.Context, lasts time.Duration) error

func at(pick func(*site) strike) func(context.Context, *site) (strike, error) {
	return func(_ context.Context, s *site) (strike, error) { return pick(s), nil }
}

func atLeader(pick func(node) strike) func(context.Context, *site) (strike, error) {
	return func(ctx context.Context, s *site) (strike, error) {
		n, err := s.leader(ctx, s.nodes...)
		return pick(n), err
	}
}

// The pauses outlast the lease, and the time after which a silent verifier is given up.
var (
	killWriter = &kind{name: "kill -9 of the writer", most: 4, aim: func(ctx context.Context, s *site) (strike, error) {
		return s.writer(ctx).kill, nil
	}}
	pauseWriter = &kind{name: "writer paused", least: 4.5, most: 8, aim: func(ctx context.Context, s *site) (strike, error) {
		return s.writer(ctx).pause, nil
	}}
	killStandby = &kind{name: "kill -9 of the other server", most: 3, aim: func(ctx context.Context, s *site) (strike, error) {
		return s.otherServer(s.writer(ctx)).kill, nil
	}}
	killWorker  = &kind{name: "kill -9 of the worker", most: 3, aim: at(func(s *site) strike { return s.worker.kill })}
	pauseWorker = &kind{name: "worker paused", least: 4.5, most: 8, aim: at(func(s *site) strike { return s.worker.pause })}
	killLeader  = &kind{name: "kill -9 of the NATS leader", most: 4, aim: atLeader(func(n node) strike { return n.kill })}
	pauseLeader = &kind{name: "NATS leader paused", least: 4.5, most: 8, aim: atLeader(func(n node) strike { return n.pause })}
	fillLeader  = &kind{name: "NATS leader's disk full", least: 2, most: 5, needsMount: true, aim: atLeader(func(n node) strike { return n.fillDisk })}
	killEngine  = &kind{name: "kill -9 of ClickHouse", aim: at(func(s *site) strike { return s.killEngine })}
	pauseEngine = &kind{name: "ClickHouse paused", least: 3, most: 8, aim: at(func(s *site) strike { return s.pauseEngine })}
	engineAway  = &kind{name: "ClickHouse refusing connections", least: 3, most: 8, aim: at(func(s *site) strike { return s.takeEngineAway })}
	fillEngine  = &kind{name: "ClickHouse's disk full", least: 2, most: 6, needsMount: true, aim: at(func(s *site) strike { return s.disk.fill })}
	fillData    = &kind{name: "data folder's disk full", least: 2, most: 6, needsMount: true, aim: fillEngine.aim}
	killAll     = &kind{name: "kill -9 of everything at once", most: 1, aim: at(func(s *site) strike { return s.killAll })}
	hangSource  = &kind{name: "source hung", least: 1, most: 9, aim: at(func(s *site) strike {
		return func(ctx context.Context, lasts time.Duration) error {
			s.source.hang(ctx, lasts, s.load.burst)
			return nil
		}
	})}
)

func (s *site) killAll(ctx context.Context, down time.Duration) error {
	if err := s.killEngine(ctx, 0); err != nil {
		return err
	}
	return together(s.members, func(m *member) error { return m.kill(ctx, down) })
}

type fault struct {
	*kind
	// after counts from the start of the episode, and lead from the burst of load.
	after, lead, lasts time.Duration
}

// An episode is faults that overlap. The site must recover from one before the next begins.
type episode []fault

func once(k *kind, after, lasts float64) fault {
	return fault{k, seconds(after), 20 * time.Millisecond, seconds(lasts)}
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

// A script says what can happen to a layout.
type script struct {
	// brief is the short run. A long one draws from its kinds and from the rest.
	brief []episode
	rest  []*kind
	// outage keeps ClickHouse away for over a minute, in the middle of which the writer dies.
	outage episode
}

// Every plan ends with this, so that the checks see what was stored and not what was remembered.
var finale = episode{once(killAll, 0, 0)}

var (
	clusterScript = script{
		brief: []episode{
			{once(cutWriter, 0, 0), once(killWorker, 0, 0), once(killEngine, 0.5, 0), once(hangSource, 0, 6.5), once(fillEngine, 3, 2)},
			{once(engineAway, 0, 3), once(killWriter, 0.5, 2), once(pauseWorker, 0, 4.5), once(killLeader, 1, 0)},
			{once(fillLeader, 0, 2), once(pauseEngine, 0, 3), once(killStandby, 0, 0), once(pauseLeader, 2, 4.5)},
		},
		rest:   []*kind{pauseWriter, muteWriter, deafWriter, cutStandby, cutWorker, writerInMinority, cutLeader, deafLeader, noMajority},
		outage: episode{once(engineAway, 0, 65), once(killWriter, 30, 1)},
	}
	embeddedScript = script{
		brief: []episode{
			{once(fillData, 0, 3)},
			{once(hangSource, 0, 7), once(killEngine, 0, 0)},
			{once(pauseWriter, 0, 6.5)},
			{once(pauseEngine, 0, 3), once(killWriter, 2, 0)},
		},
		outage: episode{once(pauseEngine, 0, 65), once(pauseWriter, 30, 7)},
	}
)

func (f fault) leftOut() bool {
	return f.needsMount && !canMount || f.splits && errNoSplits != nil
}

func (sc script) short() (plan []episode) {
	for _, e := range sc.brief {
		plan = append(plan, slices.DeleteFunc(slices.Clone(e), fault.leftOut))
	}
	return append(plan, finale)
}

// draw deals so many faults from shuffled decks of the kinds, one to three at a time.
func (sc script) draw(random *rand.Rand, count int) []episode {
	var plan []episode
	var deck []fault
	for left := count - len(sc.outage) - len(finale); left > 0; {
		var e episode
		for range min(left, 1+random.IntN(3)) {
			if len(deck) == 0 {
				deck = slices.Concat(sc.brief...)
				for _, k := range sc.rest {
					deck = append(deck, fault{kind: k})
				}
				deck = slices.DeleteFunc(deck, fault.leftOut)
				random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
			}
			f := once(deck[0].kind, float64(len(e))*1.5*random.Float64(), deck[0].least+(deck[0].most-deck[0].least)*random.Float64())
			f.lead = seconds(0.06 * random.Float64())
			e, deck, left = append(e, f), deck[1:], left-1
		}
		plan = append(plan, e)
	}
	return append(slices.Insert(plan, random.IntN(len(plan)+1), sc.outage), finale)
}

// suffer plays a plan, and ends the test if the site does not recover by itself.
func (s *site) suffer(plan []episode) *tally {
	if !canMount {
		s.t.Log("no disk is filled: this system lets a process mount nothing, even in a user namespace of its own")
	}
	if errNoSplits != nil && s.nodes != nil {
		s.t.Log("no network is split:", errNoSplits)
	}
	ctx, counts := s.t.Context(), new(tally)
	must.OK(s.t, s.load.probe())
	for _, e := range plan {
		must.OK(s.t, together(e, func(f fault) error {
			sleep(ctx, f.after)
			strike, err := f.aim(ctx, s)
			if err == nil {
				s.load.burst()
				sleep(ctx, f.lead)
				s.note("begins: " + f.name)
				began := time.Now()
				err = strike(ctx, f.lasts)
				counts.struck(f.kind, time.Since(began))
				s.note("ends: " + f.name)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", f.name, err)
			}
			return nil
		}))
		began := time.Now()
		if err := errors.Join(together(s.members, (*member).alive), s.load.probe()); err != nil {
			s.t.Fatalf("the site did not recover: %v", err)
		}
		s.note("recovered")
		counts.survived(e, time.Since(began))
	}
	must.OK(s.t, together(s.members, (*member).alive))
	return counts
}
