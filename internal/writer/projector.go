package writer

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/readback/readback/internal/record"
)

const (
	// An insert costs about the same for one row as for a thousand, so the
	// projection gathers for a while unless a query is waiting for it.
	projectEvery   = 500 * time.Millisecond
	projectTimeout = time.Minute
	projectRetry   = 250 * time.Millisecond
	purgeEvery     = 5 * time.Second
	syncTimeout    = 10 * time.Second
)

// A projector carries committed events to the store.
type projector struct {
	store   Store
	journal *journal
	log     *slog.Logger
	hurry   chan struct{}
	// advanced tells the writer that takeStored has something.
	advanced chan struct{}

	mu        sync.Mutex
	commits   []commit
	bytes     int
	committed uint64
	watermark uint64
	moved     chan struct{} // closed, and replaced, when the watermark moves
	stored    []*record.Record
}

type commit struct {
	position uint64
	events   record.Events
	size     int
}

func newProjector(store Store, j *journal, log *slog.Logger) *projector {
	return &projector{
		store: store, journal: j, log: log, committed: j.last, watermark: j.last,
		hurry: make(chan struct{}, 1), advanced: make(chan struct{}, 1), moved: make(chan struct{}),
	}
}

func (p *projector) add(position uint64, events record.Events, size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.commits = append(p.commits, commit{position, events, size})
	p.committed = position
	if p.bytes += size; p.bytes >= replayChunk {
		signal(p.hurry)
	}
}

func (p *projector) backlog() (commits, bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.commits), p.bytes
}

func (p *projector) takeStored() []*record.Record {
	p.mu.Lock()
	defer p.mu.Unlock()
	stored := p.stored
	p.stored = nil
	return stored
}

func (p *projector) run(ctx context.Context) error {
	tick := time.NewTicker(projectEvery)
	defer tick.Stop()
	var purged uint64
	var purgedAt time.Time
	failing := false
	for {
		select {
		case <-tick.C:
		case <-p.hurry:
		case <-ctx.Done():
			return nil // what is left stays in the journal, for the next writer
		}
		if err := p.project(ctx); err != nil {
			if !failing && ctx.Err() == nil {
				p.log.Warn("ClickHouse is not taking writes; they wait in the journal", "cause", err)
			}
			failing = true
			Pause(ctx, projectRetry)
			continue
		}
		if failing {
			p.log.Info("ClickHouse is taking writes again")
			failing = false
		}
		// Only this goroutine writes the watermark. A failed purge is made up for by the next.
		if p.watermark > purged && time.Since(purgedAt) > purgeEvery && p.journal.purge(ctx, p.watermark+1) == nil {
			purged, purgedAt = p.watermark, time.Now()
		}
	}
}

func (p *projector) project(ctx context.Context) error {
	p.mu.Lock()
	commits := p.commits
	p.mu.Unlock()
	var events record.Events
	n, size := 0, 0
	for ; n < len(commits) && size < replayChunk; n++ {
		events.Extend(commits[n].events)
		size += commits[n].size
	}
	if n == 0 {
		return nil
	}
	events = events.Newest()
	through := commits[n-1].position
	ctx, cancel := context.WithTimeout(ctx, projectTimeout)
	defer cancel()
	if err := p.store.Project(ctx, through, events.AtRest()); err != nil {
		return err
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.commits[:n])
	p.commits, p.bytes, p.watermark = p.commits[n:], p.bytes-size, through
	p.stored = append(p.stored, events.Runs...)
	close(p.moved)
	p.moved = make(chan struct{})
	signal(p.advanced)
	return nil
}

// sync waits until the store has everything that was committed before the call.
func (p *projector) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	p.mu.Lock()
	target := p.committed
	for p.watermark < target {
		moved := p.moved
		p.mu.Unlock()
		signal(p.hurry)
		select {
		case <-moved:
		case <-ctx.Done():
			return ErrStoreAway
		}
		p.mu.Lock()
	}
	p.mu.Unlock()
	return nil
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Sync waits until the store has everything that was committed before the call.
func (w *Term) Sync(ctx context.Context) error { return w.projector.sync(ctx) }

// Unstored gives those of some leaves that still wait for the store. A leaf is here before any checkpoint counts it,
// and stays until the store has it, so whoever asks here first and the store second cannot miss one.
func (w *Term) Unstored(indexes []uint64, part func(*record.Leaf) []byte) map[uint64][]byte {
	p := w.projector
	p.mu.Lock()
	defer p.mu.Unlock()
	found := map[uint64][]byte{}
	for i := range p.commits {
		leaves := p.commits[i].events.Leaves
		if len(leaves) == 0 {
			continue
		}
		for _, index := range indexes {
			if at, ok := slices.BinarySearchFunc(leaves, index, func(l record.Leaf, index uint64) int { return cmp.Compare(l.Index, index) }); ok {
				found[index] = part(&leaves[at])
			}
		}
	}
	return found
}
