package engine_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/readback/readback/internal/engine"
	"github.com/readback/readback/internal/testkit/must"
)

// No write fails here, so this shows what holds on every platform.
func TestBelowTheFloorNothingIsWrittenAndAllIsRead(t *testing.T) {
	if !again(t, 0) {
		return
	}
	dir := t.TempDir()
	resize := func(flags uintptr, size int) {
		must.OK(t, syscall.Mount("tmpfs", dir, "tmpfs", flags, fmt.Sprint("size=", size)))
	}
	resize(0, 2*engine.Floor)
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	e := start(t, dir)
	db := connect(t, e.Options())
	createTable(t, db)
	const insert = "INSERT INTO d.t SELECT * FROM numbers(10)"
	must.OK(t, db.Exec(t.Context(), insert))
	must.OK(t, db.Exec(t.Context(), insert))

	wantRefusals := func() {
		t.Helper()
		wantError(t, db.Exec(t.Context(), insert), "code: 243")
		wantError(t, db.Exec(t.Context(), "OPTIMIZE TABLE d.t FINAL SETTINGS optimize_throw_if_noop = 1"), "space")
		wantError(t, db.Exec(t.Context(), "SELECT number FROM numbers(1000000) ORDER BY -number SETTINGS max_bytes_before_external_sort = 1 FORMAT Null"), "code: 243")
		if parts, rows := number(t, db, "SELECT uniqExact(_part) FROM d.t"), number(t, db, "SELECT count() FROM d.t"); parts != 2 || rows != 20 {
			t.Errorf("%d rows in %d parts, want 20 in 2", rows, parts)
		}
	}
	first := e.PID()
	resize(syscall.MS_REMOUNT, engine.Floor)
	wantRefusals()
	if e.PID() != first {
		t.Error("the engine was ended at the floor")
	}

	// Whatever it may be writing ends with it, and its successor stays.
	resize(syscall.MS_REMOUNT, engine.Floor/4)
	must.Eventually(t, "the engine is replaced", func() bool { return e.PID() != first && db.Ping(t.Context()) == nil })
	second := e.PID()
	wantRefusals()

	resize(syscall.MS_REMOUNT, 2*engine.Floor)
	must.OK(t, db.Exec(t.Context(), insert))
	must.OK(t, db.Exec(t.Context(), "OPTIMIZE TABLE d.t FINAL SETTINGS optimize_throw_if_noop = 1"))
	if rows := number(t, db, "SELECT count() FROM d.t"); rows != 30 || e.PID() != second {
		t.Errorf("%d rows, want 30; process %d, want %d", rows, e.PID(), second)
	}
}
