package promotion

import "math"

// Plan is the evidence that promotes under some terms.
type Plan struct {
	// Runs include the Bad ones.
	Runs      int `json:"runs"`
	Bad       int `json:"bad"`
	Negatives int `json:"negatives"`
	Scheduled int `json:"scheduled"`
	Labels    int `json:"labels"`
}

// Plan says what valid terms need if so many runs go bad, no alarm fires and no negative is accepted.
func (t Terms) Plan(bad int) Plan {
	p := Plan{Runs: bad, Bad: bad, Scheduled: t.Gates.Scheduled, Labels: t.Gates.Labels}
	for _, m := range t.missing(Evidence{Counts: Counts{Runs: bad, Unknown: bad}}) {
		if m.Kind == NeedRuns {
			p.Runs += m.Amount
		}
		if m.Kind == NeedNegatives {
			p.Negatives = m.Amount
		}
	}
	p.Runs = max(p.Runs, p.Scheduled)
	return p
}

// Days is how many whole days the runs take at a positive pace.
func (p Plan) Days(runsPerDay float64) int { return int(math.Ceil(float64(p.Runs) / runsPerDay)) }
