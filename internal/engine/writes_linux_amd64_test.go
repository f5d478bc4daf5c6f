package engine_test

import (
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/readback/readback/internal/engine"
	"github.com/readback/readback/internal/testkit"
)

// Every write to /dev/full fails as on a full disk.
func TestAFailedWriteIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	e, err := engine.Start(t.Context(), engine.Config{Dir: t.TempDir(), Library: testkit.EngineLibrary(t)})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	conn, err := clickhouse.Open(e.Options())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	first := e.PID()
	if err := conn.Exec(t.Context(), "INSERT INTO FUNCTION file('/dev/full', TSV, 'n UInt8') SELECT 1"); err == nil {
		t.Fatal("the insert succeeded")
	}
	// The dying engine's port may take one more connection.
	if err := conn.Ping(t.Context()); err != nil && conn.Ping(t.Context()) != nil || e.PID() == first {
		t.Errorf("the engine was not replaced: %v", err)
	}
}
