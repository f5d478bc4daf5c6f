package dashboards

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest/usage"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/lineage/prov"
)

const (
	waterfallRows  = 200
	waterfallDepth = 8
	// thinnestBar keeps an instant visible, in percent of the track.
	thinnestBar = 0.5
)

// A waterfall is a run's spans on one time axis, each under its parent.
type waterfall struct {
	Rows   []waterfallRow
	Length time.Duration
	// Omitted counts the spans that had no room.
	Omitted int
}

type waterfallRow struct {
	*prov.Span
	Depth  int
	Offset time.Duration
	// Left and Width are in percent of the track.
	Left, Width float64
	// Spend is what the span itself states. Nested spans may repeat it.
	Spend rpc.Spend
	// Alerts are what went wrong, and Notes anything else of interest.
	Alerts, Notes []string
}

// drawWaterfall keeps, of a trace that is too long, the spans that convict, then those that went wrong, then the earliest.
func drawWaterfall(run *readback.Run, spans []prov.Span) (w waterfall) {
	if len(spans) == 0 {
		return w
	}
	rows := prov.Tree(spans)
	start, end := spans[0].Start, spans[0].Start
	for i := range spans {
		start, end = slices.MinFunc([]time.Time{start, spans[i].Start}, time.Time.Compare),
			slices.MaxFunc([]time.Time{end, spans[i].Start, spans[i].End}, time.Time.Compare)
	}
	w.Length, w.Omitted = end.Sub(start), max(0, len(rows)-waterfallRows)

	convicting := map[string]bool{}
	for _, e := range run.Effects {
		convicting[e.SpanID] = convicting[e.SpanID] || e.Forbidden
	}
	var ranked [3][]int
	for i, row := range rows {
		rank := 2
		if convicting[row.SpanID] {
			rank = 0
		} else if row.Error || row.UndeclaredModel != "" {
			rank = 1
		}
		ranked[rank] = append(ranked[rank], i)
	}
	kept := slices.Concat(ranked[:]...)[:len(rows)-w.Omitted]
	slices.Sort(kept)

	share := func(d time.Duration) float64 { return 100 * float64(d) / float64(max(w.Length, 1)) }
	for _, i := range kept {
		row := waterfallRow{Span: rows[i].Span, Depth: min(rows[i].Depth, waterfallDepth)}
		row.Width = min(100, max(thinnestBar, share(row.End.Sub(row.Start))))
		row.Offset = row.Start.Sub(start)
		row.Left = min(share(row.Offset), 100-row.Width)
		row.Spend = usage.OfTrace([]prov.Span{*row.Span}).Usage.Spend
		row.annotate(run, convicting[row.SpanID])
		w.Rows = append(w.Rows, row)
	}
	return w
}

func (r *waterfallRow) annotate(run *readback.Run, convicts bool) {
	if convicts {
		r.Alerts = append(r.Alerts, "forbidden effect")
	}
	if r.Error {
		r.Alerts = append(r.Alerts, "error")
	}
	if r.UndeclaredModel != "" {
		r.Alerts = append(r.Alerts, "undeclared model")
	}
	if effects := r.Effects(); len(effects) > 0 {
		r.Notes = append(r.Notes, "effect "+say.Clip(strings.Join(effects, ", "), previewCell))
	}
	if tool := r.Attempted(); tool != "" {
		r.Notes = append(r.Notes, "attempted "+say.Clip(tool, previewCell))
	}
	if gap := r.Gap(); gap != "" {
		r.Alerts = append(r.Alerts, string(gap))
	}
	if r.Sender != run.Agent && r.Sender != readback.CapabilityName(run.ID) {
		r.Notes = append(r.Notes, "sent by "+r.Sender+", not the run's agent")
	}
}

func totalCalls(s rpc.Spend) string {
	if s.Withheld && s.Calls == 0 {
		return "withheld"
	}
	return strconv.Itoa(s.Calls)
}

func totalCost(s rpc.Spend) string {
	if s.Withheld {
		return cmp.Or(say.Cost(s), "withheld")
	}
	return cmp.Or(say.Cost(s), "not stated")
}
