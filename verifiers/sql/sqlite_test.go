package sql_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/ncruces/go-sqlite3"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/trial"
	"github.com/readback/readback/verifiers"
)

// folder is a file root, with a private folder inside it.
type folder struct {
	*testing.T
	root     string
	verifier *verifiers.Verifier
}

func newFolder(t *testing.T) folder {
	root := t.TempDir()
	private := filepath.Join(root, "private")
	must.OK(t, os.Mkdir(private, 0o700))
	v := verifiers.New(verifiers.Config{FileRoots: []string{root}, DataDir: private})
	t.Cleanup(v.Close)
	return folder{t, root, v}
}

func (f folder) at(name string) string { return filepath.Join(f.root, name) }

// write runs statements as the database's own program would, and leaves it open.
func (f folder) write(name, statements string) *sqlite3.Conn {
	conn := must.Get(sqlite3.Open(f.at(name)))
	f.Cleanup(func() { _ = conn.Close() })
	must.OK(f, conn.Exec("PRAGMA busy_timeout = 60000; PRAGMA synchronous = off;"+statements))
	return conn
}

func (f folder) read(path, query, args string) readback.Evidence {
	return trial.Read(f, f.verifier, fmt.Sprintf(`{sql: {dsn: %q, query: %q, args: %s}}`, "sqlite://"+path, query, args), awkward)
}

func (f folder) copy(from, to string, suffixes ...string) {
	for _, suffix := range suffixes {
		must.OK(f, os.WriteFile(f.at(to+suffix), must.Get(os.ReadFile(f.at(from+suffix))), 0o600))
	}
}

// staysAsItIs fails the test if, by its end, a file is made, changed or deleted. Only a -shm file's content may differ.
func (f folder) staysAsItIs() func() {
	files := func() map[string]string {
		found := map[string]string{}
		for _, entry := range must.Get(os.ReadDir(f.root)) {
			if found[entry.Name()] = ""; entry.Type().IsRegular() && !strings.HasSuffix(entry.Name(), "-shm") {
				found[entry.Name()] = string(must.Get(os.ReadFile(f.at(entry.Name()))))
			}
		}
		return found
	}
	before := files()
	return func() {
		if diff := cmp.Diff(before, files()); diff != "" {
			f.Errorf("the folder changed: %.600s", diff)
		}
	}
}

const oneRow = "CREATE TABLE t (id integer); INSERT INTO t VALUES (1);"

func TestSQLiteQueries(t *testing.T) {
	f := newFolder(t)
	const name = "a shop #1 100%.db"
	f.write(name, oneRow+"CREATE TABLE times (at datetime); INSERT INTO times VALUES ('2026-01-02 03:04:05'), (1767323045)")
	defer f.staysAsItIs()()
	const counting = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT %d) "
	for _, c := range [][3]string{
		{`SELECT ? a, ? b, ? c, ? d, ? e;`, `["{x}", 9007199254740993, null, true, 0.1]`, fmt.Sprintf(`[{"a":%s,"b":9007199254740993,"c":null,"d":1,"e":0.1}]`, must.Get(json.Marshal(awkward)))},
		{`SELECT id FROM t WHERE id = ?; -- note`, `["1"]`, `[{"id":1}]`},
		{`SELECT id FROM t WHERE false`, `[]`, `[]`},
		{`SELECT at FROM times`, `[]`, `[{"at":"2026-01-02 03:04:05"},{"at":1767323045}]`},
		{`SELECT value FROM json_each('[1,2]') ORDER BY 1 DESC`, `[]`, `[{"value":2},{"value":1}]`},
		{`SELECT x'ff' a`, `[]`, `wrong_type: HEX`},
		{`SELECT 9e999 a`, `[]`, `wrong_type: finite`},
		{`SELECT "misspelt" FROM t`, `[]`, `bad_status: no such column`},
		{`SELECT id, id FROM t WHERE false`, `[]`, `wrong_type: two columns`},
		{`SELECT id FROM t WHERE id = ?`, `[]`, `incomplete: for each ?`},
		{`SELECT ?`, `[18446744073709551617]`, `incomplete: would round`},
		{fmt.Sprintf(counting, 100001) + `SELECT i FROM n`, `[]`, `too_large: 100000 rows`},
		{fmt.Sprintf(counting, 5) + `SELECT abs(-9223372036854775805 - i) a FROM n`, `[]`, `bad_status: overflow`},
		{`SELECT zeroblob(40000000)`, `[]`, `too_large: MiB`},
		{fmt.Sprintf(counting, 40) + `SELECT i, zeroblob(16000000) b FROM n ORDER BY -i`, `[]`, `too_large: narrow`},

		{`WITH w AS (SELECT 1) DELETE FROM t RETURNING id`, `[]`, `bad_status: only reads`},
		{`SELECT 1; DELETE FROM t`, `[]`, `incomplete: one statement`},
		{`SELECT 1; ATTACH '` + f.at("made.db") + `' AS made`, `[]`, `incomplete: one statement`},
		{`SELECT 1; VACUUM INTO '` + f.at("copy.db") + `'`, `[]`, `incomplete: one statement`},
		{`SELECT 1; PRAGMA journal_mode = wal`, `[]`, `incomplete: one statement`},
		{`SELECT * FROM pragma_optimize`, `[]`, `bad_status: only reads`},
		{`SELECT load_extension('x')`, `[]`, `bad_status: load_extension`},
	} {
		trial.Want(t, c[0], f.read(name, c[0], c[1]), c[2])
	}
	trial.Want(t, "a time as an argument", trial.Read(t, f.verifier,
		`{vars: {at: run.opened_at}, sql: {dsn: "sqlite://`+name+`", query: "SELECT at FROM times WHERE at > ?", args: ["{at}"]}}`, "x"), "incomplete: unixepoch")
}

func TestSQLiteFiles(t *testing.T) {
	f, elsewhere := newFolder(t), newFolder(t)
	const wal, spill = "PRAGMA journal_mode = wal;", "PRAGMA cache_size = 1; BEGIN; UPDATE t SET id = 2; CREATE TABLE big AS SELECT zeroblob(200000);"
	must.OK(t, f.write("closed.db", wal+oneRow).Close())
	f.write("open.db", wal+oneRow+spill)
	f.copy("open.db", "crashed.db", "", "-wal", "-shm")
	f.copy("open.db", "copied.db", "", "-wal")
	f.copy("open.db", "empty.db", "-wal", "-shm")
	must.OK(t, os.WriteFile(f.at("empty.db"), nil, 0o600))
	f.write("writing.db", oneRow+spill)
	f.copy("writing.db", "torn.db", "", "-journal")
	f.write("private/own.db", wal+oneRow)
	elsewhere.write("other.db", oneRow)
	for _, name := range []string{"linked-log.db", "private-index.db"} {
		f.copy("open.db", name, "")
	}
	f.copy("open.db", "private-index.db", "-wal")
	must.OK(t, os.Link(f.at("private/own.db-shm"), f.at("private-index.db-shm")))
	must.OK(t, os.Symlink("private/own.db-wal", f.at("linked-log.db-wal")))
	must.OK(t, os.Symlink("open.db", f.at("inside.db")))
	must.OK(t, os.Symlink("private/own.db", f.at("to-private.db")))
	must.OK(t, os.Symlink(elsewhere.at("other.db"), f.at("outside.db")))
	defer f.staysAsItIs()()
	const committed = `[{"id":1}]`
	for path, want := range map[string]string{
		"closed.db": committed, f.at("open.db"): committed, "crashed.db": committed, "inside.db": committed,
		"copied.db": "incomplete: no -shm", "torn.db": "unreachable: unfinished", "empty.db": "wrong_type: is empty", "missing.db": "unreachable: no database",
		"private/own.db": "auth: own data", "to-private.db": "auth: own data", "private-index.db": "auth: own data", "linked-log.db": "unreachable: is a link",
		"outside.db": "unreachable: cannot be followed", elsewhere.at("other.db"): "auth: --file-root", "../002/other.db": "auth: --file-root",
	} {
		trial.Want(t, path, f.read(path, "SELECT id FROM t", "[]"), want)
	}
	trial.Want(t, "no root", reader(t, "sqlite://"+f.at("closed.db"), "")("SELECT 1", "[]"), "auth: --file-root")
}

// A writer that comes and goes moves amounts between rows. Every read must see the same sum, and all that was committed before it.
func TestSQLiteBesideAWriter(t *testing.T) {
	for _, mode := range []string{"wal", "delete"} {
		f := newFolder(t)
		must.OK(t, f.write("db", "PRAGMA journal_mode = "+mode+`; CREATE TABLE t AS
			WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 200) SELECT i, 0 AS amount, zeroblob(2000) AS filler FROM n`).Close())
		const rounds = 40
		committed := make(chan int)
		var writer sync.WaitGroup
		writer.Go(func() {
			defer close(committed)
			for n := range rounds {
				if err := f.write("db", "UPDATE t SET amount = amount + iif(i = 1, 1, -1) WHERE i IN (1, 200)").Close(); err != nil {
					t.Error(err)
				}
				committed <- n + 1
			}
		})
		for n := range committed {
			e := f.read("db", "SELECT sum(amount) AS total, max(amount) >= ? AS fresh FROM t", fmt.Sprintf("[%d]", n))
			trial.Want(t, mode, e, `[{"fresh":1,"total":0}]`)
		}
		writer.Wait()
	}
}
