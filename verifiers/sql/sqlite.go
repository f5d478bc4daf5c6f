package sql

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"github.com/cenkalti/backoff/v5"
	"github.com/ncruces/go-sqlite3"
	"github.com/shopspring/decimal"
	"golang.org/x/sync/semaphore"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
)

const (
	sqliteScheme = "sqlite://"
	// lockPatience is how long a read waits for a writer to let go.
	lockPatience = 5 * time.Second
)

// sqlite keeps nothing open between queries, so it holds no lock and never reads a file that has been replaced.
type sqlite struct {
	env  *reading.Env
	path string
	// turns is shared by all SQLite files, as each query may take 256 MiB of this process.
	turns *semaphore.Weighted
}

func (*sqlite) close() {}

func (s *sqlite) query(ctx context.Context, q statement, into *result) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = time.Millisecond, 100*time.Millisecond
	_, err := backoff.Retry(ctx, func() (none struct{}, err error) {
		into.rows, into.bytes = nil, 0
		if err = s.attempt(ctx, q, into); err != nil && !errors.Is(err, sqlite3.BUSY) {
			err = backoff.Permanent(err)
		}
		return none, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(lockPatience))
	return explainSQLite(err)
}

func (s *sqlite) attempt(ctx context.Context, q statement, into *result) (err error) {
	if err := s.turns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.turns.Release(1)
	// The library panics when a connection has used up its memory, and if a damaged file leads it out of bounds.
	defer func() {
		if cause := recover(); cause != nil {
			err = reading.Unresolvedf(readback.ReasonTooLarge, "SQLite gave up; narrow the query, or check that the file is sound: %v", cause)
		}
	}()
	return viewSQLite(s.env, s.path, func(conn *sqlite3.Conn) error {
		conn.SetInterrupt(ctx)
		return selectFrom(conn, q, into)
	})
}

// onlySelect lets a statement do nothing but read tables. That leaves out ATTACH, VACUUM and every pragma.
func onlySelect(action sqlite3.AuthorizerActionCode, _, _, _, _ string) sqlite3.AuthorizerReturnCode {
	switch action {
	case sqlite3.AUTH_SELECT, sqlite3.AUTH_READ, sqlite3.AUTH_FUNCTION, sqlite3.AUTH_RECURSIVE:
		return sqlite3.AUTH_OK
	default:
		return sqlite3.AUTH_DENY
	}
}

func selectFrom(conn *sqlite3.Conn, q statement, into *result) error {
	conn.Limit(sqlite3.LIMIT_LENGTH, reading.MaxPageBytes)
	if err := errors.Join(conn.Exec("PRAGMA temp_store = memory"), conn.SetAuthorizer(onlySelect)); err != nil {
		return err
	}
	stmt, rest, err := conn.Prepare(q.Text)
	if err != nil {
		return err
	}
	defer func() { _ = stmt.Close() }()
	if second, _, err := conn.Prepare(rest); second != nil || err != nil {
		_ = second.Close()
		return misfit("it must be one statement")
	}
	if err := bindSQLite(stmt, q.Args); err != nil {
		return err
	}
	names, cells := make([]string, stmt.ColumnCount()), make([]any, stmt.ColumnCount())
	for i := range names {
		names[i] = stmt.ColumnName(i)
	}
	if err := checkColumns(names); err != nil {
		return err
	}
	for stmt.Step() {
		if err := stmt.Columns(cells...); err != nil {
			return err
		}
		for i, cell := range cells {
			if blob, ok := cell.([]byte); ok {
				cells[i] = string(blob)
			}
		}
		if err := into.addCells(names, cells); err != nil {
			return err
		}
	}
	return stmt.Err()
}

func bindSQLite(stmt *sqlite3.Stmt, args expr.Value) error {
	values, err := positional(args, sqliteArg)
	if err != nil {
		return err
	}
	if len(values) != stmt.BindCount() {
		return misfit("args must be a list with a value for each ?; it takes %d, and has %d", stmt.BindCount(), len(values))
	}
	for i, value := range values {
		switch value := value.(type) {
		case bool:
			err = stmt.BindBool(i+1, value)
		case int64:
			err = stmt.BindInt64(i+1, value)
		case float64:
			err = stmt.BindFloat(i+1, value)
		case string:
			err = stmt.BindText(i+1, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func sqliteArg(value expr.Value) (any, error) {
	text := value.ArgText()
	if _, ok := value.Raw.(types.Timestamp); ok {
		return nil, misfit("SQLite would compare a time as text, in whatever form the table has; pass string(time), and compare unixepoch(column) with unixepoch(?)")
	}
	if expr.KindOf(value.Val()) != expr.KindNumber {
		return text, nil
	}
	written, err := decimal.NewFromString(text)
	nearest, rangeErr := strconv.ParseFloat(text, 64)
	if err != nil || rangeErr != nil || !decimal.NewFromFloat(nearest).Equal(written) {
		return nil, misfit("SQLite would round the number %s; pass it as text", text)
	}
	return nearest, nil
}

func explainSQLite(err error) error {
	if _, ours := errors.AsType[*contract.Unresolved](err); ours || err == nil {
		return err
	}
	reason, advice := readback.ReasonUnreachable, "the file could not be read"
	switch {
	case errors.Is(err, fs.ErrPermission):
		reason, advice = readback.ReasonAuth, "Readback's user must be able to read the file, and those beside it that end in -wal and -shm"
	case errors.Is(err, sqlite3.BUSY):
		advice = fmt.Sprintf("a writer kept the database locked for %s", lockPatience)
	case errors.Is(err, sqlite3.READONLY):
		advice = "a writer left a transaction unfinished; open the database with its own program, which repairs that"
	case errors.Is(err, sqlite3.AUTH), strings.Contains(err.Error(), "not authorized"):
		reason, advice = readback.ReasonBadStatus, "Readback only reads tables"
	case errors.Is(err, sqlite3.TOOBIG):
		return errTooLarge
	case errors.Is(err, sqlite3.ERROR):
		reason, advice = readback.ReasonBadStatus, "check the query"
	}
	return reading.Unresolvedf(reason, "SQLite refused; %s. It said: %v", advice, err)
}
