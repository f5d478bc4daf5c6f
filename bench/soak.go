package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/wire"
)

// The work of each second. Together it leaves two cores some room, so that what is measured is no backlog.
const (
	soakClaims  = 1000
	soakBatches = 100
	soakReads   = 12
	soakSenders = 64
	soakPeriods = 10
)

// A soaker keeps a server under claims, spans and reads.
type soaker struct {
	*stage
	claimers  []sender
	exporters []spanSender
	spans     uint64
	// keys and traces have one of each round, for reads of old data.
	keys, traces []string
}

type memorySample struct{ server, all int }

func soak(ctx context.Context, s *stage) error {
	k := &soaker{stage: s}
	for _, over := range transports {
		send, disconnect, err := over.connect(s)
		if err != nil {
			return err
		}
		defer disconnect()
		k.claimers = append(k.claimers, send)
	}
	for _, over := range []spanTransport{spansOverHTTP, spansOverGRPC, spansOverNATS} {
		send, disconnect, err := over.connect(s.server.access, s.agentToken)
		if err != nil {
			return err
		}
		defer disconnect()
		k.exporters = append(k.exporters, send)
	}
	began, rounds := time.Now(), time.NewTicker(time.Second)
	defer rounds.Stop()
	var medians []int
	for period := 1; period <= soakPeriods; period++ {
		end := s.soak * time.Duration(period) / soakPeriods
		samples, err := sampleMemory(s.server.pid(), func() error {
			for ; time.Since(began) < end; <-rounds.C {
				if err := k.round(ctx); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		median := samples[len(samples)/2]
		medians = append(medians, median.all)
		result := fmt.Sprintf("median %d MiB, of which the engine %d; at most %d MiB", median.all>>10, (median.all-median.server)>>10, samples[len(samples)-1].all>>10)
		fmt.Fprintf(os.Stderr, "memory up to %s: %s\n", end, result)
		s.report(fmt.Sprint("memory up to ", end), "%s", result)
	}
	if medians[0] == 0 {
		return errors.New("measuring memory needs Linux")
	}
	seconds := time.Since(began).Seconds()
	s.report("the load", "%.0f claims, %.0f spans and %.0f reads a second", float64(s.expected.Runs)/seconds, float64(k.spans)/seconds, float64(len(k.keys)*soakReads)/seconds)
	s.report("memory in the last tenth", "%.2f × that in the fifth", float64(medians[soakPeriods-1])/float64(medians[soakPeriods/2-1]))
	stats, err := client.Get[rpc.Stats](ctx, s.admin(), "/v1/stats")
	if err == nil && stats.Spans != k.spans {
		return fmt.Errorf("%d spans are stored, and %d were acknowledged", stats.Spans, k.spans)
	}
	return errors.Join(err, s.checkStored(ctx))
}

// sampleMemory samples at its own pace while work runs, and gives the samples from least to most.
func sampleMemory(server pid, work func() error) (samples []memorySample, _ error) {
	const every = 330 * time.Millisecond // out of step with the rounds
	done := make(chan struct{})
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for {
			samples = append(samples, memorySample{server.kiB(), server.sum(pid.kiB)})
			select {
			case <-done:
				return
			case <-time.After(every):
			}
		}
	})
	err := work()
	close(done)
	sampler.Wait()
	slices.SortFunc(samples, func(a, b memorySample) int { return a.all - b.all })
	return samples, err
}

// round does a second's claims and spans over every transport, and reads what earlier rounds stored.
func (k *soaker) round(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	jobs := k.jobs(soakClaims)
	var load spanLoad
	for range soakBatches {
		if err := load.addBatch(k.random, nil); err != nil {
			return err
		}
	}
	var kinds errgroup.Group
	each := func(n, atOnce int, call func(i int) error) {
		kinds.Go(func() error {
			var calls errgroup.Group
			calls.SetLimit(atOnce)
			for i := range n {
				calls.Go(func() error { return call(i) })
			}
			return calls.Wait()
		})
	}
	each(len(jobs), soakSenders, func(i int) error {
		claim, err := wire.Marshal(jobs[i].claim)
		if err != nil {
			return err
		}
		o, err := k.claimers[i%len(k.claimers)](ctx, jobs[i].claim.Key, claim)
		if err != nil {
			return err
		}
		return jobs[i].check(o)
	})
	each(len(load.batches), spanSenders, func(i int) error { return k.exporters[i%len(k.exporters)].whole(ctx, load.batches[i]) })
	if len(k.keys) > 0 {
		each(soakReads, 1, func(i int) error { return k.read(ctx, i) })
	}
	err := kinds.Wait()
	k.spans, k.keys, k.traces = k.spans+load.tally.spans, append(k.keys, jobs[0].claim.Key), append(k.traces, load.traces[0])
	return err
}

func (k *soaker) read(ctx context.Context, i int) error {
	round := k.random.IntN(len(k.keys))
	if i%2 == 0 {
		trace, err := client.Get[rpc.Trace](ctx, k.agent(), "/v1/traces/"+k.traces[round])
		if err == nil && len(trace.Spans) != spansPerTrace {
			return fmt.Errorf("trace %s has %d spans of %d", k.traces[round], len(trace.Spans), spansPerTrace)
		}
		return err
	}
	run := record.IDOf(contractName, k.keys[round])
	paths := []string{client.RunPath(run, ""), client.RunPath(run, "/receipt"), client.RunPath(run, "/spans"), "/v1/runs", "/v1/families/payments.refund", "/v1/log/checkpoint"}
	_, err := k.admin().Bytes(ctx, http.MethodGet, paths[i/2%len(paths)], nil)
	return err
}
