package readback

import (
	"encoding/json"
	"fmt"
	"time"
)

// ChangeResult is what a monitor found. Its zero value is ChangeUnknown.
type ChangeResult uint8

// The results of a comparison.
const (
	ChangeUnknown  ChangeResult = iota // something could not be read or compared, and the rest shows no change
	ChangeBaseline                     // a first complete read, with nothing to compare it with
	Unchanged
	Changed
)

var changeNames = []string{"UNKNOWN", "BASELINE", "UNCHANGED", "CHANGED"}

func (r ChangeResult) String() string { return changeNames[r] }

// MarshalText gives the result's name.
func (r ChangeResult) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText accepts only a result's exact name.
func (r *ChangeResult) UnmarshalText(text []byte) error {
	return parseName(r, "change result", changeNames, text)
}

// Change is how a monitor's watched sources differ from their baselines.
type Change struct {
	Result ChangeResult `json:"result"`
	// Counts is exact. The lists are bounded, and empty in an outline.
	Counts  ChangeCounts `json:"counts"`
	Added   []ItemChange `json:"added"`
	Removed []ItemChange `json:"removed"`
	Changed []ItemChange `json:"changed"`
	// Sources has every watched source, in the order of the contract's watch.
	Sources []Comparison `json:"sources"`
}

// ChangeCounts counts items.
type ChangeCounts struct {
	Added   int `json:"added"`
	Removed int `json:"removed"`
	Changed int `json:"changed"`
}

// Total is how many items came, went or changed.
func (c ChangeCounts) Total() int { return c.Added + c.Removed + c.Changed }

func (c ChangeCounts) String() string {
	return fmt.Sprintf("%d added, %d removed, %d changed", c.Added, c.Removed, c.Changed)
}

// ItemChange is one item that came, went or changed.
type ItemChange struct {
	Source string          `json:"source"`
	Key    json.RawMessage `json:"key"`
	// Fields has the watched fields that differ, which for an item that came or went is all that it has.
	Fields []FieldChange `json:"fields"`
}

// FieldChange is a watched field as it was and as it is. A side on which it is missing is left out.
type FieldChange struct {
	Name string          `json:"name"`
	From json.RawMessage `json:"from,omitzero"`
	To   json.RawMessage `json:"to,omitzero"`
}

// Comparison is how one watched source fared. It holds nothing that was read.
type Comparison struct {
	Name   string       `json:"name"`
	Result ChangeResult `json:"result"`
	// Obstacle is set when Result is UNKNOWN.
	Obstacle Obstacle     `json:"obstacle,omitempty"`
	Counts   ChangeCounts `json:"counts"`
	// Baseline is nil if the source had none.
	Baseline *Baseline `json:"baseline,omitzero"`
}

// Baseline identifies the earlier reading of a source.
type Baseline struct {
	Run    RunID     `json:"run"`
	ReadAt time.Time `json:"read_at,omitzero"`
	// Fallback is how many rungs down the source's ladder it was read.
	Fallback int `json:"fallback,omitzero"`
	// Digest is the evidence's digest in that run's receipt.
	Digest string `json:"digest,omitempty"`
	// Compared is the digest of the same bytes under this run's salt. It is empty if they were gone.
	Compared string `json:"compared,omitempty"`
	// Redefined is set if the source has been defined anew since. Only Run is then given.
	Redefined bool `json:"redefined,omitzero"`
	// OutOfStep is set if the monitor's agent may have last seen another state than this. Checks then do not get the change.
	OutOfStep bool `json:"out_of_step,omitzero"`
}

// Obstacle says why a watched source was not compared.
type Obstacle string

// The obstacles.
const (
	ObstacleUnresolved   Obstacle = "unresolved"
	ObstacleLowerRung    Obstacle = "lower_rung"
	ObstacleHigherRung   Obstacle = "higher_rung"
	ObstacleBaselineLost Obstacle = "baseline_lost"
	ObstacleKeysChanged  Obstacle = "keys_changed"
	ObstacleRedefined    Obstacle = "redefined"
)

// LeavesGap reports whether the baseline is given up, so that no later slot will report what changed since.
func (o Obstacle) LeavesGap() bool {
	return o == ObstacleHigherRung || o == ObstacleBaselineLost || o == ObstacleKeysChanged || o == ObstacleRedefined
}

// Gaps names the sources whose baselines are given up. Nil has none.
func (c *Change) Gaps() (sources []string) {
	if c == nil {
		return nil
	}
	for _, s := range c.Sources {
		if s.Obstacle.LeavesGap() {
			sources = append(sources, s.Name)
		}
	}
	return sources
}

// Advances reports whether a slot's reading becomes the source's baseline.
func (c Comparison) Advances() bool {
	return c.Result != ChangeUnknown || c.Obstacle.LeavesGap()
}
