package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/readback/readback/internal/engine"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/ledger"
	"github.com/readback/readback/lineage"
	"github.com/readback/readback/receipts"
)

const (
	fillBatch = 20_000
	mergePoll = 250 * time.Millisecond
)

// filledKey is the key of the filled run with that index, from 0.
func (s *stage) filledKey(i int) string { return fmt.Sprintf("old_%x_%d", s.seed, i) }

// fill adds finished runs to a store that has only its first, with the server stopped meanwhile.
func (s *stage) fill(ctx context.Context) error {
	// This also leaves nothing in the journal that a restart would project over the new counters.
	if err := s.checkStored(ctx); err != nil {
		return err
	}
	began := time.Now()
	if err := s.offline(ctx, func(store *lineage.Store) error { return s.copyFirstRun(ctx, store) }); err != nil {
		return err
	}
	s.report("filling the store", "%.1f s", time.Since(began).Seconds())
	s.expected.Runs += s.filled
	s.expected.Verified += s.filled
	return s.checkStored(ctx)
}

// offline stops the server, lends its store to work, and starts it again.
func (s *stage) offline(ctx context.Context, work func(*lineage.Store) error) error {
	if err := s.stop(); err != nil {
		return err
	}
	e, err := engine.Start(ctx, engine.Config{Dir: filepath.Join(s.data(), "clickhouse"), Library: s.library})
	if err != nil {
		return err
	}
	store, err := lineage.Open(ctx, e.Options())
	if err == nil {
		err = errors.Join(work(store), store.Close(), awaitMerges(ctx, e))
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

// copyFirstRun projects copies of a run that went the real way. Their leaves
// repeat its receipt, which therefore does not attest them, so that filling needs no signing.
func (s *stage) copyFirstRun(ctx context.Context, store *lineage.Store) error {
	found, findErr := store.Find(ctx, []ledger.Handle{ledger.HandleOf(ledger.IDOf(contractName, s.first.claim.Key))})
	bundle, leafErr := store.Leaf(ctx, 0)
	watermark, watermarkErr := store.Watermark(ctx)
	entries, entriesErr := store.Entries(ctx)
	if err := errors.Join(findErr, leafErr, watermarkErr, entriesErr); err != nil {
		return err
	}
	if len(found) != 1 {
		return errors.New("the first run is not in the store")
	}
	var tree receipts.Frontier
	tree.Append(bundle)
	hashes := make([][]byte, s.filled)
	for i := range hashes {
		hashes[i] = ledger.JoinHashes(tree.Append(bundle))
	}
	what, batches := fmt.Sprintf("filling a store with %d runs", s.filled), (s.filled+fillBatch-1)/fillBatch
	if _, err := timeCalls(ctx, what, batches, min(runtime.NumCPU(), 4), func(ctx context.Context, batch int) error {
		var events ledger.Events
		for i := batch * fillBatch; i < min((batch+1)*fillBatch, s.filled); i++ {
			r, err := s.copyRun(*found[0], i)
			if err != nil {
				return err
			}
			events.Runs = append(events.Runs, r)
			events.Leaves = append(events.Leaves, ledger.Leaf{Index: r.Receipts[0].Leaf, Kind: ledger.LeafReceipt, RunPosition: r.Position, Bundle: bundle, Hashes: hashes[i]})
		}
		return store.Project(ctx, watermark, events)
	}); err != nil {
		return err
	}
	for i, e := range entries {
		var err error
		if e.Kind == ledger.TreeKind {
			entries[i].Body, err = wire.Marshal(tree)
		} else {
			entries[i].Body, err = raise(e.Body, countedIn[e.Kind], s.filled)
		}
		if err != nil {
			return fmt.Errorf("%s %q: %w", e.Kind, e.Key, err)
		}
	}
	// Among entries of one journal position, the last inserted wins.
	return store.Project(ctx, watermark, ledger.Events{Entries: entries})
}

// copyRun gives the copy its own key, id, position, trace, salt, digests and leaf.
func (s *stage) copyRun(r ledger.Record, i int) (*ledger.Record, error) {
	r.Key = s.filledKey(i)
	r.ID = ledger.IDOf(r.Contract, r.Key)
	r.Position += uint64(i) + 1
	noise := sha256.Sum256([]byte(r.Key))
	r.TraceID = hex.EncodeToString(noise[:16])
	r.Traceparent = "00-" + r.TraceID + "-" + hex.EncodeToString(noise[16:24]) + "-01"
	r.Salt = receipts.NewSalt()
	r.Sources, r.Receipts = slices.Clone(r.Sources), slices.Clone(r.Receipts)
	r.Sources[0].Digest = receipts.Digest(r.Salt, r.Sources[0].Value)
	noise = sha256.Sum256(noise[:])
	r.Receipts[0].Digest = hex.EncodeToString(noise[:])
	r.Receipts[0].Leaf += uint64(i) + 1
	data, err := wire.Marshal(&r)
	if err != nil {
		return nil, err
	}
	return ledger.DecodeRecord(data)
}

// countedIn names the fields, by kind of entry, that each verified run adds one to.
var countedIn = map[string][]string{"counters": {"runs", "leaves"}, "tally": {"runs", "verified"}}

func raise(body []byte, fields []string, by int) ([]byte, error) {
	if len(fields) == 0 {
		return body, nil
	}
	var entry map[string]json.RawMessage
	if err := wire.Unmarshal(body, &entry); err != nil {
		return nil, err
	}
	for _, field := range fields {
		n, err := strconv.Atoi(string(entry[field]))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", field, err)
		}
		entry[field] = strconv.AppendInt(nil, int64(n+by), 10)
	}
	return wire.Marshal(entry)
}
