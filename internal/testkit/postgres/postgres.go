// Package postgres gives a test a real, throwaway PostgreSQL.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/readback/readback/internal/testkit/cluster"
	"github.com/readback/readback/internal/testkit/must"
)

const patience = time.Minute

// Server is a running PostgreSQL that asks for passwords.
type Server struct {
	// DSN signs in as the superuser.
	DSN string
	// Addr is its host and port.
	Addr string
}

// Start runs a server on loopback until the test ends. Without PostgreSQL's programs it
// skips the test, or fails it when CI is true.
func Start(tb testing.TB) *Server {
	tb.Helper()
	must.BeLong(tb)
	bin := programs(tb)
	must := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatalf("start PostgreSQL: %v", err)
		}
	}
	// Another user could not enter tb.TempDir.
	dir, err := os.MkdirTemp("", "readback-test-postgres-")
	must(err)
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	password, passwordFile, data := rand.Text(), filepath.Join(dir, "password"), filepath.Join(dir, "data")
	must(os.WriteFile(passwordFile, []byte(password), 0o600))
	owner, err := unprivileged(dir, passwordFile)
	must(err)
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(context.WithoutCancel(tb.Context()), filepath.Join(bin, name), args...) //nolint:gosec // PostgreSQL's own programs.
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: owner}
		return cmd
	}
	if out, err := command("initdb", "-D", data, "-U", "postgres", "-A", "scram-sha-256", "--pwfile", passwordFile,
		"-E", "UTF8", "--no-locale", "--no-sync").CombinedOutput(); err != nil {
		must(fmt.Errorf("%w: %s", err, out))
	}

	s := &Server{Addr: cluster.FreeAddresses(tb, 1)[0]}
	_, port, _ := net.SplitHostPort(s.Addr)
	s.DSN = fmt.Sprintf("postgres://postgres:%s@%s/postgres?sslmode=disable", password, s.Addr)
	log := filepath.Join(dir, "log")
	options := "-F -h 127.0.0.1 -c unix_socket_directories= -c shared_buffers=16MB -p " + port
	if err := command("pg_ctl", "start", "-w", "-D", data, "-l", log, "-o", options).Run(); err != nil {
		out, readErr := os.ReadFile(log) //nolint:gosec // In the folder made above.
		must(fmt.Errorf("%w: %s", errors.Join(err, readErr), out))
	}
	tb.Cleanup(func() {
		if out, err := command("pg_ctl", "stop", "-w", "-m", "immediate", "-D", data).CombinedOutput(); err != nil {
			tb.Errorf("stop PostgreSQL: %v: %s", err, out)
		}
	})
	return s
}

// Exec runs a statement as the superuser or, without args, several.
func (s *Server) Exec(tb testing.TB, sql string, args ...any) {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.DSN)
	if err != nil {
		tb.Fatal(err)
	}
	defer func() { _ = conn.Close(ctx) }()
	if _, err := conn.Exec(ctx, sql, args...); err != nil {
		tb.Fatalf("%s: %v", sql, err)
	}
}

// programs gives the folder that holds initdb and pg_ctl.
func programs(tb testing.TB) string {
	tb.Helper()
	candidates, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if path, err := exec.LookPath("initdb"); err == nil {
		candidates = append(candidates, path)
	}
	if len(candidates) == 0 {
		const missing = "PostgreSQL's initdb is neither on PATH nor under /usr/lib/postgresql; install the postgresql package"
		if os.Getenv("CI") == "true" {
			tb.Fatal(missing)
		}
		tb.Skip(missing)
	}
	path, err := filepath.EvalSymlinks(candidates[len(candidates)-1])
	if err != nil {
		tb.Fatal(err)
	}
	return filepath.Dir(path)
}

// unprivileged hands paths to the user nobody if this is root, as whom PostgreSQL refuses to run.
func unprivileged(paths ...string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.ParseUint(nobody.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(nobody.Gid, 10, 32)
	err = errors.Join(uidErr, gidErr)
	for _, path := range paths {
		err = errors.Join(err, os.Chown(path, int(uid), int(gid)))
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, err
}
