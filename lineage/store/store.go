// Package store is the lasting record in ClickHouse: the schema, its migrations, its replicas and all SQL.
//
// Start at [Open], and at [Store.Project], which stores what the journal has committed.
// tables.go names the columns that each insert gives.
//
// Rows are never updated in place. Each table is a ReplacingMergeTree whose key
// is the row's identity, so projecting the same journal twice changes nothing. Spans
// are the exception: they are kept in the order of arrival, and reads pass over copies.
package store

import (
	"context"
	"fmt"
	"maps"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback/internal/gather"
	"github.com/readback/readback/internal/record"
)

// DefaultDatabase is used when the connection's options name none.
const DefaultDatabase = "readback"

// Store reads and writes Readback's tables.
type Store struct {
	conn     driver.Conn
	database string
	// accounts lets concurrent verdicts share a query.
	accounts *gather.Group[accountKey, map[accountKey][]record.SpanGroup]
}

// Open creates the database if it is missing and migrates it. A database that a
// newer version has migrated is refused, untouched. Several hosts need a
// Replicated database, which gets replicated tables.
func Open(ctx context.Context, options *clickhouse.Options) (*Store, error) {
	return open(ctx, clickhouse.Open, options)
}

func open(ctx context.Context, connect connector, options *clickhouse.Options) (*Store, error) {
	s, err := dial(ctx, connect, options)
	if err != nil {
		return nil, err
	}
	if err = s.checkFinished(ctx); err == nil {
		err = s.migrateTo(ctx, newestSchema)
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// dial leaves the tables as they are.
func dial(ctx context.Context, connect connector, options *clickhouse.Options) (*Store, error) {
	named := *options
	if named.Auth.Database == "" {
		named.Auth.Database = DefaultDatabase
	}
	// Writes are batched here, and must be on disk when they return.
	named.Settings = clickhouse.Settings{}
	maps.Copy(named.Settings, options.Settings)
	named.Settings["async_insert"] = 0
	conn, err := connectDatabase(ctx, connect, named)
	if err != nil {
		return nil, fmt.Errorf("ClickHouse database %q: %w", named.Auth.Database, err)
	}
	s := &Store{conn: conn, database: named.Auth.Database}
	s.accounts = gather.New(maxWaitingAccounts, accountTimeout, s.readAccounts)
	return s, nil
}

func (s *Store) migrateTo(ctx context.Context, version int64) error {
	err := migrate(ctx, s.conn, version)
	if r, replicated := s.conn.(*replicas); replicated && err == nil {
		err = r.settle(ctx)
	}
	if err == nil && version == newestSchema {
		err = s.moveSpans(ctx)
	}
	if err != nil {
		return fmt.Errorf("ClickHouse database %q: %w", s.database, err)
	}
	return nil
}

// Close ends the store's connections.
func (s *Store) Close() error { return s.conn.Close() }

// Ping reports whether ClickHouse answers.
func (s *Store) Ping(ctx context.Context) error { return s.conn.Ping(ctx) }
