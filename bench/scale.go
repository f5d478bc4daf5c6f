package main

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/lineage/prov"
)

const (
	// scaleGoal is how much longer a question may take of ten times the data.
	scaleGoal = 1.5
	// noiseMillis is a difference too small to mark, whatever its ratio.
	noiseMillis = 1
	walkSteps   = 10
	// walkSamples caps --samples, as a walk is dozens of queries.
	walkSamples  = 60
	wholeSamples = 5
	// fewestFilled leaves the smaller store whole chains, and a page of runs in each cohort.
	fewestFilled = 20_000
)

// A question asks a filled store something, drawn afresh each time, and checks the answer.
type question struct {
	name string
	ask  func(context.Context, *stage) error
}

func scale(ctx context.Context, tenth, full *stage) error {
	for _, group := range []struct {
		samples   int
		questions []question
	}{
		{full.samples, []question{{"why", askWhy}, {"a family's decision", askDecision}}},
		{min(full.samples, walkSamples), []question{
			{"ten steps up from a run", walkUp},
			{"ten steps down from a run", walkDownFromRun},
			{"ten steps down from a datum", walkDownFromDatum},
			{"ten steps down from an old version", func(ctx context.Context, s *stage) error { return walkDownFromShared(ctx, s, "prompt=older") }},
			{"ten steps down from a source", func(ctx context.Context, s *stage) error { return walkDownFromShared(ctx, s, s.site.URL+"/v1/refunds") }},
			{"ten steps down from a model that spans name", func(ctx context.Context, s *stage) error { return walkDownFromShared(ctx, s, "model=model-1") }},
			{"counting what rests on a run", countFromRun},
		}},
		// Every run is in the answer, so this grows with the store.
		{min(full.samples, wholeSamples), []question{{"counting what rests on a source that every run read", countFromSource}}},
	} {
		for _, q := range group.questions {
			if err := full.profiled(q.name, func() error { return askBoth(ctx, tenth, full, q, group.samples) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// askBoth asks the two stores by turns, so that other load falls on both alike.
func askBoth(ctx context.Context, tenth, full *stage, q question, samples int) error {
	fmt.Fprintln(os.Stderr, q.name)
	var times [2]timing
	spent := full.server.cpuTime()
	for range samples {
		for n, s := range []*stage{tenth, full} {
			began := time.Now()
			if err := q.ask(ctx, s); err != nil {
				return fmt.Errorf("%s, on the %s store: %w", q.name, s.label(), err)
			}
			times[n].sorted = append(times[n].sorted, time.Since(began))
		}
	}
	fmt.Fprintf(os.Stderr, "  %.1f ms of the server's CPU\n", (full.server.cpuTime()-spent).Seconds()*1000/float64(samples))
	slices.Sort(times[0].sorted)
	slices.Sort(times[1].sorted)
	full.report(q.name, "%s", growth(times[0].percentile(50), times[1].percentile(50), scaleGoal))
	return nil
}

// growth compares two times in milliseconds.
func growth(small, large, goal float64) string {
	text := fmt.Sprintf("%.1f ms → %.1f ms\t× %.2f (goal %.3g)", small, large, large/small, goal)
	if large/small > goal && large-small > noiseMillis {
		text += "  OVER"
	}
	return text
}

// askWhy makes the two calls of `readback why`.
func askWhy(ctx context.Context, s *stage) error {
	i := s.random.IntN(s.filled)
	run, err := s.admin().Run(ctx, s.filledID(i), 0)
	if err != nil {
		return err
	}
	trace, err := client.Get[rpc.Trace](ctx, s.admin(), client.RunPath(run.ID, "/spans"))
	if err == nil && (run.Key != s.filledKey(i) || run.Verdict == nil || *run.Verdict != verdictOf(i) || len(trace.Spans) != spansPerRun) {
		return fmt.Errorf("run %s should be %s with %d spans, and has %d: %s", run.ID, verdictOf(i), spansPerRun, len(trace.Spans), run.Summary)
	}
	return err
}

// askDecision makes the call of `readback gate` and `readback families NAME`.
func askDecision(ctx context.Context, s *stage) error {
	c := s.cohorts[1+s.random.IntN(len(s.cohorts)-1)]
	family, err := client.Get[readback.Family](ctx, s.admin(), "/v1/families/"+c.family)
	if err != nil {
		return err
	}
	want := c.filled
	for verdict := range c.samples {
		addCounts(&want, countOf(verdict))
	}
	// Fewer runs fail than the budget allows. Whether that is PROMOTE depends on how many there are.
	if !slices.ContainsFunc(family.Registrations, func(got readback.Standing) bool {
		return got.Registration != nil && got.Registration.Number == c.registration && got.Counts == want &&
			(got.Decision == readback.Promote) == (len(got.Missing) == 0) && got.Decision != readback.Demote &&
			got.UpperObserved > float64(want.Failures)/float64(want.Runs) && got.UpperObserved < 1
	}) {
		return fmt.Errorf("registration %d of %s should not be DEMOTE, and have %+v; got %+v", c.registration, c.family, want, family.Registrations)
	}
	return nil
}

// someChain gives the indexes of a whole chain of filled runs, oldest first.
func (s *stage) someChain() []int {
	first := s.random.IntN(s.filled/(lanes*chainLength))*lanes*chainLength + s.random.IntN(lanes)
	chain := make([]int, chainLength)
	for n := range chain {
		chain[n] = first + n*lanes
	}
	return chain
}

// walk checks that each of the wanted nodes is reached, at that depth.
func (s *stage) walk(ctx context.Context, from string, direction prov.Direction, want map[prov.NodeID]int) (prov.Graph, error) {
	query := url.Values{"id": {from}, "direction": {string(direction)}, "depth": {strconv.Itoa(walkSteps)}}
	g, err := client.Get[prov.Graph](ctx, s.admin(), "/v1/lineage?"+query.Encode())
	if err != nil {
		return g, err
	}
	for id, depth := range want {
		if !slices.ContainsFunc(g.Nodes, func(n prov.Node) bool { return n.ID == id && n.Depth == depth }) {
			return g, fmt.Errorf("%s is not %d steps %s from %s", id, depth, direction, from)
		}
	}
	return g, nil
}

func walkUp(ctx context.Context, s *stage) error {
	chain := s.someChain()
	_, err := s.walk(ctx, string(s.filledID(chain[walkSteps])), prov.Up, map[prov.NodeID]int{
		prov.RunNode(s.filledID(chain[0])):           walkSteps,
		prov.KindDatum.Node(s.filledDatum(chain[1])): walkSteps,
	})
	return err
}

func walkDownFromRun(ctx context.Context, s *stage) error {
	chain := s.someChain()
	_, err := s.walk(ctx, string(s.filledID(chain[0])), prov.Down, map[prov.NodeID]int{prov.RunNode(s.filledID(chain[walkSteps])): walkSteps})
	return err
}

func walkDownFromDatum(ctx context.Context, s *stage) error {
	chain := s.someChain()
	_, err := s.walk(ctx, s.filledDatum(chain[0]), prov.Down, map[prov.NodeID]int{
		prov.RunNode(s.filledID(chain[walkSteps-1])):           walkSteps,
		prov.KindDatum.Node(s.filledDatum(chain[walkSteps-3])): walkSteps,
	})
	return err
}

// walkDownFromShared starts at something that a large share of all runs rest on, so the walk takes the newest and says that there are more.
func walkDownFromShared(ctx context.Context, s *stage, from string) error {
	g, err := s.walk(ctx, from, prov.Down, nil)
	receipts := len(slices.DeleteFunc(g.Nodes, func(n prov.Node) bool { return n.Kind != prov.KindReceipt }))
	if err == nil && (receipts < 100 || g.Next < uint64(s.filled)/3) {
		return fmt.Errorf("the walk down from %s has %d receipts, and goes on before run %d", from, receipts, g.Next)
	}
	return err
}

func (s *stage) countFrom(ctx context.Context, id string, atLeast int) error {
	impact, err := client.Get[rpc.Impact](ctx, s.admin(), "/v1/lineage/runs?id="+url.QueryEscape(id))
	if err == nil && impact.Total < atLeast && impact.Cut != prov.CutSize {
		return fmt.Errorf("%d runs rest on %s, and should be %d", impact.Total, id, atLeast)
	}
	return err
}

func countFromRun(ctx context.Context, s *stage) error {
	return s.countFrom(ctx, string(s.filledID(s.someChain()[0])), chainLength)
}

func countFromSource(ctx context.Context, s *stage) error {
	return s.countFrom(ctx, s.site.URL+"/v1/refunds", s.filled)
}
