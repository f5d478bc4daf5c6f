package terminal

import (
	"fmt"
	"io"
	"strconv"

	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/promotion"
	"github.com/readback/readback/promotion/whatif"
)

// Forecast is what a budget needs, at a pace of runs.
type Forecast struct {
	Terms      promotion.Terms `json:"terms"`
	RunsPerDay float64         `json:"runs_per_day"`
	// Cases begin with the best one, in which no run goes bad.
	Cases []ForecastCase `json:"cases"`
}

// ForecastCase is the plan for one number of bad runs.
type ForecastCase struct {
	promotion.Plan
	Days int `json:"days"`
}

// Plan writes a forecast.
func Plan(w io.Writer, f Forecast) {
	best := f.Cases[0]
	fmt.Fprintf(w, "A budget of %s needs at best %s and %s: %s at %v a day.\n\n", say.RateTo(f.Terms.Budget, 6),
		say.Count(best.Runs, "clean run"), say.Count(best.Negatives, "negative"), say.Count(best.Days, "day"), f.RunsPerDay)
	t := NewTable(w, "BAD RUNS", "RUNS", "DAYS")
	for _, c := range f.Cases {
		t.Row(c.Bad, c.Runs, c.Days)
	}
	t.End()
	notes := []string{"A bad run is REFUTED or UNKNOWN. No negative may be VERIFIED, or more runs are needed."}
	if best.Scheduled+best.Labels > 0 {
		notes = append(notes, fmt.Sprintf("The gates also ask for %s and %s.", say.Count(best.Scheduled, "scheduled run"), say.Count(best.Labels, "labelled choice")))
	}
	Notes(w, notes)
}

// WhatIf writes the bounds of a file of results.
func WhatIf(w io.Writer, r whatif.Result) {
	t := NewTable(w, "FAMILY", "RUNS", "FAILURES", "UNKNOWN", "REPEATS", "AT LEAST", "AT MOST", "AGAINST "+say.RateTo(r.Budget, 6))
	row := func(name string, b whatif.Bound) {
		against := "enough runs"
		if b.OverBudget {
			against = "over budget"
		} else if len(b.Missing) > 0 {
			against = "needs " + promotion.Words(b.Missing)
		}
		t.Row(name, b.Runs, b.Failures, b.Unknown, b.Repeats, say.Rate(b.Lower), say.Rate(b.Upper), against)
	}
	for _, b := range r.Families {
		row(b.Family, b)
	}
	row("Total", r.Total)
	t.End()
	notes := []string{"This is a what-if, and promotes nothing. It bounds the error rate if the file's outcomes are true."}
	if r.Skipped > 0 {
		notes = append(notes, "Tests that did not run are left out: "+strconv.Itoa(r.Skipped)+".")
	}
	Notes(w, notes)
}
