package dashboards

import (
	"fmt"
	"slices"

	"github.com/readback/readback/internal/present/say"
)

// The chart stretches with the page and its marks do not, so they are laid out for the narrowest plot. Sizes are in pixels.
const (
	narrowestPlot = 240
	markSize      = 18
	nameWidth     = 70
	turnLanes     = 8
	slipLanes     = 3
	// slipCells is how many counts fit side by side, where the runs are too close for a mark each.
	slipCells = 8
)

var (
	momentNames  = map[momentKind]string{momentRefuted: "Refuted", momentUnknown: "Unknown", momentAlarm: "Alarm", momentDecision: "Decision"}
	momentShapes = map[momentKind]string{
		momentRefuted: "M-4-4l8 8M4-4l-8 8", momentUnknown: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
		momentAlarm: "M0-6l6 11h-12z", momentDecision: "M0-6l6 6-6 6-6-6z",
	}
)

// A mark shows a moment, or a count of several.
type mark struct {
	moment
	title       string
	x           float64
	lane, count int
}

// namedLeft keeps a name inside the chart.
func (m mark) namedLeft() bool { return m.x*narrowestPlot > nameWidth }

// span is what the mark takes of the narrowest plot.
func (m mark) span() (from, to float64) {
	from, to = m.x*narrowestPlot-markSize/2, m.x*narrowestPlot+markSize/2
	switch {
	case m.name() == "":
		return from, to
	case m.namedLeft():
		return from - nameWidth, to
	}
	return from, to + nameWidth
}

// A strip is a band above or below the plot, whose marks never cover each other.
type strip struct {
	marks    []mark
	lanes    int
	unmarked int
}

func (s strip) height() int { return s.lanes*markSize + 4 }

func (s strip) y(m mark) int { return m.lane*markSize + markSize/2 }

// place puts a mark in the first lane that has room for it.
func (s *strip) place(m mark, lanes int) {
	from, to := m.span()
	for m.lane = 0; m.lane < lanes; m.lane++ {
		if !slices.ContainsFunc(s.marks, func(other mark) bool {
			otherFrom, otherTo := other.span()
			return other.lane == m.lane && from < otherTo && otherFrom < to
		}) {
			s.marks, s.lanes = append(s.marks, m), max(s.lanes, m.lane+1)
			return
		}
	}
	s.unmarked++
}

func (c *boundChart) plots(m moment) bool { return m.runs >= c.from && m.runs <= c.to }

func (c *boundChart) markOf(m moment) mark {
	return mark{moment: m, title: "Run " + say.Number(m.runs) + ": " + m.text, x: c.x(m.runs), count: 1}
}

// turnStrip gives the newest turn the top lane.
func (c *boundChart) turnStrip() (s strip) {
	turns := slices.DeleteFunc(c.turns(), func(m moment) bool { return !c.plots(m) })
	slices.SortStableFunc(turns, func(a, b moment) int { return a.runs - b.runs })
	for _, m := range slices.Backward(turns) {
		s.place(c.markOf(m), turnLanes)
	}
	return s
}

// slipStrip gives each slip of a kind a mark or, if they do not all fit, counts them by stretch.
func (c *boundChart) slipStrip(kind momentKind) (s strip) {
	var cells [slipCells][]moment
	for i := range c.Slips {
		if m := c.slip(i); m.kind == kind && c.plots(m) {
			cell := min(int(c.x(m.runs)*slipCells), slipCells-1)
			if cells[cell] = append(cells[cell], m); s.unmarked == 0 {
				s.place(c.markOf(m), slipLanes)
			}
		}
	}
	if s.unmarked == 0 {
		return s
	}
	s = strip{lanes: 2} // the second has the counts
	for i, cell := range cells {
		if len(cell) == 0 {
			continue
		}
		m := c.markOf(cell[0])
		if m.x, m.count = (float64(i)+0.5)/slipCells, len(cell); m.count > 1 {
			m.run, m.title = "", fmt.Sprintf("Runs %s to %s: %s %s", say.Number(m.runs), say.Number(cell[m.count-1].runs), say.Number(m.count), kind)
		}
		s.marks = append(s.marks, m)
	}
	return s
}
