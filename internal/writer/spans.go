package writer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback/internal/gather"
	"github.com/readback/readback/internal/record/spanblock"
	"github.com/readback/readback/internal/service/admission"
	"github.com/readback/readback/internal/telemetry"
)

// Sizes are those of compressed blocks, in which a typical span takes 60 bytes.
const (
	// MaxSpanBlock is the largest block that the journal takes. It fits a call from another server.
	MaxSpanBlock = 4 << 20
	// DefaultMaxSpanBacklog is how much the journal holds for a store that is away.
	DefaultMaxSpanBacklog = 512 << 20

	// spanInsert is the size of one insert.
	spanInsert = 6 << 20
	// spanLag is how far senders may run ahead of a store that is taking spans. It bounds a query's wait.
	spanLag = 3 * spanInsert
	// spanStall is how long a store must have taken nothing for senders to stop waiting for it.
	spanStall = 2 * time.Second
	// spansInMemory is how much of the backlog is spared being read back from the journal. As much again may wait for a sync.
	spansInMemory = 32 << 20
)

// A spanProjector keeps spans in their own journal, and carries them to the store. The journal is purged
// after each insert, so its start is the watermark, and a new writer inserts whatever it finds there.
type spanProjector struct {
	*follower
	term    *Term
	appends *gather.Group[[][]byte, struct{}]
	// failed has the error of an append, which ends the term.
	failed chan error
	// intake is held for reading by each sender, and for writing while the journal is emptied.
	intake sync.RWMutex
	// stamped is the last block's time of arrival. Only the append in progress touches it.
	stamped time.Time

	// The follower's lock guards these.
	bytes    int
	inMemory map[uint64]spanCommit
	// sent has what each sender has added since the store last kept up. What an earlier writer left is nobody's.
	sent map[string]int
	// waitingSince is when the store last took spans, or had none to take.
	waitingSince time.Time
}

// takeOverSpans fences off any earlier writer. What that left is projected once the term is under way.
func (w *Term) takeOverSpans(js jetstream.JetStream) error {
	j, err := openSpanJournal(w.ctx, js, w.journal.origin, w.config.Replicas)
	if err != nil {
		return fmt.Errorf("opening the journal of spans: %w", err)
	}
	left := j.stream.CachedInfo().State
	if err := j.publish(w.ctx, nil); err != nil {
		return err
	}
	watermark := j.last
	if left.Msgs > 0 {
		watermark = left.FirstSeq - 1
	}
	p := &spanProjector{
		follower: newFollower(j, watermark, w.config.Log), term: w, failed: make(chan error, 1),
		bytes: int(left.Bytes), inMemory: map[uint64]spanCommit{}, sent: map[string]int{}, waitingSince: time.Now(),
	}
	p.appends = gather.New(spansInMemory, journalTimeout, p.append)
	w.spans = p
	w.Go(func() error { return p.follow(w.ctx, 0, p.project) })
	w.Go(func() error {
		select {
		case err := <-p.failed:
			return err
		case <-w.ctx.Done():
			return nil
		}
	})
	return nil
}

// KeepSpans returns once the journal has the blocks, each of at most [MaxSpanBlock] bytes. Concurrent calls share one sync.
func (w *Term) KeepSpans(ctx context.Context, sender string, blocks [][]byte) error {
	p, size := w.spans, 0
	for _, block := range blocks {
		size += len(block)
	}
	p.intake.RLock()
	defer p.intake.RUnlock()
	p.awaitStore(ctx)
	if err := p.takeRoom(sender, size); err != nil {
		return err
	}
	_, err := p.appends.Do(ctx, blocks, size)
	if errors.Is(err, gather.ErrFull) {
		return w.AtLimit(telemetry.SpanQueue, "the queue of spans is full")
	}
	return err
}

var backlogRoom = admission.NewRoom(telemetry.SpanQueue,
	"the journal holds as many spans as it can until ClickHouse takes them", "the spans that wait for ClickHouse")

func (p *spanProjector) takeRoom(sender string, size int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	held := int64(min(p.sent[sender], p.bytes))
	if !admission.Fits(int64(p.term.config.MaxSpanBacklog), int64(p.bytes), held, int64(size)) {
		return backlogRoom.Refuse(p.term.ctx, held)
	}
	p.sent[sender] += size
	return nil
}

// awaitStore holds a sender back for one insert if the store is at work and behind.
func (p *spanProjector) awaitStore(ctx context.Context) {
	p.mu.Lock()
	bytes, moved, patience := p.bytes, p.moved, spanStall-time.Since(p.waitingSince)
	p.mu.Unlock()
	if bytes > spanLag && patience > 0 {
		select {
		case <-moved:
		case <-time.After(patience):
		case <-ctx.Done():
		}
	}
}

// append gives each block a time of arrival that no other has, which is what the store finds it by.
func (p *spanProjector) append(_ context.Context, senders [][][]byte) (none struct{}, err error) {
	var next spanCommit
	size := 0
	for _, blocks := range senders {
		for _, data := range blocks {
			if size+len(data) > MaxSpanBlock && size > 0 {
				if err := p.commit(next); err != nil {
					return none, err
				}
				next, size = spanCommit{}, 0
			}
			p.stamped = p.stamped.Add(time.Microsecond)
			if now := p.term.Now().Truncate(time.Microsecond); now.After(p.stamped) {
				p.stamped = now
			}
			next.Blocks, size = append(next.Blocks, spanblock.Block{Received: p.stamped, Data: data}), size+len(data)
		}
	}
	return none, p.commit(next)
}

func (p *spanProjector) commit(c spanCommit) error {
	if err := p.journal.publishGob(p.term.ctx, c); err != nil {
		select {
		case p.failed <- err:
		default:
		}
		return errNoWriter
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watermark == p.committed {
		p.waitingSince = time.Now()
	}
	p.committed = p.journal.last
	if p.bytes += c.size(); p.bytes <= spansInMemory {
		p.inMemory[p.committed] = c
	}
	if p.bytes >= spanInsert {
		signal(p.hurry)
	}
	return nil
}

func (p *spanProjector) project(ctx context.Context) error {
	p.mu.Lock()
	from, end := p.watermark, p.committed
	p.mu.Unlock()
	var blocks []spanblock.Block
	through, size := from, 0
	for through < end && size < spanInsert {
		through++
		c, err := p.commitAt(ctx, through)
		if err != nil {
			return err
		}
		blocks, size = append(blocks, c.Blocks...), size+c.size()
	}
	if through == from {
		return nil
	}
	if err := p.term.config.Store.InsertSpanBlocks(ctx, blocks); err != nil {
		return err
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	for position := from + 1; position <= through; position++ {
		delete(p.inMemory, position)
	}
	if p.bytes -= size; through == p.committed {
		p.bytes = 0 // what an earlier writer left was counted with NATS's own headers
	}
	if p.bytes <= spanLag {
		clear(p.sent)
	}
	p.waitingSince = time.Now()
	select {
	case <-p.hurry: // from senders who counted what is now stored; a query that still waits asks again
	default:
	}
	p.advance(through)
	if p.bytes >= spanInsert {
		signal(p.hurry)
	}
	return nil
}

func (p *spanProjector) commitAt(ctx context.Context, position uint64) (spanCommit, error) {
	p.mu.Lock()
	c, held := p.inMemory[position]
	p.mu.Unlock()
	if held {
		return c, nil
	}
	data, err := readSpanCommit(ctx, p.journal.stream, position)
	if err != nil {
		return c, err
	}
	return decodeSpanCommit(data)
}

// SyncSpans waits until the store has every span that was acknowledged before the call.
func (w *Term) SyncSpans(ctx context.Context) error { return w.spans.sync(ctx) }

// EmptySpanJournal holds up senders until the store has all spans, and the journal none, not even in a file; see [Tx.EmptyJournal].
func (w *Term) EmptySpanJournal() error {
	p := w.spans
	if err := p.sync(w.ctx); err != nil { // senders need not wait for a store that is away
		return err
	}
	p.intake.Lock()
	defer p.intake.Unlock()
	ctx, cancel := context.WithTimeout(w.ctx, emptyingPause)
	defer cancel()
	if err := p.sync(ctx); err != nil {
		return err
	}
	p.mu.Lock()
	watermark := p.watermark
	p.mu.Unlock()
	return p.journal.purge(ctx, watermark+1)
}
