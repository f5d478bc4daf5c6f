package writer

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/record/spanblock"
)

// Spans have a journal of their own, so that no flood of them comes between a claim and its sync.
const (
	spanStream  = "READBACK_SPANS"
	spanSubject = "readback.internal.spans"
)

// A spanCommit is one message of that journal, as a gob. Its field names are part of the format. A takeover's message is empty.
type spanCommit struct{ Blocks []spanblock.Block }

func (c spanCommit) size() (bytes int) {
	for _, block := range c.Blocks {
		bytes += len(block.Data)
	}
	return bytes
}

func decodeSpanCommit(data []byte) (c spanCommit, err error) {
	if len(data) > 0 {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(&c)
	}
	return c, err
}

// openSpanJournal finds or begins the journal of spans that goes with the journal of an origin.
func openSpanJournal(ctx context.Context, js jetstream.JetStream, origin Origin, replicas int) (*journal, error) {
	stream, err := bus.OpenStream(ctx, js, spanStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = js.CreateStream(ctx, journalLayout(spanStream, spanSubject, origin, replicas))
	}
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	if err := origin.accepts(info.Config.Metadata); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnusable, err)
	}
	return &journal{js: js, stream: stream, name: spanStream, subject: spanSubject, last: info.State.LastSeq}, bus.GrowStream(ctx, js, info.Config, replicas)
}

// readSpanCommit gives nothing for a commit that was purged, as the store has that one.
func readSpanCommit(ctx context.Context, stream jetstream.Stream, position uint64) ([]byte, error) {
	raw, err := stream.GetMsg(ctx, position)
	if err == nil {
		return raw.Data, nil
	}
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		if info, infoErr := bus.StreamInfo(ctx, stream); infoErr == nil && position < info.State.FirstSeq {
			return nil, nil
		}
	}
	return nil, fmt.Errorf("reading position %d of the journal of spans: %w", position, err)
}

// UnstoredSpans copies the commits of spans that the store may not have yet. Whoever reads the store afterwards misses no span
// that was acknowledged before the call. It disturbs no writer.
func UnstoredSpans(ctx context.Context, nc *nats.Conn) (commits [][]byte, _ error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	stream, err := bus.OpenStream(ctx, js, spanStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil // only a Readback that stored spans at once has written here
	}
	if err != nil {
		return nil, fmt.Errorf("opening the journal of spans: %w", err)
	}
	state := stream.CachedInfo().State
	for position := max(state.FirstSeq, 1); position <= state.LastSeq; position++ {
		commit, err := readSpanCommit(ctx, stream, position)
		if err != nil {
			return nil, err
		}
		if len(commit) > 0 {
			commits = append(commits, commit)
		}
	}
	return commits, nil
}
