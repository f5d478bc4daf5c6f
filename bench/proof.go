package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/receipts"
)

// proofGap is the mean time between receipts that arrive at random.
const proofGap = 50 * time.Millisecond

// An appender returns once an entry has its place in a log. Then prove returns once a proof of it has been checked against a signed checkpoint.
type appender func(ctx context.Context, i int) (prove func() error, err error)

func inclusionProofs(ctx context.Context, s *stage) error {
	// One after another, each entry just misses one of Tessera's checkpoints. At random, it waits half as long.
	for _, pace := range []struct {
		name    string
		gap     time.Duration
		senders int
	}{{"one after another", 0, 1}, {"arriving at random", proofGap, spanSenders}} {
		due := make([]time.Duration, s.samples)
		for i := 1; i < len(due); i++ {
			due[i] = due[i-1] + time.Duration(s.random.ExpFloat64()*float64(pace.gap))
		}
		bundles := make([][]byte, len(due))
		all, err := s.alternate(func() (timing, error) {
			claim, err := claimAppender(ctx, s, bundles)
			if err != nil {
				return timing{}, err
			}
			return timeProofs(ctx, "Readback's proofs, "+pace.name, due, pace.senders, claim)
		}, func() (timing, error) {
			add, stop, err := tesseraAppender(ctx, s, bundles)
			if err != nil {
				return timing{}, err
			}
			t, err := timeProofs(ctx, "Tessera's proofs, "+pace.name, due, pace.senders, add)
			return t, errors.Join(err, stop())
		})
		if err != nil {
			return err
		}
		ours, theirs := all[0], all[1]
		s.report("Tessera, index to proof, "+pace.name, "%s", theirs)
		s.report("receipt to proof, "+pace.name, "%s (%s)", ours, ours.percentiles(50).against(theirs.percentiles(50), "Tessera"))
	}
	return s.checkStored(ctx)
}

// timeProofs appends each entry when it is due, and times only its proof.
func timeProofs(ctx context.Context, what string, due []time.Duration, senders int, add appender) (timing, error) {
	took, began := make([]time.Duration, len(due)), time.Now()
	t, err := timeCalls(ctx, what, len(due), senders, func(ctx context.Context, i int) error {
		time.Sleep(due[i] - time.Since(began))
		prove, err := add(ctx, i)
		if err != nil {
			return err
		}
		placed := time.Now()
		err = prove()
		took[i] = time.Since(placed)
		return err
	})
	slices.Sort(took)
	t.sorted = took
	return t, err
}

// claimAppender leaves each receipt in bundles.
func claimAppender(ctx context.Context, s *stage, bundles [][]byte) (appender, error) {
	agent, jobs := s.agent(), s.jobs(len(bundles))
	key, err := agent.Bytes(ctx, http.MethodGet, "/v1/public-key", nil)
	if err != nil {
		return nil, err
	}
	keys, err := receipts.FollowKeys(key, receipts.Rotations{})
	return func(ctx context.Context, i int) (func() error, error) {
		run, err := agent.Claim(ctx, jobs[i].claim, patience)
		if err != nil {
			return nil, err
		}
		if err := jobs[i].check(outcome{run.Key, run.Verdict, run.Summary, make([]struct{}, len(run.Receipts))}); err != nil {
			return nil, err
		}
		return func() (err error) {
			bundles[i], err = proveReceipt(ctx, agent, keys, &run)
			return err
		}, nil
	}, err
}

func proveReceipt(ctx context.Context, agent client.API, keys *receipts.Keyring, run *readback.Run) (bundle []byte, err error) {
	if bundle, err = agent.Bytes(ctx, http.MethodGet, client.RunPath(run.ID, "/receipt"), nil); err != nil {
		return nil, err
	}
	signed, err := agent.Bytes(ctx, http.MethodGet, "/v1/log/checkpoint", nil)
	if err != nil {
		return nil, err
	}
	checkpoint, err := keys.OpenLatest(signed)
	if err != nil {
		return nil, err
	}
	proof, err := client.Get[receipts.Inclusion](ctx, agent, fmt.Sprintf("/v1/log/inclusion?leaf=%d&size=%d", run.Receipts[0].Leaf, checkpoint.Size))
	if err != nil {
		return nil, err
	}
	return bundle, proof.Check(checkpoint, bundle)
}
