package sql_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/postgres"
	"github.com/readback/readback/internal/testkit/trial"
	"github.com/readback/readback/verifiers"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const awkward = "o'Brien\"; --\t\\N {x} $1 ?\né"

func reader(t *testing.T, dsn, secret string) func(query, args string) readback.Evidence {
	v := verifiers.New(verifiers.Config{Getenv: func(string) string { return secret }})
	t.Cleanup(v.Close)
	return func(query, args string) readback.Evidence {
		return trial.Read(t, v, fmt.Sprintf(`{sql: {dsn: %q, query: %q, args: %s}}`, dsn, query, args), awkward)
	}
}

func TestPostgreSQL(t *testing.T) {
	server := postgres.Start(t)
	server.Exec(t, `CREATE TABLE t (id int); INSERT INTO t VALUES (1); CREATE SEQUENCE s; CREATE USER limited PASSWORD 'p@ss/w:rd #%?';
		CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM t RETURNING id'; ALTER ROLE postgres SET timezone = 'UTC'`)
	read := reader(t, "${secret:DB}", server.DSN)
	quoted, _ := json.Marshal(awkward)
	for _, c := range [][3]string{
		{`SELECT $1::text AS a, ($2::text[])[1] AS b;`, `["{x}", ["{x}"]]`, fmt.Sprintf(`[{"a":%s,"b":%[1]s}]`, quoted)},
		{`SELECT id FROM t WHERE id = ANY($1) -- note`, `[[1, 2]]`, `[{"id":1}]`},
		{`SELECT 12345678901234567890.123456789 a, 9007199254740993 b, NULL c, '{"n":9007199254740993}'::jsonb d, '2026-01-02 03:04:05.678901+02'::timestamptz e`, `[]`,
			`[{"a":12345678901234567890.123456789,"b":9007199254740993,"c":null,"d":{"n":9007199254740993},"e":"2026-01-02T01:04:05.678901+00:00"}]`},
		{`SELECT 'ab'::char(5) "a ""b", ARRAY['c'::char(3)] c, 'd '::varchar(5) d`, `[]`, `[{"a \"b":"ab","c":["c"],"d":"d "}]`},
		{`SELECT id FROM t WHERE false`, `[]`, `[]`},
		{`SELECT id, id FROM t WHERE false`, `[]`, `wrong_type: two columns`},
		{`SELECT id FROM t`, `[1]`, `incomplete: placeholders`},
		{`SELECT generate_series(1, 100001)`, `[]`, `too_large: 100000 rows`},
		{`SELECT 1/(3-n) FROM generate_series(1, 5) n`, `[]`, `bad_status: division by zero`},
		{`SELECT wipe()`, `[]`, `bad_status: only reads`},
		{`SELECT nextval('s')`, `[]`, `bad_status: only reads`},
		{`SELECT set_config('transaction_read_only', 'off', true), wipe()`, `[]`, `bad_status: read-write`},
		{`WITH d AS (DELETE FROM t RETURNING id) SELECT * FROM d`, `[]`, `bad_status: data-modifying`},
		{`SELECT 1; COMMIT; DELETE FROM t`, `[]`, `bad_status: multiple commands`},
		{`SELECT set_config('search_path', 'none', false) AS a`, `[]`, `[{"a":"none"}]`},
		{`SELECT id FROM t`, `[]`, `[{"id":1}]`},
	} {
		trial.Want(t, c[0], read(c[0], c[1]), c[2])
	}
	dsn := "postgres://limited:${secret:DB}@" + server.Addr + "/postgres"
	limited := reader(t, dsn, "p@ss/w:rd #%?")
	trial.Want(t, "odd password", limited("SELECT 1 a", "[]"), `[{"a":1}]`)
	trial.Want(t, "no grant", limited("SELECT * FROM t", "[]"), "auth: permission denied")
	trial.Want(t, "wrong password", reader(t, dsn, "not-the-one")("SELECT 1", "[]"), "auth: authentication failed")
}

func TestClickHouse(t *testing.T) {
	options := testkit.ClickHouse(t)
	dsn := fmt.Sprintf("clickhouse://%s:${secret:DB}@%s/default?limit=1", options.Auth.Username, options.Addr[0])
	read := reader(t, dsn, options.Auth.Password)
	quoted, _ := json.Marshal(awkward)
	for _, c := range [][3]string{
		{`SELECT {a:String} AS a, {b:Array(String)}[1] AS b`, `{a: "{x}", b: ["{x}"]}`, fmt.Sprintf(`[{"a":%s,"b":%[1]s}]`, quoted)},
		{`SELECT number n FROM numbers(2)`, `{}`, `[{"n":0},{"n":1}]`},
		{`SELECT toDecimal128('12345678901234567890.123456789', 9) a, toUInt128('18446744073709551617') b, CAST(NULL, 'Nullable(Int8)') c, [1, 2] d,
			toDateTime64('2026-01-02 03:04:05.678', 3, 'Europe/Paris') e, toDate('2026-01-02') f, CAST('{"n":9007199254740993}', 'JSON') g`, `{}`,
			`[{"a":12345678901234567890.123456789,"b":18446744073709551617,"c":null,"d":[1,2],"e":"2026-01-02T02:04:05.678Z","f":"2026-01-02","g":{"n":9007199254740993}}]`},
		{`SELECT toUInt8(getSetting('readonly')) r`, `{}`, `[{"r":1}]`},
		{`SELECT 1 SETTINGS readonly = 0`, `{}`, `bad_status: only reads`},
		{`SELECT 1; SELECT 2`, `{}`, `bad_status: Multi-statements`},
		{`SELECT dummy, dummy FROM system.one`, `{}`, `wrong_type: two columns`},
		{`SELECT 1`, `{a: 1}`, `incomplete: no {a:Type}`},
		{`SELECT throwIf(number = 70000) FROM numbers(80000)`, `{}`, `bad_status: throwIf`},
		{`SELECT number FROM numbers(100001)`, `{}`, `too_large: 100000 rows`},
	} {
		trial.Want(t, c[0], read(c[0], c[1]), c[2])
	}
}

func TestRefusedContracts(t *testing.T) {
	for spec, want := range map[string]string{
		`dsn: "postgres://u:pw@h/d", query: SELECT 1`:   "holds a password",
		`dsn: "postgres://h/{x}", query: SELECT 1`:      "has a variable",
		`dsn: "oracle://h/d", query: SELECT 1`:          "must start with",
		`dsn: "sqlite://a.db?mode=rw", query: SELECT 1`: "only a path",
		`dsn: "sqlite://a.db", query: VACUUM INTO 'b'`:  "one SELECT",
		`dsn: "postgres://h/d", query: DELETE FROM t`:   "one SELECT",
		`dsn: "postgres://h/d", query: "SELECT '{x}'"`:  "put it in args",
	} {
		if _, err := trial.Parse("{sql: {" + spec + "}}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}
