package engine_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/gofrs/flock"

	"github.com/readback/readback/internal/engine"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
)

const (
	// ownerCommand makes the test binary a server that owns an engine, for tests to kill.
	ownerCommand = "own-an-engine"
	patience     = time.Minute
	// abortDelay is longer than the engine takes to die of a failed handshake.
	abortDelay = 6 * time.Second
)

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == ownerCommand {
		e, err := engine.Start(context.Background(), engine.Config{Dir: os.Args[2], Library: os.Args[3]})
		if err != nil {
			panic(err)
		}
		fmt.Println(e.PID())
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	testkit.Main(m)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must.OK(t, err)
	return string(data)
}

func start(t *testing.T, dir string) *engine.Engine {
	t.Helper()
	e, err := engine.Start(t.Context(), engine.Config{Dir: dir, Library: testkit.EngineLibrary(t)})
	must.OK(t, err)
	t.Cleanup(func() { must.OK(t, e.Close()) })
	return e
}

func connect(t *testing.T, options *clickhouse.Options) clickhouse.Conn {
	t.Helper()
	db, err := clickhouse.Open(options)
	must.OK(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func number(t *testing.T, db clickhouse.Conn, query string, args ...any) (n uint64) {
	t.Helper()
	must.OK(t, db.QueryRow(t.Context(), query, args...).Scan(&n))
	return n
}

func createTable(t *testing.T, db clickhouse.Conn) {
	t.Helper()
	must.OK(t, db.Exec(t.Context(), "CREATE DATABASE d"))
	must.OK(t, db.Exec(t.Context(), "CREATE TABLE d.t (id UInt64) ENGINE = MergeTree ORDER BY id"))
}

// startOwner starts a server in another process, and returns it with its engine's pid.
func startOwner(t *testing.T, dir string) (owner *exec.Cmd, child int) {
	t.Helper()
	self, err := os.Executable()
	must.OK(t, err)
	owner = exec.CommandContext(t.Context(), self, ownerCommand, dir, testkit.EngineLibrary(t))
	owner.Stderr = os.Stderr
	_, err = owner.StdinPipe()
	must.OK(t, err)
	output, err := owner.StdoutPipe()
	must.OK(t, err)
	must.OK(t, owner.Start())
	t.Cleanup(func() { _ = owner.Wait() })
	_, err = fmt.Fscanln(bufio.NewReader(output), &child)
	must.OK(t, err)
	return owner, child
}

// childHolds reports whether an engine lives in dir. Unlike a signal to its pid, it is not fooled by a zombie.
func childHolds(t *testing.T, dir string) bool {
	t.Helper()
	lock := flock.New(filepath.Join(dir, "child.lock"))
	free, err := lock.TryLock()
	must.OK(t, errors.Join(err, lock.Close()))
	return !free
}

func TestDataOutlivesTheEngineInAFolderWithAnOddName(t *testing.T) {
	testkit.EngineLibrary(t)
	t.Chdir(t.TempDir())
	const dir = `-my data & <"dé'jà"> 100% a?b=c {x}/engine`
	e := start(t, dir)
	db := connect(t, e.Options())
	createTable(t, db)
	must.OK(t, db.Exec(t.Context(), "INSERT INTO d.t SELECT * FROM numbers(10)"))
	must.OK(t, db.Exec(t.Context(), "ALTER TABLE d.t DELETE WHERE id < 3 SETTINGS mutations_sync = 1"))
	must.OK(t, db.Exec(t.Context(), "OPTIMIZE TABLE d.t FINAL"))
	must.OK(t, e.Close())
	if childHolds(t, dir) {
		t.Fatal("the child outlived Close")
	}
	wantError(t, db.Ping(t.Context()), "closed")

	must.OK(t, os.Rename(dir, "moved"))
	if got := number(t, connect(t, start(t, "moved").Options()), "SELECT count() FROM d.t"); got != 7 {
		t.Errorf("got %d rows, want 7", got)
	}
}

func TestSecretsStayOutOfTheChild(t *testing.T) {
	t.Setenv("READBACK_SECRET_PAY", "hunter2")
	dir := t.TempDir()
	e := start(t, dir)
	createTable(t, connect(t, e.Options()))
	password := e.Options().Auth.Password

	must.OK(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || !info.Mode().IsRegular() {
			return err
		}
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		if strings.Contains(read(t, path), password) {
			t.Errorf("%s holds the password", path)
		}
		return nil
	}))
	if runtime.GOOS != "linux" {
		return
	}
	for _, file := range []string{"cmdline", "environ"} {
		if text := read(t, fmt.Sprintf("/proc/%d/%s", e.PID(), file)); strings.Contains(text, password) || strings.Contains(text, "hunter2") {
			t.Errorf("the child's %s holds a secret", file)
		}
	}
}

func TestKillLosesNoAcknowledgedInsert(t *testing.T) {
	must.BeLong(t)
	t.Parallel()
	dir := t.TempDir()
	e := start(t, dir)
	db := connect(t, e.Options())
	createTable(t, db)

	var acknowledged []uint64
	for id, round := uint64(0), 0; round < 3; round++ {
		victim := e.PID()
		if got := read(t, filepath.Join(dir, "pid")); got != strconv.Itoa(victim) {
			t.Fatalf("the pid file says %s, want %d", got, victim)
		}
		goal := len(acknowledged) + 10
		var killer sync.WaitGroup
		must.Eventually(t, "the engine is back", func() bool {
			id++
			if db.Exec(t.Context(), "INSERT INTO d.t VALUES (?)", id) != nil {
				return false
			}
			if acknowledged = append(acknowledged, id); len(acknowledged) == goal {
				killer.Go(func() {
					time.Sleep(12 * time.Millisecond) // about when the next insert is under way
					_ = syscall.Kill(victim, syscall.SIGKILL)
				})
			}
			return e.PID() != victim
		})
		killer.Wait()
	}
	if got := number(t, db, "SELECT uniqExact(id) FROM d.t WHERE has(?, id)", acknowledged); got != uint64(len(acknowledged)) {
		t.Errorf("%d of %d acknowledged inserts were kept", got, len(acknowledged))
	}
}

func TestCancelledContextsDoNoHarm(t *testing.T) {
	must.BeLong(t)
	t.Parallel()
	e := start(t, t.TempDir())
	pid := e.PID()
	db := connect(t, e.Options())

	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for i := range 250 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i%50)*100*time.Microsecond)
				var rows []struct{ N uint64 }
				_ = db.Select(ctx, &rows, "SELECT number AS N FROM numbers(1000)")
				cancel()
			}
		})
	}
	callers.Wait()
	time.Sleep(abortDelay)
	must.OK(t, db.Ping(t.Context()))
	if e.PID() != pid {
		t.Error("the engine died")
	}
}

func TestOnlyTheServiceUserGetsIn(t *testing.T) {
	t.Parallel()
	for name, login := range map[string]clickhouse.Auth{
		"default user":   {Username: "default"},
		"wrong password": {Username: "readback", Password: "guess"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := start(t, t.TempDir())
			options := e.Options()
			options.Auth = login
			if err := connect(t, options).Exec(t.Context(), "SELECT 1"); err == nil {
				t.Error("the query ran")
			} else {
				t.Log(err)
			}
			db := connect(t, e.Options())
			must.Eventually(t, "the service gets in", func() bool { return db.Ping(t.Context()) == nil })
		})
	}
}

func TestEngineDiesWithItsParent(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	owner, _ := startOwner(t, dir)
	if !childHolds(t, dir) {
		t.Fatal("no engine holds the folder")
	}
	must.OK(t, owner.Process.Kill())
	must.Eventually(t, "the child is gone", func() bool { return !childHolds(t, dir) })
}

func TestStartRightAfterTheOldServerIsKilled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	owner, _ := startOwner(t, dir)
	must.OK(t, owner.Process.Kill())
	must.OK(t, connect(t, start(t, dir).Options()).Ping(t.Context()))
}

func TestStartWaitsForALingeringChild(t *testing.T) {
	t.Parallel()
	cfg := engine.Config{Dir: t.TempDir(), Library: testkit.EngineLibrary(t)}
	lingering := flock.New(filepath.Join(cfg.Dir, "child.lock"))
	must.OK(t, lingering.Lock())

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	if _, err := engine.Start(ctx, cfg); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want it to wait", err)
	}
	must.OK(t, lingering.Unlock())
	start(t, cfg.Dir)
}

func TestSecondServerOnAFolderIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := start(t, dir)
	users := read(t, filepath.Join(dir, "users.xml"))
	_, err := engine.Start(t.Context(), engine.Config{Dir: dir, Library: testkit.EngineLibrary(t)})
	wantError(t, err, "another server", dir)
	if read(t, filepath.Join(dir, "users.xml")) != users {
		t.Error("the second server rewrote the first one's login")
	}
	must.OK(t, connect(t, first.Options()).Ping(t.Context()))
}

func TestBadLibraryIsNamed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	text := filepath.Join(dir, "text.so")
	must.OK(t, os.WriteFile(text, []byte("not a library"), 0o600))
	for _, library := range []string{text, filepath.Join(dir, "missing.so")} {
		_, err := engine.Start(t.Context(), engine.Config{Dir: dir, Library: library})
		wantError(t, err, library, "--engine-library")
	}
}

func TestSharedEngineGivesEachCallANewDatabaseName(t *testing.T) {
	t.Parallel()
	for range 2 {
		options := testkit.ClickHouse(t)
		name := options.Auth.Database
		options.Auth.Database = ""
		must.OK(t, connect(t, options).Exec(t.Context(), "CREATE DATABASE "+name))
	}
}
