package store

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	chproto "github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/pressly/goose/v3"
)

// versionTable lists the migrations that have run.
const versionTable = "migrations"

// Servers that start together may each run a migration, so every statement must be harmless when repeated.
//
//go:embed migrations/*.sql
var migrations embed.FS

// tableNames gives every table that the migrations create.
var tableNames = sync.OnceValue(func() []string {
	created := regexp.MustCompile(`(?:CREATE TABLE IF NOT EXISTS|RENAME TABLE IF EXISTS \w+ TO) (\w+)`)
	names := []string{versionTable}
	files, _ := fs.Glob(migrations, "migrations/*.sql") // embedded files cannot fail
	for _, file := range files {
		text, _ := migrations.ReadFile(file)
		for _, match := range created.FindAllSubmatch(text, -1) {
			names = append(names, string(match[1]))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
})

// newestSchema stands for the last migration, whichever that is.
const newestSchema = math.MaxInt64

func migrate(ctx context.Context, conn driver.Conn, version int64) error {
	db := sql.OpenDB(sqlConn{conn})
	defer db.Close()
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectClickHouse, db, files, goose.WithTableName(versionTable), goose.WithIsolateDDL(true))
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
	if version > known && version != newestSchema {
		return fmt.Errorf("the backup has schema version %d, from a newer Readback; this one knows up to %d. Upgrade Readback", version, known)
	}
	if _, err := provider.UpTo(ctx, version); err != nil {
		return fmt.Errorf("migrating: %w", err)
	}
	return nil
}

// sqlConn lends the store's connection to goose, whose own table is then created, written and read like any other.
type sqlConn struct{ conn driver.Conn }

func (c sqlConn) Connect(context.Context) (sqldriver.Conn, error) { return c, nil }
func (c sqlConn) Open(string) (sqldriver.Conn, error)             { return c, nil }
func (c sqlConn) Driver() sqldriver.Driver                        { return c }
func (sqlConn) Prepare(string) (sqldriver.Stmt, error)            { return nil, errors.ErrUnsupported }
func (sqlConn) Begin() (sqldriver.Tx, error)                      { return nil, errors.ErrUnsupported }
func (sqlConn) Close() error                                      { return nil }

func (c sqlConn) ExecContext(ctx context.Context, query string, args []sqldriver.NamedValue) (sqldriver.Result, error) {
	err := c.conn.Exec(ctx, query, plainValues(args)...)
	// RENAME has no IF NOT EXISTS.
	if refusal, ok := errors.AsType[*clickhouse.Exception](err); ok && refusal.Code == int32(chproto.ErrTableAlreadyExists) && strings.Contains(query, "RENAME TABLE") {
		err = nil
	}
	return sqldriver.ResultNoRows, err
}

func (c sqlConn) QueryContext(ctx context.Context, query string, args []sqldriver.NamedValue) (sqldriver.Rows, error) {
	rows, err := c.conn.Query(ctx, query, plainValues(args)...)
	return sqlRows{rows}, err
}

func plainValues(args []sqldriver.NamedValue) []any {
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = arg.Value
	}
	return values
}

type sqlRows struct{ driver.Rows }

func (r sqlRows) Next(values []sqldriver.Value) error {
	if !r.Rows.Next() {
		if err := r.Err(); err != nil {
			return err
		}
		return io.EOF
	}
	targets := make([]any, len(values))
	for i, column := range r.ColumnTypes() {
		targets[i] = reflect.New(column.ScanType()).Interface()
	}
	err := r.Scan(targets...)
	for i, target := range targets {
		values[i] = reflect.ValueOf(target).Elem().Interface()
	}
	return err
}
