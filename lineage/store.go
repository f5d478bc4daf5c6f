// Package lineage is the lasting record: the ClickHouse schema, its migrations,
// the projection of the journal into it, and every query.
//
// Rows are never updated in place. Each table is a ReplacingMergeTree whose key
// is the row's identity, so projecting the same journal twice changes nothing.
package lineage

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/pressly/goose/v3"
)

// DefaultDatabase is used when the connection's options name none.
const DefaultDatabase = "readback"

//go:embed migrations/*.sql
var migrations embed.FS

// Store reads and writes Readback's tables.
type Store struct {
	conn  driver.Conn
	spans *spanTable
}

// Open creates the database if it is missing and migrates it. A database that a
// newer version has migrated is refused, untouched.
func Open(ctx context.Context, options *clickhouse.Options) (*Store, error) {
	named := *options
	if named.Auth.Database == "" {
		named.Auth.Database = DefaultDatabase
	}
	// Writes are batched here, and must be on disk when they return.
	named.Settings = clickhouse.Settings{}
	maps.Copy(named.Settings, options.Settings)
	named.Settings["async_insert"] = 0
	if err := createDatabase(ctx, named); err != nil {
		return nil, fmt.Errorf("creating the ClickHouse database %q: %w", named.Auth.Database, err)
	}
	if err := migrate(ctx, named); err != nil {
		return nil, fmt.Errorf("ClickHouse database %q: %w", named.Auth.Database, err)
	}
	conn, err := clickhouse.Open(&named)
	if err != nil {
		return nil, fmt.Errorf("connecting to ClickHouse: %w", err)
	}
	return &Store{conn: conn, spans: newSpanTable(conn)}, nil
}

// Close ends the store's connections.
func (s *Store) Close() error { return s.conn.Close() }

// Ping reports whether ClickHouse answers.
func (s *Store) Ping(ctx context.Context) error { return s.conn.Ping(ctx) }

func createDatabase(ctx context.Context, options clickhouse.Options) error {
	name := options.Auth.Database
	options.Auth.Database = "" // naming one that does not exist fails the handshake
	conn, err := clickhouse.Open(&options)
	if err != nil {
		return err
	}
	defer conn.Close()
	// Asking first lets a user who may not create databases use one made for them.
	var found uint64
	err = conn.QueryRow(ctx, "SELECT count() FROM system.databases WHERE name = ?", name).Scan(&found)
	if err != nil || found > 0 {
		return err
	}
	quoted := strings.NewReplacer(`\`, `\\`, "`", "\\`").Replace(name)
	return conn.Exec(ctx, "CREATE DATABASE IF NOT EXISTS `"+quoted+"`")
}

func migrate(ctx context.Context, options clickhouse.Options) error {
	options.MaxOpenConns, options.MaxIdleConns, options.ConnMaxLifetime = 0, 0, 0 // database/sql has its own pool
	db := clickhouse.OpenDB(&options)
	defer db.Close()
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectClickHouse, db, files, goose.WithTableName("migrations"))
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("reading the schema version: %w", err)
	}
	if stored > known {
		return fmt.Errorf("it has schema version %d, from a newer Readback; this one knows up to %d. Upgrade Readback", stored, known)
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrating: %w", err)
	}
	return nil
}
