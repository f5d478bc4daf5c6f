package sql

import (
	"context"
	"errors"
	"maps"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/chcol"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/shopspring/decimal"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/reading"
)

// wholeAnswers overrides each setting by which a user's profile could give a part of a result, or an old one, as a success.
var wholeAnswers = clickhouse.Settings{
	"read_overflow_mode": "throw", "read_overflow_mode_leaf": "throw", "result_overflow_mode": "throw", "timeout_overflow_mode": "throw",
	"group_by_overflow_mode": "throw", "sort_overflow_mode": "throw", "set_overflow_mode": "throw", "join_overflow_mode": "throw",
	"distinct_overflow_mode": "throw", "transfer_overflow_mode": "throw",
	"limit": 0, "offset": 0, "skip_unavailable_shards": 0, "use_query_cache": 0,
}

type clickHouse struct {
	conn    driver.Conn
	timeout time.Duration
}

func openClickHouse(dsn string, timeout time.Duration) (database, error) {
	options, err := clickhouse.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	options.MaxOpenConns, options.MaxIdleConns, options.DialTimeout = maxConnections, maxConnections, timeout
	delete(options.Settings, "readonly")
	conn, err := clickhouse.Open(options)
	return &clickHouse{conn, timeout}, err
}

func (c *clickHouse) close() { _ = c.conn.Close() }

func (c *clickHouse) query(ctx context.Context, q statement, into *result) error {
	return explainClickHouse(c.run(ctx, q, into))
}

func (c *clickHouse) run(ctx context.Context, q statement, into *result) error {
	parameters, err := clickHouseArgs(q)
	if err != nil {
		return err
	}
	// A user who is read-only already may not say so again, and at level 1 may change no setting at all.
	var level uint8
	if err := c.conn.QueryRow(ctx, "SELECT toUInt8(getSetting('readonly'))").Scan(&level); err != nil {
		return err
	}
	settings := maps.Clone(wholeAnswers)
	if level == 0 {
		settings["readonly"] = 1
	}
	if level != 1 {
		settings["max_execution_time"] = int(c.timeout.Seconds()) + 1
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := c.conn.Query(clickhouse.Context(ctx, clickhouse.WithSettings(settings), clickhouse.WithParameters(parameters)), q.Text)
	if err != nil {
		return err
	}
	if err = scanAll(rows, into); err != nil {
		cancel() // or Close would read the rest
	}
	return errors.Join(err, rows.Close())
}

func scanAll(rows driver.Rows, into *result) error {
	if err := checkColumns(rows.Columns()); err != nil {
		return err
	}
	columns := rows.ColumnTypes()
	cells, record := make([]any, len(columns)), make(map[string]any, len(columns))
	for rows.Next() {
		for i, column := range columns {
			cells[i] = reflect.New(column.ScanType()).Interface()
			record[column.Name()] = cells[i]
		}
		err := rows.Scan(cells...)
		for i, column := range columns {
			if day, ok := reflect.Indirect(reflect.ValueOf(cells[i]).Elem()), isDate.MatchString(column.DatabaseTypeName()); ok && day.IsValid() {
				if t, ok := day.Interface().(time.Time); ok {
					record[column.Name()] = t.Format(time.DateOnly)
				}
			}
		}
		var text []byte
		if err == nil {
			text, err = json.Marshal(record, exactly)
		}
		if err != nil {
			return reading.Unresolvedf(readback.ReasonWrongType, "row %d has a value that JSON cannot hold; convert it with toString or hex: %v", len(into.rows)+1, err)
		}
		if err := into.add(text); err != nil {
			return err
		}
	}
	return rows.Err()
}

var isDate = regexp.MustCompile(`^(LowCardinality\(|Nullable\()*Date(32)?\)*$`)

// exactly writes as numbers what would otherwise become text, at any depth.
var exactly = json.WithMarshalers(json.JoinMarshalers(
	json.MarshalFunc(func(d decimal.Decimal) ([]byte, error) { return []byte(d.String()), nil }),
	json.MarshalFunc(func(n big.Int) ([]byte, error) { return []byte(n.String()), nil }),
	json.MarshalToFunc(func(e *jsontext.Encoder, t time.Time) error {
		return e.WriteToken(jsontext.String(t.UTC().Format(time.RFC3339Nano)))
	}),
	json.MarshalToFunc(func(e *jsontext.Encoder, array []uint8) error {
		numbers := make([]int, len(array))
		for i, n := range array {
			numbers[i] = int(n)
		}
		return json.MarshalEncode(e, numbers)
	}),
	json.MarshalToFunc(func(e *jsontext.Encoder, v chcol.Variant) error { return json.MarshalEncode(e, v.Any()) }),
	json.MarshalToFunc(func(e *jsontext.Encoder, o *chcol.JSON) error { return json.MarshalEncode(e, o.NestedMap()) }),
))

var parameterEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\t", `\t`, "\n", `\n`, "\r", `\r`, "\x00", `\0`)

// clickHouseArgs writes the values that the server binds to {name:Type}.
func clickHouseArgs(q statement) (clickhouse.Parameters, error) {
	if items, _ := q.Args.Items(); len(items) > 0 {
		return nil, misfit("for ClickHouse, args must be a map with a value for each {name:Type}")
	}
	parameters := clickhouse.Parameters{}
	placeholders := placeholder.FindAllStringSubmatch(q.Text, -1)
	for _, name := range q.Args.Names() {
		if !slices.ContainsFunc(placeholders, func(match []string) bool { return match[1] == name }) {
			return nil, misfit("args has %s, but the query has no {%[1]s:Type}", name)
		}
		value, _ := q.Args.Field(name)
		items, isList := value.Items()
		switch {
		case value.IsNull():
			parameters[name] = `\N`
		case isList:
			elements := make([]string, len(items))
			for i, item := range items {
				if elements[i] = string(item.JSON()); strings.ContainsAny(elements[i][:1], `"[{`) {
					elements[i] = "'" + parameterEscapes.Replace(item.ArgText()) + "'"
				}
			}
			parameters[name] = "[" + strings.Join(elements, ",") + "]"
		default:
			parameters[name] = parameterEscapes.Replace(value.ArgText())
		}
	}
	return parameters, nil
}

var placeholder = regexp.MustCompile(`\{\s*(\w+)\s*:`)

func explainClickHouse(err error) error {
	if _, ours := errors.AsType[*contract.Unresolved](err); ours || err == nil {
		return err
	}
	refusal, ok := errors.AsType[*clickhouse.Exception](err)
	if !ok {
		return reading.Unresolvedf(readback.ReasonUnreachable, "ClickHouse could not be read; check the dsn, which needs the native port, and the network: %v", err)
	}
	reason, advice := readback.ReasonBadStatus, "check the query"
	switch refusal.Code {
	case 192, 193, 194, 195, 497, 516: // an unknown user, a wrong or missing password, a barred address, a missing grant
		reason, advice = readback.ReasonAuth, "check Readback's user, its password and its grants"
	case 201, 202: // a spent quota, too many queries
		reason, advice = readback.ReasonThrottled, "it is limiting queries"
	case 158, 307, 396: // too many rows or bytes
		reason, advice = readback.ReasonTooLarge, "narrow the query"
	case 159:
		reason, advice = readback.ReasonUnreachable, "the query took too long"
	case 164:
		advice = "Readback only reads, and only whole results"
	}
	return reading.Unresolvedf(reason, "ClickHouse refused; %s. It said: %s (%d)", advice, refusal.Message, refusal.Code)
}
