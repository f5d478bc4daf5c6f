package delivery

import (
	"maps"
	"slices"
	"time"

	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/wire"
)

// A trouble is what a channel has been told about a contract, since it was last in order.
type trouble struct {
	Causes []string `json:"causes"`
	// At is when the newest cause was told.
	At time.Time `json:"at"`
}

// troubles, by contract, are the state of a channel's cursor.
type troubles map[string]trouble

func loadTroubles(state []byte) (troubles, error) {
	t := troubles{}
	if len(state) == 0 {
		return t, nil
	}
	err := wire.Unmarshal(state, &t)
	return t, err
}

// add reports whether any of the causes is new.
func (t troubles) add(contract string, causes []string, at time.Time) bool {
	told := t[contract].Causes
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(told, causes))))
	if len(all) == len(told) {
		return false
	}
	t[contract] = trouble{all, at}
	return true
}

// save forgets the oldest troubles if they do not fit. Those are then told again, which is better than a stuck cursor.
func (t troubles) save() ([]byte, error) {
	for len(t) > 0 {
		state, err := wire.Marshal(t)
		if err != nil || len(state) <= record.MaxCursorState {
			return state, err
		}
		delete(t, slices.MinFunc(slices.Collect(maps.Keys(t)), func(a, b string) int { return t[a].At.Compare(t[b].At) }))
	}
	return nil, nil
}
