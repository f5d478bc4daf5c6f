package store_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"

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

// contractTexts is a catalog with no tokens.
type contractTexts map[string]string

func (c contractTexts) Contract(_ context.Context, digest string) (json.RawMessage, error) {
	return json.RawMessage(c[digest]), nil
}

func (contractTexts) ContractVersions(context.Context, string) (rpc.ContractVersions, error) {
	return rpc.ContractVersions{}, readback.Problemf(http.StatusNotFound, "there is none")
}

func (contractTexts) Tokens(context.Context) ([]readback.Token, error) { return nil, nil }

// The rows are those that a server with schema version 4 wrote.
func TestWalksOverAnOlderStore(t *testing.T) {
	must.BeLong(t)
	t.Parallel()
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	options := testkit.ClickHouse(t)
	must(store.Fill(ctx, options, 4, func(*store.Filling) error { return nil }))
	conn, err := clickhouse.Open(options)
	must(err)
	defer conn.Close()

	catalog := contractTexts{
		"plain": `{"sources":{"s":{"http":{"url":"https://a.example/plain"},"fallback":[{"http":{"url":"https://mirror.example/plain"}}]}}}`,
		"each":  `{"sources":{"s":{"for_each":"params.ids","http":{"url":"https://a.example/acct/{id}"}}}}`,
		"hush":  `{"sources":{"s":{"http":{"url":"https://a.example/chart"}}}}`,
	}
	for digest, text := range catalog {
		must(conn.Exec(ctx, "INSERT INTO entries (kind, key, body) VALUES ('contract', ?, ?)", digest, `{"body":`+text+`}`))
	}
	position := 0
	storeRun := func(contract, location string, change func(*record.Record)) {
		position++
		r := record.Record{Run: readback.Run{
			ID: record.IDOf(contract, fmt.Sprint(position)), ContractDigest: contract, Position: uint64(position), Verdict: new(readback.Verified),
			Opening: readback.Opening{Contract: contract, Key: fmt.Sprint(position), Agent: "maker", TraceID: traceNo(position)},
			Sources: []readback.Evidence{{Name: "s", Location: location}}, Receipts: make([]readback.Receipt, 1),
		}}
		change(&r)
		data, err := wire.Marshal(r)
		must(err)
		must(conn.Exec(ctx, "INSERT INTO runs (position, id, contract_digest, key, agent, verdict, erasure, record) VALUES (?, ?, ?, ?, 'maker', 'VERIFIED', ?, ?)",
			position, string(r.ID), contract, r.Key, r.Erasure, string(data)))
		for _, handle := range r.Handles() {
			must(conn.Exec(ctx, "INSERT INTO run_handles VALUES (?, ?)", handle.String(), position))
		}
		if location != "" {
			must(conn.Exec(ctx, "INSERT INTO run_links VALUES (?, ?)", "source:"+location, position))
		}
	}
	storeRun("plain", "https://a.example/plain", func(r *record.Record) {
		r.Receipts = make([]readback.Receipt, 2)
		r.Reviews = []readback.Review{{Action: readback.ReviewReread, Issued: 2, EarlierSources: []readback.Evidence{{Name: "s", Location: "https://me@mirror.example/plain?id=1"}}}}
	})
	storeRun("each", "https://a.example/acct/B", func(*record.Record) {})
	storeRun("hush", "", func(r *record.Record) { r.Key, r.Sensitive = "", true })
	addresses := []string{
		"HTTPS://B.example:443/a%40b", "http://b.example:80/caf%C3%A9 %2F%25+", "https://B.example/%FF%40", "https://B.example/9%/%40", "https://B.example/%40%4", "http://B.example:443",
	}
	for i, address := range addresses {
		storeRun("plain", address, func(*record.Record) {})
		must(conn.Exec(ctx, `INSERT INTO edges (node, up, other, relation, asserter) VALUES (?, true, ?, 'wasDerivedFrom', 'maker'), (?, false, ?, 'wasDerivedFrom', 'maker')`,
			"source:"+address, fmt.Sprint("job:feed#", i), fmt.Sprint("job:feed#", i), "source:"+address))
	}
	for i, name := range prov.ModelAttributes[:10] {
		must(conn.Exec(ctx, "INSERT INTO spans (trace_id, span_id, sender, attributes) VALUES (unhex(?), ?, 'maker', ?)", traceNo(1), i, fmt.Sprintf(`{%q:" m-%d "}`, name, i)))
	}
	spellings := [][2]string{
		{"gs://lake", "/day/a.csv"}, {"gs://lake", "day/a.csv"}, {"gs://lake/day/", "/a.csv"}, {"s3a://b/", "k/"}, {"s3://b", "/"}, {"s3://b", "k"},
		{"hdfs://h:1", "x/y"}, {"hdfs://h:1", "/"}, {"abfs://box@lake", "/t"}, {"postgres://db", "shop.orders"},
	}
	old := []string{"datum:s3a://b/k"}
	want := []prov.NodeID{"dataset:s3://b#k", "job:etl#j"}
	for _, s := range spellings {
		old, want = append(old, "dataset:"+s[0]+"#"+s[1]), append(want, prov.DatasetNode(s[0], s[1]))
	}
	for _, node := range old {
		must(conn.Exec(ctx, `INSERT INTO edges (node, up, other, relation, asserter) VALUES ('job:etl#j', true, ?, 'wasDerivedFrom', 'maker'), (?, false, 'job:etl#j', 'wasDerivedFrom', 'maker')`, node, node))
	}

	// It may be repeated, as when two servers start together.
	migrated := func() *store.Store {
		must(conn.Exec(ctx, "ALTER TABLE migrations DELETE WHERE version_id > 4 SETTINGS mutations_sync = 1"))
		s, err := store.Open(ctx, options)
		must(err)
		t.Cleanup(func() { _ = s.Close() })
		return s
	}
	s := migrated()
	wantRuns := func(name string, total, untraced int) {
		t.Helper()
		a, err := lineage.NewReader(s, catalog).Affected(ctx, name)
		must(err)
		g, err := lineage.NewReader(s, catalog).Walk(ctx, rpc.LineageRequest{ID: name, Direction: prov.Down, Depth: 50, Limit: 100})
		must(err)
		if got := a.Impact; got.Total != total || got.Untraced != untraced || got.Complete != (untraced == 0) || g.Complete != got.Complete ||
			slices.ContainsFunc(g.Nodes, func(n prov.Node) bool { return n.Kind == prov.KindReceipt }) != (total > 0) {
			t.Errorf("from %s: got %+v and %+v; want %d runs and %d untraced", name, got, g, total, untraced)
		}
	}
	wantRuns("https://mirror.example/plain", 1, 0)
	wantRuns("https://a.example/acct/B", 1, 0)
	wantRuns("https://a.example/acct/A", 0, 1)
	wantRuns("https://a.example/chart", 0, 1)
	for i, address := range addresses {
		wantRuns(string(prov.SourceNode(address)), 1, 0)
		wantRuns(fmt.Sprint("job:feed#", i), 1, 0)
	}
	for i := range 10 {
		wantRuns(fmt.Sprint("model=m-", i), 1, 0)
	}
	for _, direction := range []prov.Direction{prov.Up, prov.Down} {
		g, err := lineage.NewReader(s, catalog).Walk(ctx, rpc.LineageRequest{ID: "job:etl#j", Direction: prov.Up, Depth: 50, Limit: 100})
		must(err)
		var got []prov.NodeID
		for _, n := range g.Nodes {
			got = append(got, n.ID)
			if _, err := lineage.NewReader(s, catalog).Walk(ctx, rpc.LineageRequest{ID: string(n.ID), Direction: direction, Depth: 1, Limit: 1}); err != nil {
				t.Error(err)
			}
		}
		if want := slices.Compact(slices.Sorted(slices.Values(want))); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
			t.Errorf("the datasets are %v, want %v", got, want)
		}
	}

	// Nothing is known of the spans of a run that was erased by then.
	storeRun("hush", "", func(r *record.Record) { r.Key, r.Erased, r.Erasure = "", true, 1 })
	s = migrated()
	wantRuns("model=m-0", 1, 1)
	wantRuns("https://a.example/chart", 0, 2)
}
