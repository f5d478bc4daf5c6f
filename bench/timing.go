package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const progressEvery = 2 * time.Second

// timing is how long some calls took, together and each.
type timing struct {
	began, ended time.Time
	sorted       []time.Duration
}

// timeCalls makes n calls from some workers, and shows its progress. It stops at the first error.
func timeCalls(ctx context.Context, what string, n, workers int, call func(ctx context.Context, i int) error) (timing, error) {
	fmt.Fprintln(os.Stderr, what)
	t := timing{began: time.Now(), sorted: make([]time.Duration, n)}
	var next, shown atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range workers {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if tick := int64(time.Since(t.began) / progressEvery); tick > shown.Load() && shown.Swap(tick) < tick {
					fmt.Fprintf(os.Stderr, "  %d%%\n", 100*i/n)
				}
				began := time.Now()
				if err := call(ctx, i); err != nil {
					return fmt.Errorf("%s: %w", what, err)
				}
				t.sorted[i] = time.Since(began)
			}
			return nil
		})
	}
	err := group.Wait()
	t.ended = time.Now()
	slices.Sort(t.sorted)
	return t, err
}

func (t timing) rate() float64 { return float64(len(t.sorted)) / t.ended.Sub(t.began).Seconds() }

// percentile is by nearest rank, in milliseconds.
func (t timing) percentile(p int) float64 {
	return t.sorted[(len(t.sorted)*p+99)/100-1].Seconds() * 1000
}

func (t timing) String() string {
	return fmt.Sprintf("median %.1f ms, p99 %.1f ms", t.percentile(50), t.percentile(99))
}
