package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/readback/readback/internal/writer"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/nats-io/nats.go"

	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage/store"
	"github.com/readback/readback/receipts"
)

// cutAttempts is generous: a purge or an erasure spoils a cut only within the moment that it takes.
const cutAttempts = 20

// Source is an installation to copy. Servers may be writing to it.
type Source struct {
	Dir        datadir.Dir
	ClickHouse *clickhouse.Options
	// NATS is nil for a restored folder that has no journal yet.
	NATS  *nats.Conn
	Vault secrets.Store
}

// Write writes a backup that has everything acknowledged before the call. After an error, no reader accepts what was written.
func (s Source) Write(ctx context.Context, out io.Writer) error {
	db, err := store.OpenUnchanged(ctx, s.ClickHouse)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := inspect(ctx, s.Dir, db); err != nil {
		return fmt.Errorf("a backup of %s could not be restored: %w", s.Dir, err)
	}
	takenAt := time.Now().UTC().Truncate(time.Second)
	snapshot, tail, err := s.cut(ctx, db)
	for n := 1; n < cutAttempts && (errors.Is(err, writer.ErrPurged) || errors.Is(err, record.ErrErasing)); n++ {
		snapshot, tail, err = s.cut(ctx, db)
	}
	if err != nil {
		return err
	}
	defer snapshot.Close()

	// The secrets are read before the files, so that the vault's key is there if they are.
	secrets, err := s.secrets(ctx)
	if err != nil {
		return fmt.Errorf("reading the vault: %w", err)
	}
	files := folderFiles{dir: s.Dir}
	if err := files.list(""); err != nil {
		return err
	}
	w, err := newWriter(out, Manifest{
		Format: format, TakenAt: takenAt, Schema: snapshot.Schema, Parts: snapshot.Rows + uint64(len(tail.Commits)+len(tail.Spans)), LeftOut: files.leftOut,
	})
	if err != nil {
		return err
	}
	if err := files.copyTo(w); err != nil {
		return err
	}
	for i, data := range secrets {
		if err := w.add(fmt.Sprintf("%s/%d.json", kindSecret, i), data); err != nil {
			return err
		}
	}
	if err := copyTables(ctx, snapshot, w); err != nil {
		return err
	}
	for i, commit := range tail.Commits {
		if err := w.add(fmt.Sprintf("%s/%d", kindJournal, tail.After+uint64(i)+1), commit); err != nil {
			return err
		}
	}
	for i, commit := range tail.Spans {
		if err := w.add(fmt.Sprintf("%s/%d", kindSpans, i), commit); err != nil {
			return err
		}
	}
	return w.finish()
}

// cut fixes the tables, and the commits that bring them level with one position of the journal.
func (s Source) cut(ctx context.Context, db *store.Store) (snapshot *store.Snapshot, tail *writer.Tail, err error) {
	tail, catchUp := new(writer.Tail), func(context.Context) error { return nil }
	if s.NATS != nil {
		if tail, err = writer.OpenTail(ctx, s.NATS, db); err != nil {
			return nil, nil, err
		}
		// From here on an erasure spoils the cut, so the spans cannot be those of a run that it has as scrubbed.
		if err := tail.CatchUp(ctx); err != nil {
			return nil, nil, err
		}
		if tail.Spans, err = writer.UnstoredSpans(ctx, s.NATS); err != nil {
			return nil, nil, err
		}
		catchUp = tail.CatchUp
	}
	snapshot, err = db.Snapshot(ctx, catchUp)
	return snapshot, tail, err
}

func copyTables(ctx context.Context, snapshot *store.Snapshot, w *archiveWriter) error {
	var mu sync.Mutex
	n := 0
	return snapshot.Each(ctx, func(table string, block []byte) error {
		mu.Lock()
		defer mu.Unlock()
		n++
		return w.add(fmt.Sprintf("%s/%s/%d.native", kindBlock, table, n), block)
	})
}

func (s Source) secrets(ctx context.Context) (encoded [][]byte, _ error) {
	err := secrets.Each(ctx, s.Vault, func(name string, data []byte) error {
		data, err := wire.Marshal(secret{name, data})
		encoded = append(encoded, data)
		return err
	})
	return encoded, err
}

// inspect checks that a folder's keys fit a store.
func inspect(ctx context.Context, dir datadir.Dir, db *store.Store) (none ledger.Holdings, _ error) {
	pem, err := os.ReadFile(dir.Path(datadir.SigningKey))
	if err != nil {
		return none, err
	}
	signer, err := receipts.LoadSigner(pem)
	if err != nil {
		return none, fmt.Errorf("%s: %w", datadir.SigningKey, err)
	}
	key, err := os.ReadFile(dir.Path(datadir.ContentKey))
	if err != nil {
		return none, err
	}
	contentKey, err := record.LoadContentKey(key)
	if err != nil {
		return none, fmt.Errorf("%s: %w", datadir.ContentKey, err)
	}
	return ledger.Inspect(ctx, db, signer.KeyID(), contentKey)
}
