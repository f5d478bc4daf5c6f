package writer

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/readback/readback/internal/record"
)

const (
	purgeEvery = 5 * time.Second
	// projectedShare is the part of the cap on memory that one projection takes, and that sets one off early.
	projectedShare = 4
	// Small records are replaced by later revisions, and share a projection with their receipts. Those past
	// largeRecord fill one insert, of which ClickHouse holds several copies, so they weigh more.
	largeRecord, largeFactor = 64 << 10, 4
)

// A projector carries committed events to the store.
type projector struct {
	*follower
	store Store
	// fullWeight is as much as one projection takes.
	fullWeight int
	// advanced tells the writer that takeStored has something.
	advanced chan struct{}

	// The follower's lock guards these.
	commits       []commit
	bytes, weight int
	stored        []*record.Record
}

type commit struct {
	position     uint64
	events       record.Events
	size, weight int
}

func newProjector(c *Config, j *journal) *projector {
	return &projector{follower: newFollower(j, j.last, c.Log), store: c.Store, fullWeight: max(1, c.MaxMemory/projectedShare), advanced: make(chan struct{}, 1)}
}

func (p *projector) add(position uint64, events record.Events, size int) {
	weight := size
	for _, r := range events.Runs {
		if n := len(r.Bytes()); n > largeRecord {
			weight += n * (largeFactor - 1)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.commits = append(p.commits, commit{position, events, size, weight})
	p.committed, p.bytes = position, p.bytes+size
	if p.weight += weight; p.weight >= p.fullWeight {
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
	n, size, weight := 0, 0, 0
	for ; n < len(commits) && weight < p.fullWeight; n++ {
		events.Extend(commits[n].events)
		size, weight = size+commits[n].size, weight+commits[n].weight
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
	p.commits, p.bytes, p.weight = p.commits[n:], p.bytes-size, p.weight-weight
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
