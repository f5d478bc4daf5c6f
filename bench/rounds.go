package main

import (
	"fmt"
	"slices"
)

// A series holds one figure from each round.
type series []float64

// A side is Readback or a peer, doing its work once.
type side func() (timing, error)

// alternate lets the sides take turns, so that a disturbance spoils a round and not a side. It gives each side's timings.
func (s settings) alternate(sides ...side) ([]timings, error) {
	all := make([]timings, len(sides))
	for range s.rounds {
		for i, work := range sides {
			t, err := work()
			if err != nil {
				return nil, err
			}
			all[i] = append(all[i], t)
		}
	}
	return all, nil
}

// timings are one side's rounds.
type timings []timing

func (ts timings) rates() series { return ts.each(timing.rate) }

func (ts timings) percentiles(p int) series {
	return ts.each(func(t timing) float64 { return t.percentile(p) })
}

func (ts timings) each(figure func(timing) float64) (figures series) {
	for _, t := range ts {
		figures = append(figures, figure(t))
	}
	return figures
}

func (ts timings) String() string {
	return fmt.Sprintf("median %.1f ms, p99 %.1f ms", ts.percentiles(50).median(), ts.percentiles(99).median())
}

func (f series) median() float64 {
	sorted := slices.Sorted(slices.Values(f))
	return (sorted[(len(f)-1)/2] + sorted[len(f)/2]) / 2
}

// against gives the median of the rounds' ratios, and their spread.
func (f series) against(peer series, name string) string {
	ratios := make(series, len(f))
	for i := range f {
		ratios[i] = f[i] / peer[i]
	}
	return fmt.Sprintf("%.2f × %s, from %.2f to %.2f", ratios.median(), name, slices.Min(ratios), slices.Max(ratios))
}
