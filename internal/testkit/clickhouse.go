package testkit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/readback/readback/internal/engine"
)

var shared struct {
	once      sync.Once
	dir       string
	engine    *engine.Engine
	err       error
	databases atomic.Int64
}

// ClickHouse returns options for the engine that all of a binary's tests share, with a new name in Auth.Database.
// That database does not exist yet. Create it over a connection that names none: connecting to a database that is
// not there aborts the engine. Other processes can reach it at Addr.
func ClickHouse(tb testing.TB) *clickhouse.Options {
	tb.Helper()
	if !underMain {
		tb.Fatal("testkit.ClickHouse needs: func TestMain(m *testing.M) { testkit.Main(m) }")
	}
	library := EngineLibrary(tb)
	shared.once.Do(func() {
		if shared.dir, shared.err = os.MkdirTemp("", "readback-test-engine-"); shared.err == nil {
			shared.engine, shared.err = engine.Start(context.Background(), engine.Config{Dir: shared.dir, Library: library, Log: slog.Default(), Public: true})
		}
	})
	if shared.err != nil {
		tb.Fatal(shared.err)
	}
	options := shared.engine.Options()
	options.Auth.Database = fmt.Sprintf("test_%d", shared.databases.Add(1))
	return options
}

// EngineLibrary returns the path of the ClickHouse library: READBACK_ENGINE_LIBRARY, or else the cached copy,
// which it fetches if need be.
func EngineLibrary(tb testing.TB) string {
	tb.Helper()
	if path := os.Getenv("READBACK_ENGINE_LIBRARY"); path != "" {
		return path
	}
	path, err := engine.Library(tb.Context(), os.Stderr)
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

func stopClickHouse() error {
	var err error
	if shared.engine != nil {
		err = shared.engine.Close()
	}
	return errors.Join(err, os.RemoveAll(shared.dir))
}
