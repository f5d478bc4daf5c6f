package store_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage/store"
)

func projectRun(t *testing.T, db *store.Store, revision uint64, run readback.Run) {
	t.Helper()
	run.ID = record.IDOf(run.Contract, run.Key)
	data, err := wire.Marshal(record.Record{Run: run, Revision: revision})
	if err != nil {
		t.Fatal(err)
	}
	r, err := record.Decode(data)
	if err == nil {
		err = db.Project(t.Context(), 1, record.Events{Runs: []*record.Record{r}})
	}
	if err != nil {
		t.Fatal(err)
	}
}

func wantListed(t *testing.T, db *store.Store, filter rpc.RunFilter, party string, want ...uint64) {
	t.Helper()
	if filter.Limit == 0 {
		filter.Limit = 100
	}
	positions, err := db.Search(t.Context(), filter, party)
	if err != nil {
		t.Fatal(err)
	}
	records, err := db.Records(t.Context(), positions)
	var got []uint64
	for _, r := range records {
		got = append(got, r.Position)
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%+v for %q: got %v, %v; want %v", filter, party, got, err, want)
	}
}

func TestRunListFiltersAndPages(t *testing.T) {
	db, _ := spanStore(t)
	type filter = rpc.RunFilter
	old := readback.Run{Position: 1, Opening: readback.Opening{Contract: "a", Key: "1", Agent: "x"}, Family: "f", OpenedBy: "planner", State: readback.StateOpen}
	refuted := old
	refuted.State, refuted.Verdict, refuted.Claim = readback.StateFinished, new(readback.Refuted), &readback.Claim{Status: readback.StatusDone}
	projectRun(t, db, 2, refuted)
	projectRun(t, db, 1, old) // a replay brings an older revision last
	projectRun(t, db, 1, readback.Run{Position: 5000, Opening: readback.Opening{Contract: "b", Key: "2", Agent: "y"}, State: readback.StateOpen})
	projectRun(t, db, 1, readback.Run{
		Position: 100_000, Opening: readback.Opening{Contract: "a", Key: "3", Agent: "y"}, State: readback.StateFinished,
		Verdict: new(readback.Unknown), Sources: []readback.Evidence{{Reason: readback.ReasonAuth}},
	})
	for f, want := range map[filter][]uint64{
		{}: {100_000, 5000, 1}, {Limit: 2}: {100_000, 5000}, {Before: 5000}: {1}, {Before: 1}: nil,
		{Contract: "a"}: {100_000, 1}, {Family: "f"}: {1}, {Key: "2"}: {5000}, {Agent: "y", Contract: "a"}: {100_000},
		{State: readback.StateOpen}: {5000}, {Verdict: "UNKNOWN"}: {100_000}, {Reason: readback.ReasonAuth}: {100_000}, {FalseDone: true}: {1},
	} {
		wantListed(t, db, f, "", want...)
	}
	wantListed(t, db, filter{}, "planner", 1)
	wantListed(t, db, filter{Contract: "a"}, "y", 100_000)
}

func TestRunsAreFoundByVersionTimeAndName(t *testing.T) {
	db, _ := spanStore(t)
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	run := func(position uint64, key string, versions readback.Versions) readback.Run {
		opening := readback.Opening{Contract: "c", Key: key, Versions: versions, TraceID: traceNo(0xa0 + int(position))}
		return readback.Run{Position: position, Opening: opening, OpenedAt: noon.Add(time.Duration(position) * time.Hour)}
	}
	projectRun(t, db, 1, run(1, "one", readback.Versions{"model": "a", "prompt": "b"}))
	projectRun(t, db, 1, run(2, traceNo(0xa1), readback.Versions{"model": "b"}))
	projectRun(t, db, 1, run(3, traceNo(0xff), nil))
	projectRun(t, db, 2, run(3, "", nil)) // erased
	for f, want := range map[rpc.RunFilter][]uint64{
		{Version: "b"}: {2, 1}, {Version: "model=b"}: {2}, {Version: "tools=b"}: nil,
		{Since: "2026-03-01T14:00:00Z"}: {3, 2}, {Until: "2026-03-01T14:00:00Z"}: {1},
		{Find: "one"}: {1}, {Find: string(record.IDOf("c", "one"))}: {1}, {Find: "on"}: nil,
		{Find: strings.ToUpper(traceNo(0xa2))}: {2}, {Find: traceNo(0xa1)}: {2, 1}, {Find: traceNo(0xff)}: nil,
	} {
		wantListed(t, db, f, "", want...)
	}
}

func TestSearchAndPilesSeeOnlyTheNewestRevision(t *testing.T) {
	db, conn := spanStore(t)
	// Every run was a false done. All but the first two were reviewed, and their revisions are not merged.
	for _, statement := range []string{"SYSTEM STOP MERGES runs", `INSERT INTO runs (position, revision, state, pile, record)
		SELECT number + 1, 1, 'open', 'false_done', concat('{"run":{"position":', toString(number + 1), '}}') FROM numbers(9000)`,
		"INSERT INTO runs (position, revision, state) SELECT number, 2, 'finished' FROM numbers(3, 8998)",
	} {
		if err := conn.Exec(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	wantListed(t, db, rpc.RunFilter{State: readback.StateOpen, Limit: 5}, "", 2, 1)
	piles, err := db.Piles(t.Context(), rpc.QueueFilter{Limit: 5})
	if err != nil || len(piles) != 1 || piles[0].Name != readback.PileFalseDone || piles[0].Waiting != 2 {
		t.Errorf("got %+v, %v", piles, err)
	}
}

func TestFilterTextStaysText(t *testing.T) {
	db, _ := spanStore(t)
	for i, text := range []string{`it's`, `' OR 1=1 --`, `back\`, `\'`, `?`, `\?`, `$1`, `{a:String}`, `@name`, "a\n\x00é"} {
		position := uint64(i + 1)
		projectRun(t, db, 1, readback.Run{Position: position, Opening: readback.Opening{Contract: "c", Key: text, Agent: text}})
		wantListed(t, db, rpc.RunFilter{Key: text, Agent: text}, text, position)
	}
}

func TestANewerSchemaIsRefusedUntouched(t *testing.T) {
	options := testkit.ClickHouse(t)
	db, err := store.Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	db.Close()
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
	if _, err := store.Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), "newer Readback") {
		t.Errorf("got %v", err)
	}
	var exists uint8
	if err := conn.QueryRow(t.Context(), "EXISTS TABLE runs").Scan(&exists); err != nil || exists != 0 {
		t.Errorf("the schema was touched: %d, %v", exists, err)
	}
}
