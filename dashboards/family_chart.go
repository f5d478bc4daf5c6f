package dashboards

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/promotion"
)

// A boundChart plots a course on a logarithmic scale, on which both 100% and a small budget can be read.
type boundChart struct {
	service.Course
	budget, floor float64
	// to is past the last point where bad runs have finished behind an open one.
	from, to int
}

func chartOf(s readback.Standing, course service.Course) *boundChart {
	to := s.Runs
	if n := len(course.Places); n > 0 {
		to = max(to, course.Places[n-1])
	}
	return &boundChart{
		Course: course, budget: s.Registration.Budget, from: course.Points[0].Runs, to: to,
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
		say.Rate(first.Upper), say.Count(first.Runs, "run"), say.Rate(last.Upper), say.Number(last.Runs), say.Rate(c.budget), say.Rate(last.Lower))
}
