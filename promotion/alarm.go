package promotion

import (
	"math"
	"slices"
)

// Remembered is how many of the newest bad runs an alarm keeps by position. A run that is
// worsened after that many later ones went bad still counts in the bounds, but not in the alarm.
const Remembered = 512

// The alarm tests the budget against five times the budget, and fires at odds of 1000.
var alarmStep, alarmLevel = math.Log(5), math.Log(1000)

// cusum is an alarm just after the bad run at ordinal At.
type cusum struct {
	Count int     `json:"count,omitzero"`
	At    int     `json:"at,omitzero"`
	Level float64 `json:"level,omitzero"`
	Fired bool    `json:"fired,omitzero"`
}

// after moves over further bad runs. The clean runs between them only drain the level.
func (c cusum) after(ordinals []int, budget float64) cusum {
	drain := math.Log1p(4 * budget)
	for _, at := range ordinals {
		c.Level = max(0, max(0, c.Level-float64(at-c.At-1)*drain)+alarmStep-drain)
		c.Count, c.At, c.Fired = c.Count+1, at, c.Fired || c.Level >= alarmLevel
	}
	return c
}

// alarm holds the runs of one kind: the old ones summed up, the rest by ordinal.
type alarm struct {
	Old    cusum `json:"old,omitzero"`
	Recent []int `json:"recent,omitempty"`
}

func (a *alarm) add(ordinal int) {
	if ordinal <= a.Old.At {
		a.Old.Count++
	} else if i, found := slices.BinarySearch(a.Recent, ordinal); !found {
		a.Recent = slices.Concat(a.Recent[:i], []int{ordinal}, a.Recent[i:])
	}
}

// has reports whether the run is among those that are remembered.
func (a *alarm) has(ordinal int) bool {
	_, found := slices.BinarySearch(a.Recent, ordinal)
	return found
}

// within is how many of the recent runs lie in the prefix.
func (a *alarm) within(prefix int) int {
	i, _ := slices.BinarySearch(a.Recent, prefix+1)
	return i
}

func (a *alarm) forget(prefix int, budget float64) {
	if extra := a.within(prefix) - Remembered; extra > 0 {
		a.Old, a.Recent = a.Old.after(a.Recent[:extra], budget), a.Recent[extra:]
	}
}

// read gives the alarm at the end of the prefix, and at the last bad run known.
func (a *alarm) read(prefix int, budget float64) (counted, known cusum) {
	i := a.within(prefix)
	counted = a.Old.after(a.Recent[:i], budget)
	return counted, counted.after(a.Recent[i:], budget)
}
