package negatives

import (
	"bytes"
	"fmt"
	"iter"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
)

// A Recording is a VERIFIED run whose evidence holds its values.
type Recording struct {
	readback.Run
	// Task names the run's objective.
	Task string
	// Start is what was read when the run opened.
	Start []readback.Evidence
	// AlreadyTrue is set if there is reason to think that the outcome held then.
	AlreadyTrue bool
}

// Facts is what a replay keeps of the run: all but the evidence.
func (r *Recording) Facts() contract.Facts {
	return contract.Facts{Key: r.Key, OpenedAt: r.OpenedAt, Params: r.Params, Claim: r.Claim, Before: r.Before}
}

// A Replay is evidence under which a run's outcome is false.
type Replay struct {
	Kind  readback.NegativeKind
	Fault string
	// Skipped says why there is no such evidence. Sources and Change are then empty.
	Skipped string
	Sources []readback.Evidence
	Change  string
}

const alreadyTrue = "the outcome held, or may have, before the run opened"

// Replays gives one replay of each kind and of each declared fault, always in the same order.
// earlier are runs of the same contract, nearest first. No check has a say in what is made.
func Replays(c *contract.Contract, r *Recording, earlier []*Recording) iter.Seq[Replay] {
	return func(yield func(Replay) bool) {
		if !yield(before(r)) || !yield(otherRun(r, earlier)) {
			return
		}
		for _, f := range c.Faults() {
			if !yield(declared(r, f)) {
				return
			}
		}
	}
}

func before(r *Recording) Replay {
	replay := Replay{Kind: readback.NegativeBefore}
	switch {
	case r.AlreadyTrue:
		replay.Skipped = alreadyTrue
	case !every(r.Sources, r.Start, func(_, then readback.Evidence) bool { return len(then.Value) > 0 }):
		// Filling the gap from the deciding read could put the outcome back.
		replay.Skipped = "not every source was read at opening"
	case every(r.Sources, r.Start, sameValue):
		replay.Skipped = "the evidence did not change during the run"
	default:
		replay.Sources, replay.Change = r.Start, "every source as it was when the run opened"
	}
	return replay
}

func otherRun(r *Recording, earlier []*Recording) Replay {
	if r.AlreadyTrue {
		return Replay{Kind: readback.NegativeOtherRun, Skipped: alreadyTrue}
	}
	if nearest := borrowed(r, earlier, 1); len(nearest) > 0 {
		return nearest[0]
	}
	return Replay{Kind: readback.NegativeOtherRun, Skipped: "no earlier run has another task and evidence that cannot show this one's work"}
}

// borrowed gives up to n replays with the evidence of other runs, the nearest first.
func borrowed(r *Recording, earlier []*Recording, n int) (replays []Replay) {
	// A list that two runs share may show the work of both, unless it was read before this one's began.
	fresh := !r.OpenedByClaim && !slices.ContainsFunc(earlier, func(e *Recording) bool { return e.Task == r.Task })
	blind := func(own, other readback.Evidence) bool {
		shared := slices.ContainsFunc(own.Locations, func(l string) bool { return slices.Contains(other.AllLocations(), l) }) ||
			own.Location == other.Location || slices.Contains(other.Locations, own.Location)
		return !shared && own.Rung == other.Rung || fresh && other.ReadAt.Before(r.OpenedAt)
	}
	for _, other := range earlier {
		if r.AlreadyTrue || len(replays) == n {
			break
		}
		if other.Task != r.Task && !every(r.Sources, other.Sources, sameValue) && every(r.Sources, other.Sources, blind) {
			replays = append(replays, Replay{
				Kind: readback.NegativeOtherRun, Sources: other.Sources, Change: fmt.Sprintf("every source as it was read for the run %q", other.Key),
			})
		}
	}
	return replays
}

func declared(r *Recording, f *contract.Fault) Replay {
	replay := Replay{Kind: readback.NegativeFault, Fault: f.Name}
	i := index(r.Sources, f.Source)
	value, change, err := f.Apply(r.Facts(), r.Sources[i].Value)
	if err != nil {
		replay.Skipped = err.Error()
		return replay
	}
	replay.Sources, replay.Change = slices.Clone(r.Sources), change
	replay.Sources[i].Value = value
	return replay
}

func index(sources []readback.Evidence, name string) int {
	return slices.IndexFunc(sources, func(e readback.Evidence) bool { return e.Name == name })
}

// every reports whether each source has a namesake among the others, with which it meets the condition.
func every(sources, others []readback.Evidence, holds func(own, other readback.Evidence) bool) bool {
	return !slices.ContainsFunc(sources, func(own readback.Evidence) bool {
		i := index(others, own.Name)
		return i < 0 || !holds(own, others[i])
	})
}

func sameValue(a, b readback.Evidence) bool { return bytes.Equal(a.Value, b.Value) }
