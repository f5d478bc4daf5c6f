package writer

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/readback/readback/internal/record"
)

const purgeEvery = 5 * time.Second

// A projector carries committed events to the store.
type projector struct {
	*follower
	store Store
	// advanced tells the writer that takeStored has something.
	advanced chan struct{}

	// The follower's lock guards these.
	commits []commit
	bytes   int
	stored  []*record.Record
}

type commit struct {
	position uint64
	events   record.Events
	size     int
}

func newProjector(store Store, j *journal, log *slog.Logger) *projector {
	return &projector{follower: newFollower(j, j.last, log), store: store, advanced: make(chan struct{}, 1)}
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

func (p *projector) run(ctx context.Context) error { return p.follow(ctx, purgeEvery, p.project) }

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
	if err := p.store.Project(ctx, through, events.AtRest()); err != nil {
		return err
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.commits[:n])
	p.commits, p.bytes = p.commits[n:], p.bytes-size
	p.stored = append(p.stored, events.Runs...)
	p.advance(through)
	signal(p.advanced)
	return nil
}

// Sync waits until the store has everything that was committed before the call, spans included.
func (w *Term) Sync(ctx context.Context) error {
	signal(w.spans.hurry) // the two go on side by side
	if err := w.projector.sync(ctx); err != nil {
		return err
	}
	return w.SyncSpans(ctx)
}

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
