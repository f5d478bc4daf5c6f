package sql

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/go-sql-driver/mysql"
	"github.com/shopspring/decimal"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
)

// mySQL is MySQL or MariaDB.
type mySQL struct {
	db      *sql.DB
	session string
}

// sslModes gives the driver's names for MySQL's own.
var sslModes = map[string]string{"": "preferred", "PREFERRED": "preferred", "DISABLED": "false", "REQUIRED": "skip-verify", "VERIFY_IDENTITY": "true"}

func openMySQL(dsn string, timeout time.Duration) (database, error) {
	written, err := url.Parse(dsn)
	if err != nil || written.Hostname() == "" {
		return nil, errDSN
	}
	// No option reaches the driver, some of which would send it local files or several statements.
	options, err := url.ParseQuery(written.RawQuery)
	mode, known := sslModes[strings.ToUpper(options.Get("ssl-mode"))]
	if options.Del("ssl-mode"); err != nil || !known || len(options) > 0 {
		return nil, reading.Unresolvedf(readback.ReasonUnreachable, "the only option of a MySQL dsn is ssl-mode: DISABLED, PREFERRED, REQUIRED or VERIFY_IDENTITY")
	}
	config := mysql.NewConfig()
	config.User, config.DBName = written.User.Username(), strings.TrimPrefix(written.Path, "/")
	config.Passwd, _ = written.User.Password()
	config.Addr = net.JoinHostPort(written.Hostname(), cmp.Or(written.Port(), "3306"))
	config.TLSConfig, config.Timeout, config.Logger = mode, timeout, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(maxConnections)
	// A server's own sql_select_limit would cut a result without a word. Each kind of server runs one of the two comments.
	return &mySQL{db, fmt.Sprintf("SET NAMES utf8mb4, time_zone = '+00:00', sql_select_limit = %d /*M!100101 , max_statement_time = %d */ /*!50708 , max_execution_time = %[2]d000 */",
		maxRows+1, int(timeout.Seconds())+1)}, nil
}

func (m *mySQL) close() { _ = m.db.Close() }

func (m *mySQL) query(ctx context.Context, q statement, into *result) error {
	return explainMySQL(m.run(ctx, q, into))
}

func (m *mySQL) run(ctx context.Context, q statement, into *result) error {
	args, err := positional(q.Args, mySQLArg)
	if err != nil {
		return err
	}
	conn, err := m.db.Conn(ctx)
	if err != nil {
		return err
	}
	// Variables and named locks outlive a rollback, so a connection serves one query.
	defer func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }()
	// The server's default level may show rows that were never committed.
	for _, setUp := range []string{m.session, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", "START TRANSACTION READ ONLY"} {
		if _, err := conn.ExecContext(ctx, setUp); err != nil {
			return err
		}
	}
	// A read-only transaction still allows INTO OUTFILE, and a comment may hold code. Text that parses both alone and as a
	// subquery is one plain SELECT. The subquery is never run, as it would lose its ORDER BY.
	if _, err := conn.PrepareContext(ctx, "SELECT * FROM (\n"+q.Text+"\n) AS asked"); err != nil {
		return err
	}
	prepared, err := conn.PrepareContext(ctx, q.Text)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := prepared.QueryContext(ctx, args...)
	if err != nil {
		return err
	}
	if err = scanMySQL(rows, into); err != nil {
		cancel() // or Close would read the rest
	}
	if err := cmp.Or(err, rows.Close()); err != nil {
		return err
	}
	return checkWarnings(ctx, conn)
}

const mySQLTime = "2006-01-02 15:04:05.999999"

func mySQLArg(value expr.Value) (any, error) {
	if at, ok := value.Raw.(types.Timestamp); ok {
		return at.UTC().Format(mySQLTime), nil
	}
	if expr.KindOf(value.Val()) == expr.KindNumber {
		if n, err := strconv.ParseUint(value.ArgText(), 10, 64); err == nil {
			return n, nil
		}
	}
	return value.ArgText(), nil
}

func scanMySQL(rows *sql.Rows, into *result) error {
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	names, cells, targets := make([]string, len(columns)), make([]any, len(columns)), make([]any, len(columns))
	for i, column := range columns {
		names[i], targets[i] = column.Name(), &cells[i]
	}
	if err := checkColumns(names); err != nil {
		return err
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for i, cell := range cells {
			if text, ok := cell.([]byte); ok {
				if cells[i], err = mySQLValue(columns[i].DatabaseTypeName(), text); err != nil {
					return err
				}
			}
		}
		if err := into.addCells(names, cells); err != nil {
			return err
		}
	}
	return rows.Err()
}

// mySQLValue converts a cell that the driver gives as bytes.
func mySQLValue(kind string, cell []byte) (any, error) {
	switch text := string(cell); kind {
	case "DECIMAL", "UNSIGNED BIGINT":
		n, err := decimal.NewFromString(text)
		return jsontext.Value(n.String()), err
	case "BIT":
		return new(big.Int).SetBytes(cell).Uint64(), nil
	case "JSON":
		return jsontext.Value(cell), nil
	case "TIMESTAMP", "DATETIME":
		at, err := time.Parse(mySQLTime, text)
		if err != nil {
			return text, nil // such as 0000-00-00, which is no time
		}
		if kind == "DATETIME" {
			return at.Format("2006-01-02T15:04:05.999999"), nil // it has no zone
		}
		return at.Format(time.RFC3339Nano), nil
	default:
		return text, nil
	}
}

// deprecations are the warnings that speak only of a query's spelling.
var deprecations = []int{1287, 1681, 3719, 3778}

// checkWarnings refuses a result that the server warned of. That is all it does when it cuts a GROUP_CONCAT short, or takes '17x' for 17.
func checkWarnings(ctx context.Context, conn *sql.Conn) error {
	var count int
	if err := conn.QueryRowContext(ctx, "SHOW COUNT(*) WARNINGS").Scan(&count); err != nil || count == 0 {
		return err
	}
	rows, err := conn.QueryContext(ctx, "SHOW WARNINGS")
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	said := "more than it lists"
	for rows.Next() {
		var level, message string
		var code int
		if err := rows.Scan(&level, &code, &message); err != nil {
			return err
		}
		if level != "Note" && !slices.Contains(deprecations, code) {
			said = fmt.Sprintf("%s (%d)", message, code)
			break
		}
		count--
	}
	if err := rows.Err(); err != nil || count == 0 {
		return err
	}
	return reading.Unresolvedf(readback.ReasonIncomplete, "MySQL gave a warning, so the result may be cut or wrong; change the query or its args. It said: %s", said)
}

func explainMySQL(err error) error {
	if _, ours := errors.AsType[*contract.Unresolved](err); ours || err == nil {
		return err
	}
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		// database/sql has no type for this error.
		if counts, ok := strings.CutPrefix(err.Error(), "sql: expected "); ok {
			return misfit("args must be a list with a value for each ?; it takes %s", counts)
		}
		return reading.Unresolvedf(readback.ReasonUnreachable, "MySQL could not be read; check the dsn and the network: %v", err)
	}
	reason, advice := readback.ReasonBadStatus, "check the query"
	switch refusal.Number {
	case 1044, 1045, 1130, 1142, 1143, 1227, 1370, 1698, 1820, 3118, 4151: // a wrong password, a barred host, a missing grant, a locked account
		reason, advice = readback.ReasonAuth, "check Readback's user, its password and its grants"
	case 1040, 1203, 1226:
		reason, advice = readback.ReasonThrottled, "it is limiting connections or queries"
	case 1060:
		reason, advice = readback.ReasonWrongType, "the query has two columns of one name, so rename one with AS"
	case 1064, 3954:
		advice = "the query must be one SELECT, with no INTO"
	case 1792:
		advice = "Readback only reads"
	case 1317, 1969, 3024:
		reason, advice = readback.ReasonUnreachable, "the query took too long"
	}
	return reading.Unresolvedf(reason, "MySQL refused; %s. It said: %s (%d)", advice, refusal.Message, refusal.Number)
}
