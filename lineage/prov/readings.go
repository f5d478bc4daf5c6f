package prov

import (
	"slices"
	"strconv"

	"github.com/readback/readback"
)

// A Reading is the evidence of one pass over a run's sources.
type Reading struct {
	// When is the part of its evidence's ids that tells it from the run's other readings.
	When     string
	Evidence []readback.Evidence
	// By is the read-back that used it, or the run if there is none yet.
	By NodeID
	// First and Last number the receipts that came of it, from 1.
	First, Last int
}

// Readings gives every reading that the run's receipts rest on. Each of those that were replaced has a read-back of its own.
func Readings(r *readback.Run, start []readback.Evidence) (readings []Reading) {
	first := 1
	for n := 1; n <= len(r.Receipts); n++ {
		evidence, id := r.SourcesOf(n), KindReadBack.Node(string(r.ID))
		switch number := strconv.Itoa(first); {
		case n == len(r.Receipts):
			readings = append(readings, Reading{"after", evidence, id, first, n})
		case !sameReading(evidence, r.SourcesOf(n+1)):
			readings, first = append(readings, Reading{"earlier-" + number, evidence, id + "/" + NodeID(number), first, n}), n+1
		}
	}
	opener := RunNode(r.ID)
	if len(readings) > 0 {
		opener = readings[0].By
	}
	readings = append(readings, Reading{When: "before", Evidence: r.Before, By: opener})
	// The start mostly reads what a later reading does, and then adds nothing.
	if len(start) > 0 {
		read := map[NodeID]bool{}
		for _, reading := range readings {
			for i := range reading.Evidence {
				for _, id := range Sources(r, &reading.Evidence[i]) {
					read[id] = true
				}
			}
		}
		if slices.ContainsFunc(start, func(e readback.Evidence) bool {
			return slices.ContainsFunc(Sources(r, &e), func(id NodeID) bool { return !read[id] })
		}) {
			readings = append(readings, Reading{When: "start", Evidence: start, By: opener})
		}
	}
	return readings
}

// sameReading reports whether two receipts' evidence is the very same, as when the later one only confirms the earlier.
func sameReading(a, b []readback.Evidence) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
}

// Sources gives the sources that a run's evidence was read from, unless they are withheld.
func Sources(r *readback.Run, e *readback.Evidence) (sources []NodeID) {
	if r.Withheld() {
		return nil
	}
	for _, location := range e.AllLocations() {
		sources = append(sources, SourceNode(location))
	}
	return sources
}
