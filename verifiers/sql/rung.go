// Package sql is the sql rung: it runs one read-only query on PostgreSQL, MySQL, SQLite or ClickHouse, and gives all of its rows or none.
package sql

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/semaphore"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
)

const (
	maxRows = 100_000
	// maxDatabases is how many DSNs keep a pool, of maxConnections each.
	maxDatabases   = 64
	maxConnections = 8
	idleTimeout    = 90 * time.Second
)

// database is a pool of connections. Its errors are *contract.Unresolved.
type database interface {
	query(ctx context.Context, q statement, into *result) error
	close()
}

// Rung declares the rung.
var Rung = reading.Rung{
	Rung: contract.Rung{Name: "sql", About: "Query PostgreSQL, MySQL, SQLite or ClickHouse.", Keys: (*sqlSpec)(nil), AllOrNothing: true, Recognised: true},
	Open: open,
}

// reader reads sql sources.
type reader struct {
	env         *reading.Env
	sqliteTurns *semaphore.Weighted

	mu        sync.Mutex
	databases *simplelru.LRU[string, database]
	closing   sync.WaitGroup
}

func open(env *reading.Env) reading.Reader {
	r := &reader{env: env, sqliteTurns: semaphore.NewWeighted(maxConnections)}
	// Closing waits for queries in progress. The only error is for a size below 1.
	r.databases, _ = simplelru.NewLRU(maxDatabases, func(_ string, db database) { r.closing.Go(db.close) })
	return r
}

// Close drops all connections.
func (r *reader) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.databases.Purge()
	r.closing.Wait()
}

// Read gives the query's rows, each a map from column names.
func (r *reader) Read(ctx context.Context, job reading.Job) (expr.Value, error) {
	s := job.Source.Compiled.(*source)
	args, err := s.args.Expand(job.Read, job.Secrets)
	if err != nil {
		return expr.Value{}, err
	}
	job.Meter.Visit(s.location)
	dsn := s.dsnWith(job.Secrets)
	address := &url.URL{Scheme: "sqlite"} // its path is taken as written
	if !strings.HasPrefix(dsn, sqliteScheme) {
		if address, err = url.Parse(dsn); err != nil {
			return expr.Value{}, errDSN
		}
	}
	done, err := job.Network.Enter(ctx, &url.URL{Scheme: address.Scheme, Host: address.Host})
	if err != nil {
		return expr.Value{}, err
	}
	defer done()
	db, err := r.database(dsn)
	if err != nil {
		return expr.Value{}, err
	}
	// It is no deadline, which ClickHouse's driver would turn into a setting that a read-only user may not send.
	timed, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() { cancel(context.Cause(ctx)) })()
	defer time.AfterFunc(r.env.Timeout, func() { cancel(fmt.Errorf("it took more than %s; narrow it, or add an index", r.env.Timeout)) }).Stop()

	rows := result{meter: job.Meter}
	if err := db.query(timed, statement{s.query, args}, &rows); err != nil && timed.Err() != nil {
		return expr.Value{}, reading.Unresolvedf(readback.ReasonUnreachable, "the query was stopped: %v", context.Cause(timed))
	} else if err != nil {
		return expr.Value{}, err
	}
	if err := job.Meter.Page(rows.bytes); err != nil {
		return expr.Value{}, err
	}
	page, err := job.Page(contract.Reply{Body: expr.List(rows.rows), Now: r.env.Clock.Now()})
	return page.Items, err
}

// errDSN quotes no parser, as their messages may hold the password.
var errDSN = reading.Unresolvedf(readback.ReasonUnreachable,
	"the dsn cannot be used; write sqlite://PATH, or SCHEME://user:password@host:port/database with postgres, mysql or clickhouse as the scheme and special characters percent-encoded")

func (r *reader) database(dsn string) (db database, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if db, ok := r.databases.Get(dsn); ok {
		return db, nil
	}
	switch scheme, rest, _ := strings.Cut(dsn, "://"); scheme {
	case "postgres", "postgresql":
		db, err = openPostgres(dsn, r.env.Timeout)
	case "clickhouse":
		db, err = openClickHouse(dsn, r.env.Timeout)
	case "mysql", "mariadb":
		db, err = openMySQL(dsn, r.env.Timeout)
	case "sqlite":
		return &sqlite{r.env, rest, r.sqliteTurns}, nil
	}
	if _, ours := errors.AsType[*contract.Unresolved](err); ours {
		return nil, err
	} else if db == nil || err != nil {
		return nil, errDSN
	}
	r.databases.Add(dsn, db)
	return db, nil
}

// result gathers rows, and holds them to the limits.
type result struct {
	meter *reading.Meter
	rows  []expr.Value
	bytes int
}

var errTooLarge = reading.Unresolvedf(readback.ReasonTooLarge,
	"the query gives more than %d rows or %d MiB; narrow it, or count in the query", maxRows, reading.MaxPageBytes>>20)

// add takes a row as a JSON object.
func (r *result) add(text []byte) error {
	if r.bytes += len(text); len(r.rows) == maxRows || r.bytes > reading.MaxPageBytes {
		return errTooLarge
	}
	if err := r.meter.Reserve(r.bytes); err != nil {
		return err
	}
	row, err := expr.Decode(text)
	if err != nil {
		return reading.Unresolvedf(readback.ReasonWrongType, "row %d cannot be used: %v", len(r.rows)+1, err)
	}
	r.rows = append(r.rows, row)
	return nil
}

func checkColumns(names []string) error {
	seen := map[string]bool{}
	for _, name := range names {
		if seen[name] {
			return reading.Unresolvedf(readback.ReasonWrongType, "the query has two columns called %q; rename one with AS", name)
		}
		seen[name] = true
	}
	return nil
}

func misfit(format string, args ...any) error {
	return reading.Unresolvedf(readback.ReasonIncomplete, "the query was not run: "+format, args...)
}
