package store_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/go-cmp/cmp"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/lineage/store"
)

type countingConn struct {
	driver.Conn
	queries *atomic.Int64
}

func (c countingConn) Query(ctx context.Context, query string, args ...any) (driver.Rows, error) {
	c.queries.Add(1)
	return c.Conn.Query(ctx, query, args...)
}

// A forest is runs that are stages of earlier ones. Each has a step that makes a datum, and uses its parent's.
type forest struct {
	lineage.Reader
	db      *store.Store
	runs    []*record.Record
	queries atomic.Int64
}

// newForest takes the index of each run's parent, or -1, and lets hint change what is recorded of its ancestors.
func newForest(t *testing.T, parents []int, hint func(r *record.Record)) *forest {
	f := new(forest)
	f.db = must.Get(store.OpenWith(t.Context(), func(options *clickhouse.Options) (driver.Conn, error) {
		conn, err := clickhouse.Open(options)
		return countingConn{conn, &f.queries}, err
	}, testkit.ClickHouse(t)))
	t.Cleanup(func() { _ = f.db.Close() })
	var edges []prov.Edge
	for i, parent := range parents {
		key := fmt.Sprint(i)
		r := record.Record{Run: readback.Run{
			ID: record.IDOf("c", key), Position: uint64(i + 1), ContractDigest: "c", Opening: readback.Opening{Contract: "c", Key: key, Agent: "a", TraceID: traceNo(i + 1)},
		}}
		var used []string
		if parent >= 0 {
			r.Parent, r.Ancestors, used = f.runs[parent].ID, f.runs[parent].AncestorsOfStages(), []string{fmt.Sprint("d", parent)}
		}
		hint(&r)
		f.runs, edges = append(f.runs, must.Get(record.Decode(must.Get(wire.Marshal(r))))), append(edges, stepEdges(spanNo(i+1, 1), "d"+key, used...)...)
	}
	must.OK(t, f.db.Project(t.Context(), 1, record.Events{Runs: f.runs}))
	must.OK(t, f.db.InsertEdges(t.Context(), edges))
	f.Reader = lineage.NewReader(f.db, contractTexts{})
	return f
}

func stepEdges(span prov.Span, made string, used ...string) []prov.Edge {
	step, home := prov.StepNode(prov.KindTransform, &span), prov.KindTrace.Node(span.TraceID)
	if span.Run != "" {
		home = prov.RunNode(span.Run)
	}
	edges := []prov.Edge{{From: home, Relation: prov.WasInformedBy, To: step}, {From: prov.KindDatum.Node(made), Relation: prov.WasGeneratedBy, To: step}}
	for _, name := range used {
		edges = append(edges, prov.Edge{From: step, Relation: prov.Used, To: prov.KindDatum.Node(name)})
	}
	for i := range edges {
		edges[i].By, edges[i].Within = span.Sender, home
	}
	return edges
}

func hasNode(g prov.Graph, id prov.NodeID) bool {
	return slices.ContainsFunc(g.Nodes, func(n prov.Node) bool { return n.ID == id })
}

func TestFetchingAheadSavesQueriesAndChangesNoGraph(t *testing.T) {
	must.BeLong(t)
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	// A chain that is longer than a record lists, a crowd of stages, and then a tangle.
	const chain, crowd, runs = record.MaxAncestors + 4, 100, 160
	parents := make([]int, runs)
	for i := range parents {
		switch {
		case i <= chain:
			parents[i] = i%chain - 1
		case i < crowd:
			parents[i] = chain
		default:
			parents[i] = i - 1 - random.IntN(4)
		}
	}
	right, none := newForest(t, parents, func(*record.Record) {}), newForest(t, parents, func(r *record.Record) { r.Ancestors = nil })
	wrong := newForest(t, parents, func(r *record.Record) { r.Ancestors = []uint64{random.Uint64N(2 * runs), random.Uint64N(runs)} })
	for _, request := range []rpc.LineageRequest{
		{ID: "c/0", Direction: prov.Down, Depth: 50, Limit: 100}, {ID: fmt.Sprint("c/", chain-1), Direction: prov.Up, Depth: 50, Limit: 100},
		{ID: fmt.Sprint("c/", chain), Direction: prov.Down, Depth: 3, Limit: 7, Before: 60}, {ID: "c/99", Direction: prov.Down, Depth: 4, Limit: 2, Before: 104},
		{ID: "d99", Direction: prov.Down, Depth: 6, Limit: 3}, {ID: "d159", Direction: prov.Up, Depth: 7, Limit: 100}, {ID: "contract:c", Direction: prov.Down, Depth: 3, Limit: 9, Before: 110},
	} {
		want := must.Get(none.Walk(t.Context(), request))
		for _, f := range []*forest{right, wrong} {
			if diff := cmp.Diff(want, must.Get(f.Walk(t.Context(), request))); diff != "" || len(want.Nodes) < 4 {
				t.Errorf("%+v gives %d nodes: %s", request, len(want.Nodes), diff)
			}
		}
	}
	for direction, ends := range map[prov.Direction][2]int{prov.Up: {10, 0}, prov.Down: {0, 10}} {
		right.queries.Store(0)
		g := must.Get(right.Walk(t.Context(), rpc.LineageRequest{ID: string(right.runs[ends[0]].ID), Direction: direction, Depth: 10, Limit: 100}))
		if queries := right.queries.Load(); queries > 11 || !hasNode(g, prov.RunNode(right.runs[ends[1]].ID)) {
			t.Errorf("ten steps %s take %d queries, and reach %d nodes", direction, queries, len(g.Nodes))
		}
	}

	t.Run("a trace that is too large to fetch whole", func(t *testing.T) {
		const steps = 1000
		var edges []prov.Edge
		for n := range steps {
			edges = append(edges, stepEdges(spanNo(1, n+2), fmt.Sprint("many", n))...)
		}
		elsewhere := spanNo(runs+1, 1)
		elsewhere.Run = right.runs[1].ID
		must.OK(t, right.db.InsertEdges(t.Context(), append(edges, stepEdges(elsewhere, "elsewhere")...)))
		if g := must.Get(right.Walk(t.Context(), rpc.LineageRequest{ID: "many7", Direction: prov.Up, Depth: 2, Limit: 100})); len(g.Nodes) != 3 || g.Nodes[2].ID != prov.RunNode(right.runs[0].ID) {
			t.Errorf("up from one datum: %+v", g.Nodes)
		}
		graphsOf := func(records []*record.Record) []prov.Graph {
			return must.Get(right.RunGraphs(t.Context(), records, func(r readback.Run) readback.Run { return r }, func(*record.Record, string) bool { return true }))
		}
		together := graphsOf(right.runs[:3])
		for i, g := range together {
			if diff := cmp.Diff(graphsOf(right.runs[i : i+1])[0], g); diff != "" {
				t.Errorf("run %d: %s", i, diff)
			}
		}
		if len(together[0].Nodes) < 2*steps || !together[0].Complete || !hasNode(together[1], "datum:elsewhere") || hasNode(together[2], "datum:elsewhere") {
			t.Errorf("the graphs have %d, %d and %d nodes", len(together[0].Nodes), len(together[1].Nodes), len(together[2].Nodes))
		}
	})
}

func TestEdgesAreMovedWholeHoweverOftenThatIsBegun(t *testing.T) {
	must.BeLong(t)
	t.Parallel()
	ctx, options := t.Context(), testkit.ClickHouse(t)
	edges := stepEdges(spanNo(1, 1), "made", "used")
	must.OK(t, store.Fill(ctx, options, 6, func(f *store.Filling) error { return f.InsertEdges(ctx, edges) }))
	conn := must.Get(clickhouse.Open(options))
	defer conn.Close()
	// As if killed after the first statement, and then again before the migration was noted.
	for _, statement := range []string{"RENAME TABLE edges TO edges_v1", "ALTER TABLE migrations DELETE WHERE version_id > 6 SETTINGS mutations_sync = 1"} {
		must.OK(t, conn.Exec(ctx, statement))
		db := must.Get(store.Open(ctx, options))
		up := must.Get(db.Leads(ctx, []prov.NodeID{edges[0].From, edges[1].From, edges[2].From}, prov.Up, 10))
		down := must.Get(db.Leads(ctx, []prov.NodeID{edges[0].To, edges[2].To}, prov.Down, 10))
		var left uint64
		must.OK(t, conn.QueryRow(ctx, "SELECT count() FROM edges_v1").Scan(&left))
		if len(up) != 3 || len(down) != 3 || left > 0 {
			t.Errorf("after %s: %d rows are left behind, and there are %v and %v", statement, left, up, down)
		}
		must.OK(t, db.Close())
	}
}
