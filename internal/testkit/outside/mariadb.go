package outside

import (
	"database/sql"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql" // the driver of Admin

	"github.com/readback/readback/internal/testkit/cluster"
	"github.com/readback/readback/internal/testkit/must"
)

// MariaDB is a server with an empty database called shop.
type MariaDB struct {
	Addr string
	// DSN and Admin sign in as a user who may do anything. Admin takes several statements at once.
	DSN   string
	Admin *sql.DB
}

// StartMariaDB runs one with these further options.
func StartMariaDB(tb testing.TB, options ...string) *MariaDB {
	tb.Helper()
	packages := unpacked(tb, "mariadb")
	dir, address := tb.TempDir(), cluster.FreeAddresses(tb, 1)[0]
	host, port, _ := net.SplitHostPort(address)
	common := []string{
		"--no-defaults", "--basedir=" + packages.path("usr"), "--datadir=" + dir, "--tmpdir=" + dir, "--user=" + must.Get(user.Current()).Username,
		"--innodb-log-file-size=4M", "--innodb-buffer-pool-size=16M", "--innodb-use-native-aio=0", "--debug-no-sync", "--character-set-server=utf8mb4",
	}
	tables := must.Get(os.ReadFile(packages.path("usr/share/mysql/mysql_system_tables.sql")))
	install := packages.command(tb, dir, "usr/sbin/mariadbd", append(common, "--bootstrap")...)
	install.Stdin = strings.NewReader("CREATE DATABASE mysql;\nUSE mysql;\n" + string(tables) + "\nCREATE DATABASE shop;\n")
	if output, err := install.CombinedOutput(); err != nil {
		tb.Fatalf("MariaDB was not set up: %v: %s", err, output)
	}
	const password = "made-up-for-admin"
	grants := filepath.Join(dir, "grants.sql")
	must.OK(tb, os.WriteFile(grants, fmt.Appendf(nil, "GRANT ALL ON *.* TO admin IDENTIFIED BY '%s' WITH GRANT OPTION;\n", password), 0o600))
	options = append(options, "--bind-address="+host, "--port="+port, "--socket=socket", "--skip-name-resolve", "--init-file="+grants)
	serve(tb, packages.command(tb, dir, "usr/sbin/mariadbd", append(common, options...)...), address)
	admin := must.Get(sql.Open("mysql", fmt.Sprintf("admin:%s@tcp(%s)/shop?multiStatements=true", password, address)))
	tb.Cleanup(func() { _ = admin.Close() })
	return &MariaDB{Addr: address, DSN: fmt.Sprintf("mysql://admin:%s@%s/shop", password, address), Admin: admin}
}

// Exec runs statements as the administrator.
func (m *MariaDB) Exec(tb testing.TB, statements string) {
	tb.Helper()
	_, err := m.Admin.ExecContext(tb.Context(), statements)
	must.OK(tb, err)
}
