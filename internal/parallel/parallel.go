// Package parallel spreads work that only computes over the processors.
package parallel

import (
	"runtime"

	"golang.org/x/sync/errgroup"
)

// fewest is the least number of items that are worth a goroutine.
const fewest = 8

// Map gives the result for each item, in order, or else an error of one of them.
func Map[T, R any](items []T, work func(T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	workers := max(1, min(runtime.GOMAXPROCS(0), len(items)/fewest))
	share := func(first int) (err error) {
		for i := first; i < len(items) && err == nil; i += workers {
			results[i], err = work(items[i])
		}
		return err
	}
	var others errgroup.Group
	for first := 1; first < workers; first++ {
		others.Go(func() error { return share(first) })
	}
	own := share(0)
	if err := others.Wait(); err != nil {
		return nil, err
	}
	return results, own
}
