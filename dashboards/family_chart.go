package dashboards

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api"
	"github.com/readback/readback/promotion"
)

const (
	// markCells is how many marks of one kind fit side by side. Runs that share a cell share a mark.
	markCells = 60
	// slipsListed is how many of the newest bad runs are listed.
	slipsListed = 50
)

// A boundChart plots a course on a logarithmic scale, on which both 100% and a small budget can be read.
type boundChart struct {
	api.Course
	budget, floor float64
	from, to      int
}

func chartOf(s readback.Standing, course api.Course) *boundChart {
	return &boundChart{
		Course: course, budget: s.Registration.Budget, from: course.Points[0].Runs, to: s.Runs,
		floor: math.Pow(10, math.Floor(math.Log10(min(s.Registration.Budget/2, s.UpperObserved)))),
	}
}

func (c *boundChart) x(runs int) float64 { return float64(runs-c.from) / float64(max(1, c.to-c.from)) }

func (c *boundChart) y(rate float64) float64 { return math.Log(max(rate, c.floor)) / math.Log(c.floor) }

func upperOf(p promotion.Point) float64    { return p.Upper }
func observedOf(p promotion.Point) float64 { return p.UpperObserved }
func lowerOf(p promotion.Point) float64    { return p.Lower }

// line gives points in a box of 1000 by 1000.
func (c *boundChart) line(rate func(promotion.Point) float64) []string {
	points := make([]string, len(c.Points))
	for i, p := range c.Points {
		points[i] = fmt.Sprintf("%.1f,%.1f", 1000*c.x(p.Runs), 1000*c.y(rate(p)))
	}
	return points
}

func (c *boundChart) band() string {
	back := c.line(lowerOf)
	slices.Reverse(back)
	return strings.Join(append(c.line(upperOf), back...), " ")
}

func (c *boundChart) rateTicks() (ticks []float64) {
	for rate := 1.0; rate > c.floor/2; rate /= 10 {
		ticks = append(ticks, rate)
	}
	return ticks
}

// runTicks are at most five round numbers.
func (c *boundChart) runTicks() (ticks []int) {
	step := 1
	for i := 0; (c.to-c.from)/step > 4; i++ {
		step = step * []int{4, 5, 4}[i%3] / 2
	}
	for at := (c.from + step - 1) / step * step; at <= c.to; at += step {
		ticks = append(ticks, at)
	}
	return ticks
}

// rows are about ten of the points, with the first and the last.
func (c *boundChart) rows() (rows []promotion.Point) {
	last := len(c.Points) - 1
	for i := range 11 {
		rows = append(rows, c.Points[last*i/10])
	}
	return slices.Compact(rows)
}

func (c *boundChart) summary() string {
	first, last := c.Points[0], c.Points[len(c.Points)-1]
	return fmt.Sprintf("The upper bound went from %s after %s to %s after %s, against a budget of %s. The lower bound is now %s.",
		rateText(first.Upper), amountOf(first.Runs, "run", "runs"), rateText(last.Upper), amountText(last.Runs), rateText(c.budget), rateText(last.Lower))
}

type momentKind string

const (
	momentRefuted  momentKind = "refuted"
	momentUnknown  momentKind = "unknown"
	momentAlarm    momentKind = "alarm"
	momentDecision momentKind = "decision"
)

// A moment is something that happened after so many runs.
type moment struct {
	kind momentKind
	runs int
	text string
	at   time.Time
	// anchor is its row in the list, and run the run that it is about, if any.
	anchor   string
	run      readback.RunID
	decision readback.Decision
}

func (m moment) href() string {
	if m.run != "" {
		return "/runs/" + string(m.run)
	}
	return "#" + m.anchor
}

func (m moment) label() string { return "Run " + amountText(m.runs) + ": " + m.text }

func (c *boundChart) slip(i int) moment {
	s := c.Slips[i]
	m := moment{kind: momentUnknown, runs: c.Places[i], text: "Counted as UNKNOWN", at: s.OpenedAt, run: s.Run, anchor: "history"}
	if s.Missed > 0 {
		m.text = amountOf(s.Missed, "slot", "slots") + " missed, counted as UNKNOWN"
	} else if s.CountsAs == readback.Refuted {
		m.kind, m.text = momentRefuted, "Counted as REFUTED"
	}
	return m
}

// turns are the alarms and the changes of decision.
func (c *boundChart) turns() (turns []moment) {
	for _, alarm := range []struct {
		runs int
		text string
	}{
		{c.BlindAlarm, "Blind alarm: too many runs close together were not verified (refuted runs count here, as unknown ones do)"},
		{c.FailureAlarm, "Failure alarm: too many runs close together were refuted"},
	} {
		if i, _ := slices.BinarySearch(c.Places, alarm.runs+1); alarm.runs > 0 {
			cause := c.slip(i - 1)
			turns = append(turns, moment{kind: momentAlarm, runs: alarm.runs, text: alarm.text, at: cause.at, run: cause.run, anchor: "history"})
		}
	}
	for _, d := range c.Decisions {
		turns = append(turns, moment{
			kind: momentDecision, runs: d.Runs, at: d.DecidedAt, decision: d.Decision, anchor: fmt.Sprintf("leaf-%d", d.Leaf),
			text: fmt.Sprintf("From %s to %s, with the error rate between %s and %s as known then (leaf %d)", d.Previous, d.Decision, rateText(d.Lower), rateText(d.Upper), d.Leaf),
		})
	}
	return turns
}

// marks are the moments within the plot. Of those that would cover each other, the newest stands for all.
func (c *boundChart) marks() (marks []moment) {
	type cell struct {
		kind momentKind
		n    int
	}
	taken := map[cell]bool{}
	place := func(m moment) {
		if at := (cell{m.kind, int(c.x(m.runs) * markCells)}); m.runs >= c.from && m.runs <= c.to && !taken[at] {
			taken[at], marks = true, append(marks, m)
		}
	}
	for _, m := range slices.Backward(c.turns()) {
		place(m)
	}
	for i := range slices.Backward(c.Slips) {
		place(c.slip(i))
	}
	slices.Reverse(marks)
	return marks
}

// moments has the newest first.
func (c *boundChart) moments() (moments []moment) {
	for i := max(0, len(c.Slips)-slipsListed); i < len(c.Slips); i++ {
		moments = append(moments, c.slip(i))
	}
	moments = append(moments, c.turns()...)
	slices.SortStableFunc(moments, func(a, b moment) int { return a.runs - b.runs })
	slices.Reverse(moments)
	return moments
}

var (
	momentNames  = map[momentKind]string{momentRefuted: "Refuted", momentUnknown: "Unknown", momentAlarm: "Alarm", momentDecision: "Decision"}
	momentShapes = map[momentKind]string{
		momentRefuted: "M-4-4l8 8M4-4l-8 8", momentUnknown: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
		momentAlarm: "M0-6l6 11h-12z", momentDecision: "M0-6l6 6-6 6-6-6z",
	}
	// momentLanes keep the kinds apart: each lies so many pixels from the plot's top (0) or bottom (1) edge.
	momentLanes = map[momentKind]struct {
		edge   float64
		offset int
	}{momentRefuted: {1, 13}, momentUnknown: {1, 29}, momentAlarm: {0, 12}, momentDecision: {0, -14}}
)
