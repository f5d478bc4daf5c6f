package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"
)

const restarts = 3

func startup(ctx context.Context, s *stage) error {
	fmt.Fprintf(os.Stderr, "%s store: %d restarts\n", s.label(), restarts)
	var t timing
	for range restarts {
		if err := s.stop(); err != nil {
			return err
		}
		began := time.Now()
		if err := s.start(ctx); err != nil {
			return err
		}
		t.sorted = append(t.sorted, time.Since(began))
	}
	slices.Sort(t.sorted)
	s.report("start-up", "median %.0f ms, slowest %.0f ms", t.percentile(50), t.percentile(100))
	return nil
}
