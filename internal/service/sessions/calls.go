package sessions

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback/internal/wire"
)

// Outcome is how far a call has got.
type Outcome string

// The outcomes.
const (
	CallStarted   Outcome = "started"
	CallAnswered  Outcome = "answered"
	CallFailed    Outcome = "failed"
	CallDeclined  Outcome = "declined"
	CallNotChosen Outcome = "not switched on"
	CallCutOff    Outcome = "cut off"
)

// recordPatience bounds the recording of a call whose page has left.
const recordPatience = 10 * time.Second

// Call is all that is kept of a call. It has no room for inputs or results.
type Call struct {
	ID      string    `json:"id"`
	At      time.Time `json:"at"`
	By      string    `json:"by"`
	Tool    string    `json:"tool"`
	Writes  bool      `json:"writes,omitzero"`
	Outcome Outcome   `json:"outcome"`
}

// callKey has a person's latest calls as its history. It keeps writes apart, so that no number of reads pushes one out.
func callKey(person string, writes bool) string { return fmt.Sprintf("%x.%t", person, writes) }

// record keeps a call, or the outcome of one that has the same ID.
func (s *Store) record(ctx context.Context, call Call, outcome Outcome) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordPatience)
	defer cancel()
	call.Outcome = outcome
	s.Log.InfoContext(ctx, "browser access", "by", call.By, "tool", call.Tool, "outcome", outcome)
	value, err := wire.Marshal(call)
	if err != nil {
		return err
	}
	_, err = s.calls.Put(ctx, callKey(call.By, call.Writes), value)
	return err
}

// Calls gives a person's calls, newest first.
func (s *Store) Calls(ctx context.Context, person string) ([]Call, error) {
	calls := map[string]Call{}
	for _, writes := range []bool{false, true} {
		entries, err := s.calls.History(ctx, callKey(person, writes))
		if err != nil && !errors.Is(err, jetstream.ErrKeyNotFound) {
			return nil, err
		}
		for _, entry := range entries {
			var call Call
			if err := wire.Unmarshal(entry.Value(), &call); err != nil {
				return nil, err
			}
			calls[call.ID] = call
		}
	}
	return slices.SortedFunc(maps.Values(calls), func(a, b Call) int { return b.At.Compare(a.At) }), nil
}
