package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	chproto "github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/engine"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/lineage/store"
)

// This goes past the check of syntax, to the login itself.
func TestAViewerReadsOnlyTheViews(t *testing.T) {
	t.Parallel()
	ctx, options := t.Context(), testkit.ClickHouse(t)
	options.Auth.Database = store.DefaultDatabase
	db := must.Get(store.Open(ctx, options))
	defer db.Close()
	conn := must.Get(clickhouse.Open(engine.AsViewer(*options)))
	defer conn.Close()
	file := filepath.Join(t.TempDir(), "own.csv")
	must.OK(t, os.WriteFile(file, []byte("1\n"), 0o600))
	queries := []string{
		"SELECT * FROM system.processes", "SELECT * FROM file('" + file + "', 'CSV', 'a String')",
		"SELECT 1 SETTINGS max_execution_time = 0", "DROP VIEW view_runs",
	}
	for _, table := range store.TableNames() {
		queries = append(queries, "SELECT * FROM "+table)
	}
	for _, query := range queries {
		err := conn.Exec(ctx, query)
		if refusal, _ := errors.AsType[*clickhouse.Exception](err); refusal == nil || refusal.Code != int32(chproto.ErrAccessDenied) && refusal.Code != int32(chproto.ErrReadonly) {
			t.Errorf("%s: got %v", query, err)
		}
	}
	var seconds float64
	if err := conn.QueryRow(ctx, "SELECT toFloat64(getSetting('max_execution_time'))").Scan(&seconds); err != nil || seconds != 30 {
		t.Errorf("a query may take %v s: %v", seconds, err)
	}

	named := spanNo(3, 1)
	named.Run = record.IDOf("c", "k")
	must.OK(t, db.InsertSpans(ctx, []prov.Span{spanNo(1, 1), spanNo(2, 1), spanNo(2, 1), named}))
	erased := record.Record{Run: readback.Run{ID: named.Run, Position: 1, Opening: readback.Opening{TraceID: traceNo(1)}}, Erasure: 1}
	must.OK(t, db.Project(ctx, 1, record.Events{Runs: []*record.Record{must.Get(record.Decode(must.Get(wire.Marshal(erased))))}}))
	var traces []string
	if err := conn.QueryRow(ctx, "SELECT groupArray(trace_id) FROM view_spans").Scan(&traces); err != nil || len(traces) != 1 || traces[0] != traceNo(2) {
		t.Errorf("while an erased run's spans are still on disk, the view has %v: %v", traces, err)
	}
}
