package sql_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/outside"
	"github.com/readback/readback/internal/testkit/trial"
	"github.com/readback/readback/verifiers"
)

func BenchmarkQuery(b *testing.B) {
	const fill = "CREATE TABLE t (id integer PRIMARY KEY, status text, total decimal(10, 2)); INSERT INTO t "
	server, root := outside.StartMariaDB(b), b.TempDir()
	server.Exec(b, fill+"SELECT seq, 'paid', seq / 4 FROM seq_1_to_100000")
	conn := must.Get(sqlite3.Open(filepath.Join(root, "db")))
	must.OK(b, conn.Exec(fill+"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 100000) SELECT i, 'paid', i / 4.0 FROM n"))
	must.OK(b, conn.Close())
	for name, dsn := range map[string]string{"MariaDB": server.DSN, "SQLite": "sqlite://db"} {
		v := verifiers.New(verifiers.Config{FileRoots: []string{root}, Getenv: func(string) string { return dsn }})
		b.Cleanup(v.Close)
		for _, rows := range []int{1, 100_000} {
			c := must.Get(trial.Parse(fmt.Sprintf(`{sql: {dsn: "${secret:DB}", query: "SELECT * FROM t WHERE id <= ?", args: [%d]}}`, rows)))
			b.Run(fmt.Sprint(name, "/", rows), func(b *testing.B) {
				for b.Loop() {
					if e := v.Read(b.Context(), c, contract.Facts{Params: []byte(`{"x":"x"}`)})[0]; e.Items != rows {
						b.Fatal(e.Detail)
					}
				}
			})
		}
	}
}
