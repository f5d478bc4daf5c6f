package store_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/engine"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/lineage/store"
)

func wantRefusal(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v; want a refusal with %q", err, words)
	}
}

func TestReplicasActAsOneServer(t *testing.T) {
	must.BeLong(t)
	t.Parallel()
	ctx, cluster := t.Context(), newStandIn(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	writer, err := cluster.open(t, "a", "b", "c")
	must(err)
	other, err := cluster.open(t, "c", "b")
	must(err)
	for _, table := range store.TableNames() {
		if !cluster.replicated[table] {
			t.Errorf("%s is not replicated", table)
		}
		var definition string
		must(cluster.admin.QueryRow(ctx, "SHOW CREATE TABLE "+cluster.database("c")+"."+table).Scan(&definition))
		if !strings.Contains(definition, "min_compressed_bytes_to_fsync_after_fetch = 1") {
			t.Errorf("%s does not sync the parts that it fetches", table)
		}
	}
	opened := func(position uint64) readback.Run {
		run := readback.Run{Position: position, Opening: readback.Opening{Contract: "c", Key: fmt.Sprint(position)}}
		run.ID, run.TraceID = record.IDOf(run.Contract, run.Key), traceNo(int(position))
		return run
	}
	wantFound := func(when string, db *store.Store, position uint64) {
		t.Helper()
		found, err := db.Find(ctx, []record.Handle{record.HandleOf(opened(position).ID)})
		if err != nil || len(found) != 1 || found[0].Position != position {
			t.Errorf("%s: run %d was not found, so its key would get a second first receipt: %v, %v", when, position, found, err)
		}
	}

	// A quorum is a and b, so c has none of this.
	projectRun(t, writer, 1, opened(1))
	must(writer.Project(ctx, 7, record.Events{Entries: []record.Entry{{Kind: "token", Key: "k", Body: []byte("{}")}}}))
	span := spanNo(1, 1)
	span.Effect = "drop_table"
	must(writer.InsertSpans(ctx, []prov.Span{span}))
	wantFound("on a replica that lags", other, 1)
	if mark, err := other.Watermark(ctx); err != nil || mark != 7 {
		t.Errorf("the watermark on a replica that lags: %d, %v", mark, err)
	}
	if entries, err := other.Entries(ctx); err != nil || len(entries) != 1 {
		t.Errorf("the entries on a replica that lags: %v, %v", entries, err)
	}
	if seen, err := other.Account(ctx, "", traceNo(1)); err != nil || len(seen) != 1 {
		t.Errorf("an effect on a replica that lags: %v, %v", seen, err)
	}

	// A load balancer may send a new connection anywhere, so catching up is worth nothing once the old one has ended.
	syncs := 0
	cluster.set(func() {
		cluster.afterSync = func() {
			if syncs++; syncs == 1 {
				for _, socket := range cluster.sockets {
					_ = socket.Close()
				}
			}
		}
	})
	if mark, err := other.Watermark(ctx); err != nil || mark != 7 || syncs != 2 {
		t.Errorf("after a lost connection: watermark %d, %d syncs, %v; want 7 after a second sync", mark, syncs, err)
	}

	// The writer's replica alone sees the erasure ordered, and the others must still delete.
	must(writer.PutPart(ctx, blob.Part{Run: opened(1).ID, Digest: "d", Data: []byte("private")}))
	// This edge is found only through a span, which c does not have.
	stray := spanNo(1, 2)
	stray.Run = opened(99).ID
	must(writer.InsertSpans(ctx, []prov.Span{stray}))
	for _, host := range hosts {
		must(cluster.admin.Exec(ctx, "INSERT INTO "+cluster.database(host)+".edges (node, within) SELECT ?, ?",
			prov.KindStep.Node("tool/"+traceNo(1)+"/2"), prov.KindRun.Node(string(stray.Run))))
	}
	data, err := wire.Marshal(record.Record{Run: opened(1), Revision: 2, Erasure: 1})
	must(err)
	erased, err := record.Decode(data)
	must(err)
	must(writer.Project(ctx, 8, record.Events{Runs: []*record.Record{erased}}))
	cluster.set(func() { cluster.down["c"] = true })
	wantRefusal(t, writer.Scrub(ctx, 0, 1), "a replica is down")
	cluster.set(func() { cluster.down["c"] = false })
	must(writer.Scrub(ctx, 0, 1))
	for _, host := range hosts {
		var left uint64
		must(cluster.admin.QueryRow(ctx, fmt.Sprintf(`SELECT count() FROM (SELECT 1 FROM %s.evidence UNION ALL SELECT 1 FROM %[1]s.edges WHERE within != ''
			UNION ALL SELECT 1 FROM %[1]s.spans WHERE run != '' UNION ALL SELECT 1 FROM %[1]s.runs WHERE erasure = 0)`,
			cluster.database(host))).Scan(&left))
		if left != 0 {
			t.Errorf("%s still has %d erased rows", host, left)
		}
	}

	projectRun(t, writer, 1, opened(2))
	cluster.set(func() { cluster.down["a"] = true })
	wantFound("after losing the replica that took the insert", writer, 2)

	cluster.set(func() { cluster.stuck["c"] = true })
	wantFound("when its replica cannot catch up", other, 2)
	wantRefusal(t, writer.Project(ctx, 9, record.Events{}), "too few live replicas")

	cluster.set(func() { cluster.down["b"] = true })
	_, err = other.Find(ctx, []record.Handle{record.HandleOf(opened(2).ID)})
	wantRefusal(t, err, "catching up on run_handles")
	wantRefusal(t, other.Ping(ctx), "replica c")

	cluster.set(func() {
		clear(cluster.down)
		clear(cluster.stuck)
		cluster.shard["b"] = "2"
	})
	_, err = cluster.open(t, "a", "b")
	wantRefusal(t, err, "it is not a replica of the same tables")
}

func TestSeveralHostsNeverGetUnreplicatedTables(t *testing.T) {
	t.Parallel()
	options := testkit.ClickHouse(t)
	options.Addr = []string{options.Addr[0], options.Addr[0]}
	admin := adminOf(t, options)
	_, err := store.Open(t.Context(), options)
	wantRefusal(t, err, "it does not exist, and several hosts are named")
	execAll(t, admin, "CREATE DATABASE "+options.Auth.Database)
	_, err = store.Open(t.Context(), options)
	wantRefusal(t, err, "its engine is Atomic")
	var tables uint64
	if err := admin.QueryRow(t.Context(), "SELECT count() FROM system.tables WHERE database = ?", options.Auth.Database).Scan(&tables); err != nil || tables != 0 {
		t.Errorf("%d tables were created; %v", tables, err)
	}
}

func TestAReplicatedDatabaseIsRefusedOverHTTPOrWithPlainTables(t *testing.T) {
	t.Parallel()
	cluster := newStandIn(t)
	options := *cluster.options
	options.Addr, options.Protocol = []string{"a"}, clickhouse.HTTP
	_, err := store.OpenWith(t.Context(), func(o *clickhouse.Options) (clickhouse.Conn, error) {
		native := *o
		native.Protocol = clickhouse.Native
		return cluster.connect(&native)
	}, &options)
	wantRefusal(t, err, "over HTTP")

	name := cluster.options.Auth.Database
	execAll(t, cluster.admin, "CREATE DATABASE "+name, "CREATE TABLE "+name+".runs (n UInt8) ENGINE = MergeTree ORDER BY n")
	_, err = cluster.open(t, "a")
	wantRefusal(t, err, "these tables are not, so each replica would hold other rows: runs")
}

func TestServersMayMigrateTogether(t *testing.T) {
	t.Parallel()
	options := testkit.ClickHouse(t)
	execAll(t, adminOf(t, options), "CREATE DATABASE "+options.Auth.Database)
	start := func() error {
		db, err := store.Open(t.Context(), options)
		if err != nil {
			return err
		}
		defer db.Close()
		_, err = db.Stats(t.Context())
		return err
	}
	var servers errgroup.Group
	for range 3 {
		servers.Go(start)
	}
	if err := servers.Wait(); err != nil {
		t.Fatal(err)
	}
	if err := start(); err != nil {
		t.Errorf("with versions that are listed more than once: %v", err)
	}
}

// With a Keeper in its memory the engine creates replicated tables, though they stay read-only.
func TestTheEngineAcceptsTheReplicatedSchema(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "server.d"), 0o700); err != nil {
		t.Fatal(err)
	}
	const replica = `<clickhouse><zookeeper><implementation>testkeeper</implementation></zookeeper><macros><replica>a</replica></macros>
		<default_replica_path>/tables/{table}</default_replica_path></clickhouse>`
	if err := os.WriteFile(filepath.Join(dir, "server.d", "replica.xml"), []byte(replica), 0o600); err != nil {
		t.Fatal(err)
	}
	e, err := engine.Start(t.Context(), engine.Config{Dir: dir, Library: testkit.EngineLibrary(t)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close() })
	options := e.Options()
	_, err = store.Open(t.Context(), options)
	wantRefusal(t, err, "the server is a replica in a cluster")

	execAll(t, adminOf(t, options), "CREATE DATABASE "+store.DefaultDatabase)
	options.Auth.Database = store.DefaultDatabase
	conn, err := clickhouse.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	files, _ := filepath.Glob("migrations/*.sql")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if strings.Contains(file, "00002") { // it is renamed later, and a path here cannot hold {uuid}
			text = []byte(strings.Replace(string(text), "EXISTS spans", "EXISTS spans_v1", 1))
		}
		if strings.Contains(file, "00003") {
			text = []byte(strings.Replace(string(text), "EXISTS edges", "EXISTS edges_v1", 1))
		}
		for statement := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(string(text)), ";"), ";\n") {
			// Without Keeper a table takes no change, so it lacks columns that the plain views name.
			if strings.Contains(statement, "CREATE ") && !strings.Contains(statement, "CREATE OR REPLACE VIEW") {
				execAll(t, conn, store.WithReplicatedEngine(statement))
			}
		}
	}
	// A view would hide from a read which tables it must catch up on.
	var all, replicated []string
	err = conn.QueryRow(t.Context(), `SELECT groupArray(name), groupArrayIf(name, startsWith(engine, 'Replicated'))
		FROM system.tables WHERE database = currentDatabase() AND NOT endsWith(engine, 'View')`).Scan(&all, &replicated)
	known := slices.DeleteFunc(slices.Clone(store.TableNames()), func(name string) bool { return name == "migrations" })
	if slices.Sort(all); err != nil || !slices.Equal(all, known) || len(replicated) != len(all) {
		t.Errorf("the tables are %v, the replicated ones %v, and those that reads catch up on %v; %v", all, replicated, known, err)
	}
	// A replica without Keeper says so, where a plain read would answer from whatever it has.
	wantRefusal(t, conn.Exec(t.Context(), "SYSTEM SYNC REPLICA runs LIGHTWEIGHT"), "readonly")
	_, err = store.Open(t.Context(), options)
	wantRefusal(t, err, "it is not replicated, but these tables are")
}
