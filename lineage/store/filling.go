package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

const (
	// unfinishedTable marks a database for as long as it is being filled.
	unfinishedTable = "unfinished_restore"
	dropPatience    = time.Minute
)

// Filling is a store that is being made from the blocks of a [Snapshot].
type Filling struct {
	*Store
	migrated bool
}

// Fill has fill write into a database that has none of Readback's tables, which it first gives those of a schema version.
// If fill fails, they are dropped again. If the process dies, no server opens the database.
func Fill(ctx context.Context, options *clickhouse.Options, schema int64, fill func(*Filling) error) error {
	s, err := dial(ctx, clickhouse.Open, options)
	if err != nil {
		return err
	}
	defer s.Close()
	if have, err := s.ownTables(ctx); err != nil {
		return err
	} else if len(have) > 0 {
		return fmt.Errorf("the ClickHouse database is not empty: it has the table %s. A restore replaces nothing; drop the database, or name another", have[0])
	}
	// Of two restores at once, one fails here.
	if err := s.conn.Exec(ctx, "CREATE TABLE "+unfinishedTable+" (mark Bool) ENGINE = Null"); err != nil {
		return err
	}
	if err = s.migrateTo(ctx, schema); err == nil {
		err = fill(&Filling{Store: s})
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dropPatience)
	defer cancel()
	if err != nil {
		if dropErr := s.dropRecords(ctx); dropErr != nil {
			return errors.Join(err, fmt.Errorf("the database is left unfinished, and must be dropped: %w", dropErr))
		}
	}
	return errors.Join(err, s.conn.Exec(ctx, "DROP TABLE "+unfinishedTable+" SYNC"))
}

func (s *Store) ownTables(ctx context.Context) ([]string, error) {
	return collect(ctx, s.conn, column[string], "SELECT name FROM system.tables WHERE database = currentDatabase() AND has(?, name) ORDER BY name",
		append(slices.Clip(tableNames()), unfinishedTable, spanIndexer))
}

func (s *Store) dropRecords(ctx context.Context) error {
	tables, err := s.ownTables(ctx)
	for _, table := range tables {
		if table != unfinishedTable {
			err = errors.Join(err, s.conn.Exec(ctx, "DROP TABLE "+table+" SYNC"))
		}
	}
	return err
}

func (s *Store) checkFinished(ctx context.Context) error {
	tables, err := s.ownTables(ctx)
	if slices.Contains(tables, unfinishedTable) {
		return errors.New("a restore into the ClickHouse database did not finish; drop the database, and restore again")
	}
	return err
}

// Insert adds a block's rows to a table.
func (f *Filling) Insert(ctx context.Context, table string, data []byte) error {
	if err := f.insertBlock(ctx, table, data); err != nil {
		return fmt.Errorf("restoring the table %.80q: %w", table, err)
	}
	return nil
}

func (f *Filling) insertBlock(ctx context.Context, name string, data []byte) error {
	block, err := decodeBlock(data)
	if err != nil {
		return err
	}
	if name == versionTable || slices.ContainsFunc(append([]string{name}, block.ColumnsNames()...), func(name string) bool { return word.FindString(name) != name }) {
		return errors.New("no backup has such a table or column")
	}
	batch, err := f.conn.PrepareBatch(ctx, table{quoteName(name), quoteNames(block.ColumnsNames())}.insertStatement())
	if err != nil {
		return err
	}
	defer batch.Close()
	values := make([]any, len(block.Columns))
	for row := range block.Rows() {
		for i, c := range block.Columns {
			values[i] = c.Row(row, false)
		}
		if err := batch.Append(values...); err != nil {
			return err
		}
	}
	return batch.Send()
}

// Migrate brings the tables to this version's schema, once all blocks are in.
func (f *Filling) Migrate(ctx context.Context) error {
	if f.migrated {
		return nil
	}
	f.migrated = true
	return f.migrateTo(ctx, newestSchema)
}
