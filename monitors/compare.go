package monitors

import (
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
)

// Watched is one watched source, with its reading and its baseline.
type Watched struct {
	Watch
	// Now is nil if the reading is unsound. Fallback is the place on the source's ladder that it came from.
	Now      ref.Val
	Fallback int
	// Baseline is nil if the source has none. Before is its value, or nil if that is lost.
	Baseline *readback.Baseline
	Before   ref.Val
}

// CompareAll holds each source against its baseline. whole is set if all of the contract's sources, watched or not, were read whole.
func CompareAll(sources []Watched, whole bool) *readback.Change {
	change := &readback.Change{}
	for _, w := range sources {
		change.Sources = append(change.Sources, w.compare(change))
	}
	change.Result = resultOf(change.Sources, whole)
	return change
}

func (w Watched) compare(into *readback.Change) readback.Comparison {
	c := readback.Comparison{Name: w.Source, Baseline: w.Baseline}
	switch {
	case w.Now == nil:
		c.Obstacle = readback.ObstacleUnresolved
	case w.Baseline == nil:
		c.Result = readback.ChangeBaseline
	case w.Baseline.Redefined:
		c.Obstacle = readback.ObstacleRedefined
	case w.Before == nil:
		c.Obstacle = readback.ObstacleBaselineLost
	case w.Fallback > w.Baseline.Fallback:
		c.Obstacle = readback.ObstacleLowerRung
	case w.Fallback < w.Baseline.Fallback:
		c.Obstacle = readback.ObstacleHigherRung
	default:
		// Each reading has sound keys by itself, so a fault here is one between the two.
		keys := w.Key.Across()
		now, nowErr := w.reading(keys, w.Now)
		before, beforeErr := w.reading(keys, w.Before)
		if nowErr != nil || beforeErr != nil {
			c.Obstacle = readback.ObstacleKeysChanged
		} else if c.Counts = compareItems(into, w.Watch, before, now); c.Counts.Total() > 0 {
			c.Result = readback.Changed
		} else {
			c.Result = readback.Unchanged
		}
	}
	return c
}
