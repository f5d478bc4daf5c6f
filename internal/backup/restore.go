package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/readback/readback/internal/writer"

	"github.com/ClickHouse/clickhouse-go/v2"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage/store"
	"github.com/readback/readback/receipts"
)

// Target is where a backup is restored, and on which terms.
type Target struct {
	Data string
	// ClickHouse starts or names the database. It is called once the folder is locked.
	ClickHouse func(datadir.Dir) (options *clickhouse.Options, stop func(), err error)
	// Checkpoint, if not nil, is a signed checkpoint that the restored log must begin with.
	Checkpoint []byte
	// RevokeTokens ends every token, so that none can be confirmed.
	RevokeTokens bool
}

// Restored is what came back.
type Restored struct {
	Manifest
	Runs   uint64 `json:"runs"`
	Leaves uint64 `json:"leaves"`
	// Tokens names those that are not revoked. The first server suspends them.
	Tokens []string `json:"tokens"`
}

// Restore fills a new or empty folder, and a database without tables. If it fails, it leaves both empty.
// It needs no NATS: the journal's tail is projected here, and the first writer starts a journal that continues the store.
func (t Target) Restore(ctx context.Context, r *Reader) (restored Restored, err error) {
	var earlier receipts.Checkpoint
	if t.Checkpoint != nil {
		// Whoever signed it, it can only make the restore stricter.
		if earlier, err = receipts.ParseCheckpointUnsafe(t.Checkpoint); err != nil {
			return restored, err
		}
	}
	err = datadir.Fill(ctx, t.Data, func(dir datadir.Dir) error {
		options, stop, err := t.ClickHouse(dir)
		if err != nil {
			return err
		}
		defer stop()
		return store.Fill(ctx, options, r.Schema, func(f *store.Filling) (err error) {
			if err := unpack(ctx, r, dir, f); err != nil {
				return err
			}
			if restored, err = t.settle(ctx, dir, f.Store, earlier); err != nil {
				return err
			}
			name, err := writer.MarkRestored(ctx, f.Store)
			if err != nil {
				return err
			}
			return dir.Write(datadir.Restored, []byte(name))
		})
	})
	restored.Manifest = r.Manifest
	return restored, err
}

func unpack(ctx context.Context, r *Reader, dir datadir.Dir, f *store.Filling) error {
	replay := writer.Replay{Store: f.Store}
	err := r.each(func(m member) error {
		switch m.kind {
		case kindFile:
			return dir.Write(m.name, m.data)
		case kindSecret:
			var s secret
			if err := wire.Unmarshal(m.data, &s); err != nil {
				return damaged(err)
			}
			_, err := secrets.Files(dir).Put(ctx, s.Name, s.Data, 0)
			return err
		case kindBlock:
			return f.Insert(ctx, m.folder(), m.data)
		}
		// The tables are in, in their own schema. Commits are projected into today's.
		if err := f.Migrate(ctx); err != nil {
			return err
		}
		if m.kind == kindSpans {
			return replay.AddSpans(ctx, m.data)
		}
		position, _ := m.position() // the reader has checked it
		return replay.Add(ctx, position, slices.Clone(m.data))
	})
	if err != nil {
		return err
	}
	if err := f.Migrate(ctx); err != nil {
		return err
	}
	return replay.Flush(ctx)
}

// settle recounts the store against its own state, and applies the target's terms.
func (t Target) settle(ctx context.Context, dir datadir.Dir, db *store.Store, earlier receipts.Checkpoint) (none Restored, _ error) {
	if t.RevokeTokens {
		if err := ledger.RevokeAllTokens(ctx, db, time.Now()); err != nil {
			return none, err
		}
	}
	held, err := inspect(ctx, dir, db)
	if err != nil {
		return none, fmt.Errorf("the backup cannot be used: %w", err)
	}
	runs, leaves, err := db.Recount(ctx)
	if err != nil {
		return none, err
	}
	if runs != held.Runs || leaves != held.Leaves {
		return none, fmt.Errorf("the backup is not whole: it has %d of %d runs, and %d of %d leaves", runs, held.Runs, leaves, held.Leaves)
	}
	slices.Sort(held.LiveTokens)
	return Restored{Runs: runs, Leaves: leaves, Tokens: held.LiveTokens}, checkBegins(ctx, db, leaves, earlier)
}

func checkBegins(ctx context.Context, db *store.Store, leaves uint64, earlier receipts.Checkpoint) error {
	if earlier.Size == 0 {
		return nil
	}
	if earlier.Size > leaves {
		return fmt.Errorf("the backup's log has %d leaves and the checkpoint has %d, so new receipts would fork the log; use a later backup, or leave out --checkpoint to accept that",
			leaves, earlier.Size)
	}
	root, err := tlog.TreeHash(int64(earlier.Size), db.TreeHashes(ctx))
	if err == nil && root != earlier.Root {
		err = errors.New("the backup's log does not begin with the checkpoint: it is another log, or a fork")
	}
	return err
}
