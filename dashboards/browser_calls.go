package dashboards

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback/dashboards/ui"
	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/wire"
)

const callBucket = "readback_browser_calls"

type callOutcome string

const (
	callStarted   callOutcome = "started"
	callAnswered  callOutcome = "answered"
	callFailed    callOutcome = "failed"
	callDeclined  callOutcome = "declined"
	callNotChosen callOutcome = "not switched on"
	callCutOff    callOutcome = "cut off"
)

func (o callOutcome) tone() ui.Tone {
	switch o {
	case callAnswered:
		return ui.Good
	case callStarted, callDeclined:
		return ui.Neutral
	default:
		return ui.Warn
	}
}

// browserCall is all that is kept of a call. It has no room for inputs or results.
type browserCall struct {
	ID      string      `json:"id"`
	At      time.Time   `json:"at"`
	By      string      `json:"by"`
	Tool    string      `json:"tool"`
	Writes  bool        `json:"writes,omitzero"`
	Outcome callOutcome `json:"outcome"`
}

// callLog keeps each person's latest calls as the history of a key.
type callLog struct{ bucket jetstream.KeyValue }

func openCallLog(ctx context.Context, config Config) (callLog, error) {
	js, err := jetstream.New(config.NATS)
	if err != nil {
		return callLog{}, err
	}
	bucket, err := bus.OpenBucket(ctx, js, jetstream.KeyValueConfig{Bucket: callBucket, History: jetstream.KeyValueMaxHistory, Replicas: config.Replicas})
	if err != nil {
		return callLog{}, fmt.Errorf("opening the record of browser access: %w", err)
	}
	return callLog{bucket}, nil
}

// callKey keeps writes apart, so that no number of reads pushes one out.
func callKey(person string, writes bool) string { return fmt.Sprintf("%x.%t", person, writes) }

// put records a call, or the outcome of one that has the same ID.
func (l callLog) put(ctx context.Context, call browserCall) error {
	value, err := wire.Marshal(call)
	if err != nil {
		return err
	}
	_, err = l.bucket.Put(ctx, callKey(call.By, call.Writes), value)
	return err
}

// of gives a person's calls, newest first.
func (l callLog) of(ctx context.Context, person string) ([]browserCall, error) {
	calls := map[string]browserCall{}
	for _, writes := range []bool{false, true} {
		entries, err := l.bucket.History(ctx, callKey(person, writes))
		if err != nil && !errors.Is(err, jetstream.ErrKeyNotFound) {
			return nil, err
		}
		for _, entry := range entries {
			var call browserCall
			if err := wire.Unmarshal(entry.Value(), &call); err != nil {
				return nil, err
			}
			calls[call.ID] = call
		}
	}
	return slices.SortedFunc(maps.Values(calls), func(a, b browserCall) int { return b.At.Compare(a.At) }), nil
}
