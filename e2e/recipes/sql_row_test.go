package recipes

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/readback/readback/examples"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/outside"
	"github.com/readback/readback/internal/testkit/postgres"
	"github.com/readback/readback/verifiers"
)

func TestSQLRow(t *testing.T) {
	root := t.TempDir()
	for name, start := range map[string]func(*testing.T) (dsn, placeholder string, exec func(string)){
		"PostgreSQL": func(t *testing.T) (string, string, func(string)) {
			server := postgres.Start(t)
			return server.DSN, "$1", func(sql string) { server.Exec(t, sql) }
		},
		"MariaDB": func(t *testing.T) (string, string, func(string)) {
			server := outside.StartMariaDB(t)
			return server.DSN, "?", func(sql string) { server.Exec(t, sql) }
		},
		"SQLite": func(t *testing.T) (string, string, func(string)) {
			conn := must.Get(sqlite3.Open(filepath.Join(root, "shop.db")))
			t.Cleanup(func() { _ = conn.Close() })
			return "sqlite://shop.db", "$1", func(sql string) { must.OK(t, conn.Exec(sql)) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			dsn, placeholder, exec := start(t)
			file := must.Get(must.Get(examples.Find("sql-row")).Render(nil))[0]
			file.Text = bytes.ReplaceAll(file.Text, []byte("$1"), []byte(placeholder))
			exec("CREATE TABLE orders (reference varchar(20), status varchar(20), total decimal(10, 2)); INSERT INTO orders VALUES ('A-16', 'paid', 12.5)")
			begin := func(values object) *run {
				return open(t, file, object{"reference": "A-17", "values": values}, func(c *verifiers.Config) {
					c.Getenv, c.FileRoots = func(string) string { return dsn }, []string{root}
				})
			}
			r, misspelt := begin(object{"status": "paid", "total": 12.5}), begin(object{"state": "paid"})
			r.want("REFUTED: saved exactly once")
			exec("INSERT INTO orders VALUES ('A-17', 'paid', 12.49)")
			r.want("REFUTED: right values")
			exec("UPDATE orders SET total = 12.50")
			r.catchesFaults()
			misspelt.want("UNKNOWN")
			exec("INSERT INTO orders VALUES ('A-17', 'paid', 12.5)")
			r.want("REFUTED: saved exactly once")
			exec("DROP TABLE orders")
			r.want("UNKNOWN: bad_status")
		})
	}
}
