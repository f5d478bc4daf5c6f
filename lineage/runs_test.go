package lineage_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/ledger"
	"github.com/readback/readback/lineage"

	"github.com/ClickHouse/clickhouse-go/v2"
)

func projectRun(t *testing.T, store *lineage.Store, revision uint64, run readback.Run) {
	t.Helper()
	run.ID = ledger.IDOf(run.Contract, run.Key)
	data, err := wire.Marshal(ledger.Record{Run: run, Revision: revision})
	if err != nil {
		t.Fatal(err)
	}
	r, err := ledger.DecodeRecord(data)
	if err == nil {
		err = store.Project(t.Context(), 1, ledger.Events{Runs: []*ledger.Record{r}})
	}
	if err != nil {
		t.Fatal(err)
	}
}

func wantListed(t *testing.T, store *lineage.Store, filter readback.RunFilter, party string, want ...uint64) {
	t.Helper()
	if filter.Limit == 0 {
		filter.Limit = 100
	}
	records, err := store.Runs(t.Context(), filter, party)
	var got []uint64
	for _, r := range records {
		got = append(got, r.Position)
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%+v for %q: got %v, %v; want %v", filter, party, got, err, want)
	}
}

func TestRunListFiltersAndPages(t *testing.T) {
	store, _ := spanStore(t)
	type filter = readback.RunFilter
	old := readback.Run{Position: 1, Opening: readback.Opening{Contract: "a", Key: "1", Agent: "x"}, Family: "f", OpenedBy: "planner", State: readback.StateOpen}
	refuted := old
	refuted.State, refuted.Verdict, refuted.Claim = readback.StateFinished, new(readback.Refuted), &readback.Claim{Status: readback.StatusDone}
	projectRun(t, store, 2, refuted)
	projectRun(t, store, 1, old) // a replay brings an older revision last
	projectRun(t, store, 1, readback.Run{Position: 5000, Opening: readback.Opening{Contract: "b", Key: "2", Agent: "y"}, State: readback.StateOpen})
	projectRun(t, store, 1, readback.Run{
		Position: 100_000, Opening: readback.Opening{Contract: "a", Key: "3", Agent: "y"}, State: readback.StateFinished,
		Verdict: new(readback.Unknown), Sources: []readback.Evidence{{Reason: readback.ReasonAuth}},
	})
	for f, want := range map[filter][]uint64{
		{}: {100_000, 5000, 1}, {Limit: 2}: {100_000, 5000}, {Before: 5000}: {1}, {Before: 1}: nil,
		{Contract: "a"}: {100_000, 1}, {Family: "f"}: {1}, {Key: "2"}: {5000}, {Agent: "y", Contract: "a"}: {100_000},
		{State: readback.StateOpen}: {5000}, {Verdict: "UNKNOWN"}: {100_000}, {Reason: readback.ReasonAuth}: {100_000}, {FalseDone: true}: {1},
	} {
		wantListed(t, store, f, "", want...)
	}
	wantListed(t, store, filter{}, "planner", 1)
	wantListed(t, store, filter{Contract: "a"}, "y", 100_000)
}

func TestFilterTextStaysText(t *testing.T) {
	store, _ := spanStore(t)
	for i, text := range []string{`it's`, `' OR 1=1 --`, `back\`, `\'`, `?`, `\?`, `$1`, `{a:String}`, `@name`, "a\n\x00é"} {
		position := uint64(i + 1)
		projectRun(t, store, 1, readback.Run{Position: position, Opening: readback.Opening{Contract: "c", Key: text, Agent: text}})
		wantListed(t, store, readback.RunFilter{Key: text, Agent: text}, text, position)
	}
}

func TestANewerSchemaIsRefusedUntouched(t *testing.T) {
	options := testkit.ClickHouse(t)
	store, err := lineage.Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	store.Close()
	conn, err := clickhouse.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for _, statement := range []string{"DROP TABLE runs", "INSERT INTO migrations (version_id, is_applied) SELECT 9999, 1"} {
		if err := conn.Exec(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := lineage.Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), "newer Readback") {
		t.Errorf("got %v", err)
	}
	var exists uint8
	if err := conn.QueryRow(t.Context(), "EXISTS TABLE runs").Scan(&exists); err != nil || exists != 0 {
		t.Errorf("the schema was touched: %d, %v", exists, err)
	}
}
