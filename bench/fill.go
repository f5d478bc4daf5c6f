package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/readback/readback/internal/record"

	"github.com/ClickHouse/clickhouse-go/v2"
	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/engine"
	"github.com/readback/readback/internal/engine/progress"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/lineage/store"
	"github.com/readback/readback/promotion"
	"github.com/readback/readback/receipts"
)

const (
	fillBatch = 10_000
	mergePoll = 250 * time.Millisecond
)

// fill adds finished runs to a store that has only its first, with the server stopped meanwhile.
func (s *stage) fill(ctx context.Context) error {
	if err := s.foundCohorts(ctx); err != nil {
		return err
	}
	// This also leaves nothing in the journal that a restart would project over the new counters.
	if err := s.checkStored(ctx); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "filling a store with %d runs\n", s.filled)
	began := time.Now()
	if err := s.offline(ctx, func(db *store.Store) error { return (&filler{stage: s, store: db}).run(ctx) }); err != nil {
		return err
	}
	s.report("filling the store", "%.1f s", time.Since(began).Seconds())
	for _, c := range s.cohorts {
		if c.contract == contractName {
			addCounts(&s.expected, c.filled)
		} else {
			s.elsewhere += c.filled.Runs
		}
	}
	return s.checkStored(ctx)
}

// offline stops the server, lends its store to work, and starts it again.
func (s *stage) offline(ctx context.Context, work func(*store.Store) error) error {
	if err := s.stop(); err != nil {
		return err
	}
	e, err := engine.Start(ctx, engine.Config{Dir: filepath.Join(s.data(), "clickhouse"), Library: s.library})
	if err != nil {
		return err
	}
	db, err := store.Open(ctx, e.Options())
	if err == nil {
		err = errors.Join(work(db), db.Close(), awaitMerges(ctx, e))
	}
	if err := errors.Join(err, e.Close()); err != nil {
		return err
	}
	return s.start(ctx)
}

// awaitMerges keeps the work left over from bulk inserts out of the measurements.
func awaitMerges(ctx context.Context, e *engine.Engine) (err error) {
	conn, err := clickhouse.Open(e.Options())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	fmt.Fprintln(os.Stderr, "waiting for ClickHouse's merges")
	for merges := uint64(1); merges > 0 && err == nil; {
		time.Sleep(mergePoll)
		err = conn.QueryRow(ctx, "SELECT count() FROM system.merges").Scan(&merges)
	}
	return err
}

// A filler writes runs as the writer would have, through the server's own signing and projection.
type filler struct {
	*stage
	store     *store.Store
	signer    *receipts.Signer
	watermark uint64
	entries   []record.Entry
	counters  counters
	tree      receipts.Frontier
	began     time.Time
}

// counters and standing are as much of the writer's entries as filled runs change.
type (
	counters struct {
		Runs   uint64 `json:"runs"`
		Leaves uint64 `json:"leaves"`
	}
	outcomes struct {
		Finished  int `json:"finished"`
		FalseDone int `json:"false_done"`
	}
	standing struct {
		Tally    promotion.Tally `json:"tally"`
		Outcomes outcomes        `json:"outcomes"`
		Stale    bool            `json:"stale"`
	}
	unregistered struct {
		readback.Counts
		Outcomes outcomes `json:"outcomes"`
	}
)

func (f *filler) run(ctx context.Context) error {
	if err := f.load(ctx); err != nil {
		return err
	}
	bar := progress.OnTerminal(os.Stderr, "runs filled")
	defer bar.End()
	// One batch is stored while the next is signed.
	storing, storeCtx := errgroup.WithContext(ctx)
	storing.SetLimit(1)
	for from := 0; from < f.filled && storeCtx.Err() == nil; from += fillBatch {
		events, err := f.signBatch(from, min(fillBatch, f.filled-from))
		storing.Go(func() error {
			if err != nil {
				return err
			}
			return f.keep(storeCtx, from, events)
		})
		bar.Show(uint64(from), uint64(f.filled))
	}
	if err := errors.Join(storing.Wait(), ctx.Err()); err != nil {
		return err
	}
	return f.settle(ctx)
}

func (f *filler) load(ctx context.Context) error {
	key, err := os.ReadFile(filepath.Join(f.data(), datadir.SigningKey))
	if err != nil {
		return err
	}
	if f.signer, err = receipts.LoadSigner(key); err != nil {
		return err
	}
	if f.watermark, err = f.store.Watermark(ctx); err != nil {
		return err
	}
	if f.entries, err = f.store.Entries(ctx); err != nil {
		return err
	}
	for _, c := range f.cohorts {
		for verdict, id := range c.samples {
			found, err := f.store.Find(ctx, []record.Handle{record.HandleOf(id)})
			if err != nil || len(found) != 1 {
				return errors.Join(fmt.Errorf("the sample run %s is not in the store", id), err)
			}
			c.models[verdict] = found[0]
		}
	}
	f.began = time.Now().UTC()
	return errors.Join(
		amend(f.entries, "counters", "", func(c *counters) { f.counters = *c }),
		amend(f.entries, record.TreeKind, "", func(t *receipts.Frontier) { f.tree = *t }))
}

// signBatch makes n runs from an index on, and appends their receipts to the log.
func (f *filler) signBatch(from, n int) (record.Events, error) {
	events := record.Events{Runs: make([]*record.Record, n), Leaves: make([]record.Leaf, n)}
	ordinals := make([]int, n)
	for i := range ordinals {
		c := f.cohortOf(from + i)
		addCounts(&c.filled, countOf(verdictOf(from+i)))
		ordinals[i] = len(c.samples) + c.filled.Runs
	}
	var signing errgroup.Group
	for worker, workers := 0, runtime.NumCPU(); worker < workers; worker++ {
		signing.Go(func() (err error) {
			for i := worker; i < n && err == nil; i += workers {
				events.Runs[i], events.Leaves[i], err = f.signedRun(from+i, ordinals[i])
			}
			return err
		})
	}
	if err := signing.Wait(); err != nil {
		return events, err
	}
	for i := range events.Leaves {
		events.Leaves[i].Hashes = record.JoinHashes(f.tree.Append(events.Leaves[i].Bundle))
	}
	return events, nil
}

func (f *filler) keep(ctx context.Context, from int, events record.Events) error {
	var spans []prov.Span
	var edges []prov.Edge
	for i, r := range events.Runs {
		spans = append(spans, spansOf(&r.Run)...)
		edges = append(edges, f.edgesOf(from+i, &spans[len(spans)-1])...)
	}
	all, ctx := errgroup.WithContext(ctx)
	all.Go(func() error { return f.store.Project(ctx, f.watermark, events) })
	all.Go(func() error { return f.store.InsertSpans(ctx, spans) })
	all.Go(func() error { return f.store.InsertEdges(ctx, edges) })
	return all.Wait()
}

// settle raises the writer's counts. It decides nothing: the server does, from the counts, when it starts.
func (f *filler) settle(ctx context.Context) error {
	n := uint64(f.filled)
	err := errors.Join(
		amend(f.entries, "counters", "", func(c *counters) { c.Runs, c.Leaves = c.Runs+n, c.Leaves+n }),
		amend(f.entries, record.TreeKind, "", func(t *receipts.Frontier) { *t = f.tree }))
	for index, c := range f.cohorts {
		add := func(o *outcomes) { o.Finished, o.FalseDone = o.Finished+c.filled.Runs, o.FalseDone+c.filled.FalseDone }
		if c.registration == 0 {
			err = errors.Join(err, amend(f.entries, "tally", "", func(t *unregistered) { addCounts(&t.Counts, c.filled); add(&t.Outcomes) }))
			continue
		}
		err = errors.Join(err, amend(f.entries, "progress", record.RegistrationKey(c.family, c.registration), func(p *standing) {
			for i := range f.filled {
				if f.cohortOf(i) != f.cohorts[index] {
					continue
				}
				class := promotion.Clean
				if verdictOf(i) == readback.Refuted {
					class = promotion.Failed
				}
				p.Tally.Finish(p.Tally.Open(), class)
			}
			add(&p.Outcomes)
			p.Stale = true
		}))
	}
	if err != nil {
		return err
	}
	// Among entries of one journal position, the last inserted wins.
	return f.store.Project(ctx, f.watermark, record.Events{Entries: f.entries})
}

// amend changes the fields that T has in an entry's body, and keeps the rest. With no key, it takes the first of its kind.
func amend[T any](entries []record.Entry, kind, key string, change func(*T)) error {
	for i, e := range entries {
		if e.Kind != kind || key != "" && e.Key != key {
			continue
		}
		var part T
		var whole map[string]json.RawMessage
		if err := errors.Join(wire.Unmarshal(e.Body, &part), wire.Unmarshal(e.Body, &whole)); err != nil {
			return fmt.Errorf("%s %q: %w", kind, e.Key, err)
		}
		change(&part)
		changed, err := wire.Marshal(part)
		if err == nil {
			err = wire.Unmarshal(changed, &whole)
		}
		if err == nil {
			entries[i].Body, err = wire.Marshal(whole)
		}
		return err
	}
	return fmt.Errorf("the store has no %s %q", kind, key)
}
