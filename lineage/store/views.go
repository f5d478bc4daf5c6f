package store

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	chproto "github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/wire"
)

// The bounds on people's queries. Those on the engine's own time and memory are in the profile of its user.
const (
	maxQueryBytes  = 64 << 10
	maxResultRows  = 100_000
	maxResultBytes = 16 << 20
	// A query waits this long for the one before it.
	queryTurnWait = 10 * time.Second
	// queryPatience ends a query that the engine has failed to stop.
	queryPatience = 40 * time.Second
)

const viewsHint = "the views are view_runs, view_checks, view_sources, view_spans and view_decisions"

// Views answers people's own SQL, one query at a time. Two guards keep it to the views:
// its login may read no other table, and a query may be made only of what views_syntax.go lists.
type Views struct {
	store *Store
	conn  driver.Conn
	turn  chan struct{}
	// functions is filled by the first query to have its turn.
	functions *functions
}

// OpenViews takes the options of a user who may only select from the views.
func (s *Store) OpenViews(options *clickhouse.Options) (*Views, error) {
	named := *options
	named.Auth.Database = s.database
	conn, err := clickhouse.Open(&named)
	return &Views{store: s, conn: conn, turn: make(chan struct{}, 1)}, err
}

// Close ends the connection.
func (v *Views) Close() error { return v.conn.Close() }

// Query gives the whole answer to one SELECT, or none of it.
func (v *Views) Query(caller context.Context, query string) (rpc.SQLResult, error) {
	switch query = strings.TrimSpace(query); {
	case query == "":
		return rpc.SQLResult{}, readback.Invalidf("the query is empty; %s", readback.Ours(viewsHint))
	case len(query) > maxQueryBytes:
		return rpc.SQLResult{}, readback.TooLargef("the query is over %d bytes", readback.Ours(maxQueryBytes))
	}
	select {
	case v.turn <- struct{}{}:
		defer func() { <-v.turn }()
	case <-time.After(queryTurnWait):
		return rpc.SQLResult{}, readback.Unavailablef("another query is running; send this one again shortly")
	case <-caller.Done():
		return rpc.SQLResult{}, caller.Err()
	}
	// The driver would turn a deadline into a setting, which this user may not change.
	ctx, cancel := context.WithCancel(context.WithoutCancel(caller))
	defer cancel()
	defer context.AfterFunc(caller, cancel)()
	defer time.AfterFunc(queryPatience, cancel).Stop()
	result, err := v.answer(ctx, cancel, query)
	if err != nil {
		return rpc.SQLResult{}, explainRefusal(err)
	}
	return result, nil
}

func (v *Views) answer(ctx context.Context, abandon func(), query string) (result rpc.SQLResult, err error) {
	if v.functions == nil {
		if v.functions, err = v.store.harmlessFunctions(ctx); err != nil {
			return result, err
		}
	}
	// This leaves exactly one statement, without comments or a semicolon, which can go in brackets.
	if err := v.conn.QueryRow(ctx, "SELECT formatQuery(?)", query).Scan(&query); err != nil {
		return result, err
	}
	tree, err := collect(ctx, v.conn, column[string], "EXPLAIN AST "+query)
	if err == nil {
		err = v.functions.admit(query, tree)
	}
	if err != nil {
		return result, err
	}
	result.Columns, err = collect(ctx, v.conn, func(rows driver.Rows) (c rpc.SQLColumn, err error) {
		err = rows.Scan(&c.Name, &c.Type)
		return c, err
	}, "DESCRIBE ("+query+")")
	if err != nil {
		return result, err
	}
	// The engine writes the values, as the driver cannot read every type.
	size := 0
	result.Rows, err = collect(ctx, v.conn, func(rows driver.Rows) (row []json.RawMessage, _ error) {
		text, err := column[[]byte](rows)
		if size += len(text); size > maxResultBytes {
			abandon()
			return nil, errLargeResult
		}
		err = errors.Join(err, wire.Unmarshal(text, &row))
		return row, err
	}, "SELECT formatRowNoNewline('JSONCompactEachRow', *) FROM ("+query+") LIMIT "+strconv.Itoa(maxResultRows+1))
	if len(result.Rows) > maxResultRows {
		return result, errLargeResult
	}
	return result, err
}

var errLargeResult = readback.Invalidf("the answer is over %d rows or %d MiB; add a WHERE, a GROUP BY or a LIMIT", readback.Ours(maxResultRows), readback.Ours(maxResultBytes>>20))

// afterCause begins the part of a message that quotes the query as it was run, or lists all that the parser would take.
var afterCause = regexp.MustCompile(`(?s)[.:,]? ?(In scope SELECT|in scope SELECT|[Ww]hile executing|Expected one of|In function formatQuery).*`)

// suggestion may follow that part.
var suggestion = regexp.MustCompile(`\. Maybe you meant: \[[\w', .]*\]`)

// explainRefusal makes what the engine says of a query the caller's problem.
func explainRefusal(err error) error {
	refusal, ok := errors.AsType[*clickhouse.Exception](err)
	if !ok {
		return err
	}
	switch chproto.Error(refusal.Code) {
	case chproto.ErrAccessDenied, chproto.ErrUnknownTable:
		return readback.Invalidf("the query names a table that is not a view; %s", readback.Ours(viewsHint))
	case chproto.ErrReadonly, chproto.ErrUnknownSetting:
		return errSettings
	case chproto.ErrTimeoutExceeded, chproto.ErrTooSlow:
		return readback.Invalidf("the query takes too long; narrow it, for instance by opened_at or started_at")
	case chproto.ErrMemoryLimitExceeded, chproto.ErrTooManyRowsOrBytes:
		return readback.Invalidf("the query needs too much memory or disk; narrow it, for instance by opened_at or started_at")
	}
	return readback.Invalidf("the query failed: %.1000s", afterCause.ReplaceAllStringFunc(refusal.Message, suggestion.FindString))
}
