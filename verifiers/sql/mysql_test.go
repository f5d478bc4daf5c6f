package sql_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/outside"
	"github.com/readback/readback/internal/testkit/trial"
	"github.com/readback/readback/verifiers"
)

func TestMySQL(t *testing.T) {
	// Each of these defaults would mislead a client that kept it.
	server := outside.StartMariaDB(t, "--default-time-zone=+05:30", "--transaction-isolation=READ-UNCOMMITTED", "--group-concat-max-len=1024")
	server.Exec(t, `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3); CREATE SEQUENCE s;
		CREATE TABLE zero (id int PRIMARY KEY); INSERT INTO zero VALUES (0), (1);
		CREATE TABLE loose (id int) ENGINE MyISAM; INSERT INTO loose VALUES (1);
		CREATE TABLE kinds (a decimal(30,9), b bigint unsigned, c float, d double, e bit(9), f boolean, g decimal(6,2) zerofill, h char(5), i enum('x'), j year);
		INSERT INTO kinds VALUES (12345678901234567890.123456789, 18446744073709551615, 0.1, 0.1, 257, 2, 1.5, '😀', 'x', 2026);
		CREATE TABLE times (a timestamp(6), b datetime(3), c date, d time, e datetime);
		INSERT INTO times VALUES ('2026-01-02 03:04:05.678901', '2026-01-02 03:04:05.678', '2026-01-02', '-100:00:01', '0000-00-00');
		CREATE FUNCTION wipe() RETURNS int BEGIN DELETE FROM t; RETURN 1; END;
		CREATE FUNCTION wipe_loose() RETURNS int BEGIN DELETE FROM loose; RETURN 1; END;
		CREATE USER limited IDENTIFIED BY 'p@ss/w:rd #%?'; GRANT SELECT ON shop.t TO limited; SET GLOBAL sql_select_limit = 2`)
	uncommitted := must.Get(server.Admin.Begin())
	defer func() { _ = uncommitted.Rollback() }()
	must.Get(uncommitted.Exec("INSERT INTO t VALUES (4)"))

	read, out := reader(t, "${secret:DB}", server.DSN), t.TempDir()
	const all, refused = `[{"id":3},{"id":2},{"id":1}]`, "bad_status: one SELECT"
	for _, c := range [][3]string{
		{`SELECT ? AS a, ? b, ? c, ? d;`, `["{x}", 9007199254740993, null, true]`, fmt.Sprintf(`[{"a":%s,"b":9007199254740993,"c":null,"d":1}]`, must.Get(json.Marshal(awkward)))},
		{`SELECT id FROM t ORDER BY id DESC -- note`, `[]`, all},
		{`WITH w AS (SELECT id FROM t) SELECT count(*) FROM w`, `[]`, `[{"count(*)":3}]`},
		{`SELECT * FROM kinds`, `[]`, `[{"a":12345678901234567890.123456789,"b":18446744073709551615,"c":0.1,"d":0.1,"e":257,"f":2,"g":1.5,"h":"😀","i":"x","j":2026}]`},
		{`SELECT h FROM kinds WHERE a = ? AND b = ?`, `[12345678901234567890.123456789, 18446744073709551615]`, `[{"h":"😀"}]`},
		{`SELECT h FROM kinds WHERE a = ? OR b = ?`, `[12345678901234567890.123456788, 18446744073709551614]`, `[]`},
		{`SELECT * FROM times`, `[]`, `[{"a":"2026-01-01T21:34:05.678901Z","b":"2026-01-02T03:04:05.678","c":"2026-01-02","d":"-100:00:01","e":"0000-00-00 00:00:00"}]`},
		{`SELECT x'ff' a`, `[]`, `wrong_type: HEX`},
		{`SELECT id, id FROM t WHERE false`, `[]`, `wrong_type: two columns`},
		{`SELECT id FROM t`, `[1]`, `incomplete: for each ?`},
		{`SELECT id FROM t WHERE id IN (?)`, `[[1, 2]]`, `incomplete: single value`},

		{`SELECT seq FROM seq_1_to_100001`, `[]`, `too_large: 100000 rows`},
		{`SELECT group_concat(seq) a FROM seq_1_to_1000`, `[]`, `incomplete: cut by GROUP_CONCAT`},
		{`SELECT id FROM t WHERE id = ?`, `["1x"]`, `incomplete: Truncated`},
		{`SELECT id FROM zero WHERE id = ?`, `["abc"]`, `incomplete: Truncated`},
		{`SELECT id FROM t LIMIT ROWS EXAMINED 1`, `[]`, `incomplete: may be incomplete`},
		{`SELECT (SELECT id FROM t WHERE id < seq) a FROM seq_1_to_5`, `[]`, `bad_status: more than 1 row`},

		{`SELECT wipe()`, `[]`, `bad_status: only reads`},
		{`SELECT wipe_loose()`, `[]`, `bad_status: only reads`},
		{`SELECT nextval(s)`, `[]`, `bad_status: only reads`},
		{`SELECT 1 INTO OUTFILE '` + out + `/a'`, `[]`, refused},
		{`SELECT id FROM t /*! INTO DUMPFILE '` + out + `/b' */`, `[]`, refused},
		{`SELECT 1) AS a INTO OUTFILE '` + out + `/c' /*`, `[]`, refused},
		{`SELECT 1; COMMIT; DROP TABLE t`, `[]`, refused},
		{`/*! CREATE TABLE made */ SELECT 1`, `[]`, refused},
		{`/*! SET STATEMENT tx_read_only = 0 FOR */ SELECT wipe()`, `[]`, refused},
		{`/*! LOAD DATA LOCAL INFILE 'go.mod' INTO TABLE t SET id = */ (SELECT 1)`, `[]`, refused},
		{`SELECT @kept := 1 a`, `[]`, `[{"a":1}]`},
		{`SELECT @kept IS NULL a`, `[]`, `[{"a":1}]`},
		{`SELECT id FROM t ORDER BY id DESC`, `[]`, all},
		{`SELECT id FROM loose`, `[]`, `[{"id":1}]`},
	} {
		trial.Want(t, c[0], read(c[0], c[1]), c[2])
	}
	if written := must.Get(os.ReadDir(out)); len(written) > 0 {
		t.Errorf("the server wrote %v", written)
	}

	v := verifiers.New(verifiers.Config{Getenv: func(string) string { return server.DSN }})
	defer v.Close()
	trial.Want(t, "a time as an argument", trial.Read(t, v, `{vars: {at: "timestamp('2026-01-01T22:34:05.678901+01:00')"},
		sql: {dsn: "${secret:DB}", query: "SELECT c FROM times WHERE a = ?", args: ["{at}"]}}`, "x"), `[{"c":"2026-01-02"}]`)

	const password = "p@ss/w:rd #%?"
	dsn := "mysql://limited:${secret:DB}@" + server.Addr + "/shop"
	trial.Want(t, "odd password", reader(t, dsn, password)("SELECT 1 a", "[]"), `[{"a":1}]`)
	trial.Want(t, "no grant", reader(t, dsn, password)("SELECT * FROM kinds", "[]"), "auth: denied")
	trial.Want(t, "a driver's option", reader(t, dsn+"?allowAllFiles=true", password)("SELECT 1", "[]"), "unreachable: only option")
	trial.Want(t, "no TLS", reader(t, dsn+"?ssl-mode=REQUIRED", password)("SELECT 1", "[]"), "unreachable: TLS")
	wrong := reader(t, dsn, "not-the-one")("SELECT 1", "[]")
	trial.Want(t, "wrong password", wrong, "auth: Access denied")
	echoed := reader(t, dsn, password)("SELECT CAST(? AS SIGNED) a", `["${secret:DB}"]`)
	trial.Want(t, "the password in a warning", echoed, "incomplete: Truncated")
	if kept := string(must.Get(json.Marshal([]any{wrong, echoed}))); strings.Contains(kept, "not-the-one") || strings.Contains(kept, "w:rd") {
		t.Errorf("the evidence holds the password: %s", kept)
	}
}
