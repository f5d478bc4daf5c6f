package promotion

import (
	"slices"

	"github.com/readback/readback"
)

// Slip is a counted run that was not clean, or an unbroken stretch of missed slots.
type Slip struct {
	Ordinal int
	Class   Class
	// Missed is the number of slots in a stretch, and 0 for a run.
	Missed int
}

// Point is where the bounds stand after so many runs.
type Point struct {
	Runs, Failures, Unknown     int
	Upper, UpperObserved, Lower float64
}

// Course is how a registration's bounds moved as its runs came in.
type Course struct {
	// Points end at the present. They start at no runs, unless older slips were not given.
	Points []Point
	// Places says after how many runs each of the slips began. Those past the last point do not count yet.
	Places []int
	// FailureAlarm and BlindAlarm are the runs at which they fired, or 0 where that is not known.
	FailureAlarm, BlindAlarm int
}

// Course works back from a standing through its newest slips, which are in ascending order with none left out between.
// It samples evenly, and on both sides of each slip while those are no more than the samples.
// Every point has the verifier's present share, since negatives have no place in the order of runs.
func (t Terms) Course(now readback.Standing, slips []Slip, samples int) Course {
	var c Course
	var failures, bad cusum
	start, unplaced := Point{Failures: now.Failures, Unknown: now.Unknown}, 0
	for _, s := range slips {
		place, placed := s.Ordinal+unplaced, min(s.size(), placedMisses)
		c.Places, unplaced = append(c.Places, place), unplaced+s.size()-placed
		if place > now.Runs {
			continue
		}
		start.add(s.Class, -min(s.size(), now.Runs-place+1))
		for i := 0; i < placed && !bad.Fired; i++ {
			if bad = bad.after([]int{s.Ordinal + i}, t.Budget); bad.Fired && now.Alarms.Blind {
				c.BlindAlarm = min(place+i, now.Runs)
			}
		}
		if s.Class == Failed && !failures.Fired {
			if failures = failures.after([]int{s.Ordinal}, t.Budget); failures.Fired && now.Alarms.Failure {
				c.FailureAlarm = place
			}
		}
	}
	if start.Failures > 0 || start.Unknown > 0 {
		start.Runs, c.FailureAlarm, c.BlindAlarm = now.Runs, 0, 0
		if len(slips) > 0 {
			start.Runs = min(now.Runs, c.Places[0]-1)
		}
	}
	// A run may have been worsened since the standing was read.
	start.Failures, start.Unknown = max(0, start.Failures), max(0, start.Unknown)

	next := 0
	for _, runs := range c.stops(start.Runs, now.Runs, samples) {
		for ; next < len(slips) && c.Places[next]+slips[next].size()-1 <= runs; next++ {
			start.add(slips[next].Class, slips[next].size())
		}
		p := Point{Runs: runs, Failures: start.Failures, Unknown: start.Unknown}
		if next < len(slips) && c.Places[next] <= runs {
			p.add(slips[next].Class, runs-c.Places[next]+1)
		}
		p.Lower, p.UpperObserved, p.Upper = t.bounds(p.Runs, p.Failures, p.Unknown, now.FalseAcceptUpper)
		c.Points = append(c.Points, p)
	}
	return c
}

func (c Course) stops(from, to, samples int) []int {
	stops := []int{to}
	for i := range samples {
		stops = append(stops, from+(to-from)*i/samples)
	}
	if len(c.Places) <= samples {
		for _, place := range c.Places {
			stops = append(stops, min(place-1, to), min(place, to))
		}
	}
	slices.Sort(stops)
	return slices.Compact(stops)
}

func (s Slip) size() int { return max(1, s.Missed) }

func (p *Point) add(class Class, n int) {
	if class == Failed {
		p.Failures += n
	} else {
		p.Unknown += n
	}
}
