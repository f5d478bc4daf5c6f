package writer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/spanblock"
)

// ErrPurged means that the journal no longer has a commit, as the store has it by now.
var ErrPurged = errors.New("the journal has moved on")

// Tail is a copy of the journal from a position on. Reading it disturbs no writer.
type Tail struct {
	// After is the position before the first commit.
	After   uint64
	Commits [][]byte
	// Spans is for what [UnstoredSpans] gives.
	Spans [][]byte

	stream jetstream.Stream
	begun  bool
}

// OpenTail starts an empty copy at the store's watermark, if the journal continues that store.
func OpenTail(ctx context.Context, nc *nats.Conn, store Store) (*Tail, error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	t := new(Tail)
	if t.stream, err = js.Stream(ctx, journalStream); err != nil {
		return nil, fmt.Errorf("opening the journal: %w", err)
	}
	stored, err := StoredOrigin(ctx, store)
	if err != nil {
		return nil, err
	}
	about := t.stream.CachedInfo().Config.Metadata
	if err := stored.accepts(about); err != nil {
		return nil, err
	}
	if stored != journalOrigin(about) {
		return nil, errors.New("ClickHouse and NATS belong to different installations")
	}
	t.After, err = store.Watermark(ctx)
	return t, err
}

// CatchUp copies up to the journal's present end. After the first call an erasure is [ErrErasing],
// as tables that were copied meanwhile may have content that the journal says is gone.
func (t *Tail) CatchUp(ctx context.Context) error {
	info, err := bus.Patiently(ctx, func(ctx context.Context) (*jetstream.StreamInfo, error) { return bus.StreamInfo(ctx, t.stream) })
	if err != nil {
		return fmt.Errorf("finding the journal's end: %w", err)
	}
	if info.State.LastSeq < t.After {
		return fmt.Errorf("ClickHouse has the journal up to position %d, but NATS only up to %d", t.After, info.State.LastSeq)
	}
	for position := t.After + uint64(len(t.Commits)) + 1; position <= info.State.LastSeq; position++ {
		raw, err := t.stream.GetMsg(ctx, position)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			err = ErrPurged
		}
		if err != nil {
			return fmt.Errorf("reading journal position %d: %w", position, err)
		}
		if t.begun {
			if err := refuseErasure(raw.Data); err != nil {
				return err
			}
		}
		t.Commits = append(t.Commits, raw.Data)
	}
	t.begun = true
	return nil
}

func refuseErasure(commit []byte) error {
	if !bytes.Contains(commit, []byte(record.ErasuresKind)) { // spares decoding nearly all
		return nil
	}
	events, err := decodeMessage(commit)
	if slices.ContainsFunc(events.Entries, func(e record.Entry) bool { return e.Kind == record.ErasuresKind }) {
		return record.ErrErasing
	}
	return err
}

// Replay projects the commits of a tail into a store that no writer is using.
type Replay struct {
	Store Store

	events   record.Events
	held     int
	position uint64

	spans     []spanblock.Block
	spanBytes int
}

// Add takes the next commit.
func (r *Replay) Add(ctx context.Context, position uint64, commit []byte) error {
	events, err := decodeMessage(commit)
	if err != nil {
		return fmt.Errorf("journal position %d: %w", position, err)
	}
	r.events.Extend(events)
	r.position = position
	if r.held += len(commit); r.held < replayChunk {
		return nil
	}
	return r.Flush(ctx)
}

// AddSpans stores a commit that [UnstoredSpans] gave.
func (r *Replay) AddSpans(ctx context.Context, commit []byte) error {
	c, err := decodeSpanCommit(commit)
	if err != nil {
		return fmt.Errorf("a commit of spans: %w", err)
	}
	r.spans = append(r.spans, c.Blocks...)
	if r.spanBytes += len(commit); r.spanBytes < spanInsert {
		return nil
	}
	return r.Flush(ctx)
}

// Flush projects what was added.
func (r *Replay) Flush(ctx context.Context) error {
	spans := r.spans
	r.spans, r.spanBytes = nil, 0
	if err := r.Store.InsertSpanBlocks(ctx, spans); err != nil || r.held == 0 {
		return err
	}
	chunk := r.events.Newest()
	r.events, r.held = record.Events{}, 0
	return r.Store.Project(ctx, r.position, chunk)
}
