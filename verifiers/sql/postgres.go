package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
)

type postgres struct {
	pool  *pgxpool.Pool
	begin string
}

func openPostgres(dsn string, timeout time.Duration) (database, error) {
	written, err := url.Parse(dsn)
	if err != nil {
		return nil, err
	}
	config, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		return nil, err
	}
	// The driver would otherwise send PGPASSWORD, or a password file's, to whichever host a contract names.
	password, _ := written.User.Password()
	config.ConnConfig.Password = cmp.Or(written.Query().Get("password"), password)
	config.ConnConfig.ConnectTimeout = timeout
	config.ConnConfig.RuntimeParams["application_name"], config.ConnConfig.RuntimeParams["client_encoding"] = "readback", "UTF8"
	config.MaxConns, config.MaxConnIdleTime = maxConnections, idleTimeout
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	// Once a transaction has taken its snapshot, which any SELECT does first, it cannot be made writable.
	begin := fmt.Sprintf("BEGIN READ ONLY; SET LOCAL statement_timeout = %d; SET LOCAL extra_float_digits = 1", timeout.Milliseconds())
	return &postgres{pool, begin}, err
}

func (p *postgres) close() { p.pool.Close() }

func (p *postgres) query(ctx context.Context, q statement, into *result) error {
	pooled, err := p.pool.Acquire(ctx)
	if err != nil {
		return explainPostgres(err)
	}
	defer pooled.Release()
	conn := pooled.Conn().PgConn()
	conn.Frontend().SetMaxBodyLen(reading.MaxPageBytes)
	err = p.transact(ctx, conn, q, into)
	// The rollback undoes any setting that the query changed. Advisory locks would outlive it.
	if conn.Exec(ctx, "ROLLBACK; SELECT pg_advisory_unlock_all()").Close() != nil {
		_ = conn.Close(ctx)
	}
	return explainPostgres(err)
}

func (p *postgres) transact(ctx context.Context, conn *pgconn.PgConn, q statement, into *result) error {
	if err := conn.Exec(ctx, p.begin).Close(); err != nil {
		return err
	}
	// Parsing it alone proves that it is one whole statement, which cannot break out of the brackets below.
	statement, err := conn.Prepare(ctx, "", q.Text, nil)
	if err != nil {
		return err
	}
	names := make([]string, len(statement.Fields))
	for i, field := range statement.Fields {
		names[i] = field.Name
	}
	if err := checkColumns(names); err != nil {
		return err
	}
	args, err := postgresArgs(q.Args, statement.ParamOIDs)
	if err != nil {
		return err
	}
	// The server writes every type as JSON itself, with all of a number's digits.
	// The limit spares it the rest of a result that is already refused.
	wrapped := fmt.Sprintf("SELECT pg_catalog.row_to_json(found.*) FROM (SELECT %s FROM (\n%s\n) AS asked) AS found LIMIT %d", unpadded(statement.Fields), q.Text, maxRows+1)
	rows := conn.ExecParams(ctx, wrapped, args, statement.ParamOIDs, nil, nil)
	for rows.NextRow() {
		if err := into.add(rows.Values()[0]); err != nil {
			return errors.Join(err, conn.Close(ctx))
		}
	}
	_, err = rows.Close()
	return err
}

// unpadded selects every column, with char(n) as text: PostgreSQL itself ignores the padding when it compares.
func unpadded(fields []pgconn.FieldDescription) string {
	casts := map[uint32]string{pgtype.BPCharOID: "::pg_catalog.text", pgtype.BPCharArrayOID: "::pg_catalog.text[]"}
	columns := make([]string, len(fields))
	for i, field := range fields {
		name := pgx.Identifier{field.Name}.Sanitize()
		columns[i] = "asked." + name + casts[field.DataTypeOID] + " AS " + name
	}
	return strings.Join(columns, ", ")
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// postgresArgs writes each argument in the text form of its placeholder's type.
func postgresArgs(args expr.Value, types []uint32) ([][]byte, error) {
	values, _ := args.Items()
	if len(args.Names()) > 0 || len(values) != len(types) {
		return nil, misfit("args must be a list with a value for each of its %d placeholders ($1, $2 and so on)", len(types))
	}
	texts := make([][]byte, len(values))
	for i, value := range values {
		items, isList := value.Items()
		switch {
		case value.IsNull():
		case isList && types[i] != pgtype.JSONOID && types[i] != pgtype.JSONBOID:
			if types[i] == pgtype.TextOID || types[i] == pgtype.VarcharOID {
				return nil, misfit("$%d is a list where text is expected; compare with = ANY($%[1]d)", i+1)
			}
			elements := make([]string, len(items))
			for k, item := range items {
				if elements[k] = "NULL"; !item.IsNull() {
					elements[k] = `"` + arrayEscapes.Replace(item.ArgText()) + `"`
				}
			}
			texts[i] = []byte("{" + strings.Join(elements, ",") + "}")
		default:
			texts[i] = []byte(value.ArgText())
		}
	}
	return texts, nil
}

func explainPostgres(err error) error {
	if _, ours := errors.AsType[*contract.Unresolved](err); ours || err == nil {
		return err
	}
	if _, ok := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); ok {
		return errTooLarge
	}
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return reading.Unresolvedf(readback.ReasonUnreachable, "PostgreSQL could not be reached; check the dsn and the network: %v", err)
	}
	reason, advice := readback.ReasonBadStatus, "check the query"
	switch code := refusal.Code; {
	case strings.HasPrefix(code, "28"), code == "42501":
		reason, advice = readback.ReasonAuth, "check Readback's user, its password and its grants"
	case code == "53300":
		reason, advice = readback.ReasonThrottled, "it has too many connections"
	case code == "25006":
		advice = "Readback only reads"
	case strings.HasPrefix(code, "57"):
		reason, advice = readback.ReasonUnreachable, "the query took too long, or the server is not ready"
	}
	return reading.Unresolvedf(reason, "PostgreSQL refused; %s. It said: %s (%s)", advice, refusal.Message, refusal.Code)
}
