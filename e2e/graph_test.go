package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/lineage/prov"
)

// A workshop is a server whose one contract reads a job that is always done.
type workshop struct {
	*servertest.Server
	site  string
	spans int
}

func newWorkshop(t *testing.T) *workshop {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"state":"done"}`)
	}))
	t.Cleanup(site.Close)
	w := &workshop{Server: servertest.Start(t), site: site.URL}
	for name, sensitive := range map[string]bool{"job": false, "private": true} {
		w.Apply(t, fmt.Appendf(nil, `{name: %s, sensitive: %t, settle: 0s, within: 0s, params: {id: string},
			sources: {job: {http: {url: "%s/jobs/{id}?view=full"}}}, checks: [{name: done, expect: "job.state == 'done'"}]}`, name, sensitive, site.URL))
	}
	return w
}

func (w *workshop) finish(t *testing.T, by client.API, name, model string, parent readback.RunID) readback.Run {
	t.Helper()
	contract, key, _ := strings.Cut(name, "/")
	run, err := by.Claim(t.Context(), readback.ClaimRequest{Status: readback.StatusDone, Opening: readback.Opening{
		Contract: contract, Key: key, Params: fmt.Appendf(nil, `{"id":%q}`, key), Versions: readback.Versions{"model": model}, Parent: parent,
	}}, 0)
	must.OK(t, err)
	return w.Finished(t, run.ID)
}

// declare sends a span twice, with attributes as NAME=VALUE,VALUE, and gives the reply.
func (w *workshop) declare(t *testing.T, by client.API, trace string, attributes ...string) (reply string) {
	t.Helper()
	var list []string
	for _, a := range attributes {
		name, text, _ := strings.Cut(a, "=")
		var values []string
		for v := range strings.SplitSeq(text, ",") {
			values = append(values, fmt.Sprintf(`{"stringValue":%q}`, v))
		}
		if len(values) > 1 {
			values[0] = `{"arrayValue":{"values":[` + strings.Join(values, ",") + `]}}`
		}
		list = append(list, fmt.Sprintf(`{"key":%q,"value":%s}`, name, values[0]))
	}
	w.spans++
	body := fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":%q,"spanId":"%016x","name":"step","attributes":[%s]}]}]}]}`, trace, w.spans, strings.Join(list, ","))
	for range 2 {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, w.URL+"/v1/traces", strings.NewReader(body))
		must.OK(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + by.Token}, "Content-Type": {"application/json"}}
		response, err := http.DefaultClient.Do(request)
		must.OK(t, err)
		var text bytes.Buffer
		_, err = text.ReadFrom(response.Body)
		must.OK(t, errors.Join(err, response.Body.Close()))
		if reply = text.String(); response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s", response.Status, reply)
		}
	}
	return reply
}

func walkFrom(t *testing.T, by client.API, id, more string) prov.Graph {
	t.Helper()
	return graphAt(t, by, "/v1/lineage?id="+url.QueryEscape(id)+"&direction="+more)
}

func graphAt(t *testing.T, by client.API, path string) prov.Graph {
	t.Helper()
	g, err := client.Get[prov.Graph](t.Context(), by, path)
	must.OK(t, err)
	for _, e := range g.Edges {
		if nodeIn(g, e.From).ID == "" || nodeIn(g, e.To).ID == "" {
			t.Errorf("%s: an end of %v is missing", path, e)
		}
		if (e.Basis == prov.Observed) != (e.By == prov.Observer) {
			t.Errorf("%s: %v", path, e)
		}
	}
	return g
}

func nodeIn(g prov.Graph, id prov.NodeID) prov.Node {
	if i := slices.IndexFunc(g.Nodes, func(n prov.Node) bool { return n.ID == id }); i >= 0 {
		return g.Nodes[i]
	}
	return prov.Node{}
}

func wantReceipts(t *testing.T, g prov.Graph, observed, asserted []readback.Run) {
	t.Helper()
	got, want := map[readback.RunID]prov.Basis{}, map[readback.RunID]prov.Basis{}
	for _, n := range g.Nodes {
		if n.Kind == prov.KindReceipt {
			got[n.Run] = n.Basis
		}
	}
	for basis, runs := range map[prov.Basis][]readback.Run{prov.Observed: observed, prov.Asserted: asserted} {
		for _, r := range runs {
			want[r.ID] = basis
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("from %v: got the receipts %v, want %v", g.Start, got, want)
	}
}

func TestLineageGraph(t *testing.T) {
	type runs = []readback.Run
	w := newWorkshop(t)
	agent, stranger := w.Token(t, "maker", readback.RoleAgent), w.Token(t, "stranger", readback.RoleAgent)
	first := w.finish(t, agent, "job/first", "old", "")
	stage := w.finish(t, agent, "job/stage", "new", first.ID)
	other := w.finish(t, agent, "job/other", "new", "")
	private := w.finish(t, agent, "private/hush", "secretive", "")
	const oddName = `it's a "name" ? $1 \ é.`
	w.declare(t, agent, first.TraceID, "readback.used=dataset:s3://me:password@lake#orders,loop,"+oddName, "readback.generated=summary", "gen_ai.request.model=small")
	w.declare(t, agent, other.TraceID, "readback.run="+string(other.ID), "readback.used=summary", "readback.generated=loop")
	w.declare(t, stranger, stage.TraceID, "readback.used=rumour", "readback.generated=hearsay")
	w.declare(t, agent, private.TraceID, "readback.used=summary", "readback.generated=hush-notes")

	t.Run("down", func(t *testing.T) {
		wantReceipts(t, walkFrom(t, w.Admin, "model=old", "down"), runs{first, stage}, runs{other})
		wantReceipts(t, walkFrom(t, w.Admin, "job/first", "down"), runs{first, stage}, runs{other})
		wantReceipts(t, walkFrom(t, w.Admin, w.site+"/jobs/other?view=full", "down"), runs{other}, nil)
		wantReceipts(t, walkFrom(t, w.Admin, w.site+"/jobs/", "down"), runs{first, stage, other}, nil)
		wantReceipts(t, walkFrom(t, w.Admin, "job", "down"), runs{first, stage, other}, nil)
		wantReceipts(t, walkFrom(t, w.Admin, "rumour", "down"), nil, nil)
		for _, id := range []string{"orders", "s3://lake#orders", "model=small", oddName} {
			g := walkFrom(t, w.Admin, id, "down")
			wantReceipts(t, g, nil, runs{first, stage, other})
			// The sensitive run used the summary too.
			if g.Complete || slices.ContainsFunc(g.Nodes, func(n prov.Node) bool { return n.Cut != "" && n.Cut != prov.CutUntraced }) {
				t.Errorf("the walk from %s must be cut only for the run that cannot be traced: %+v", id, g.Nodes)
			}
		}
	})
	t.Run("up", func(t *testing.T) {
		g := walkFrom(t, w.Admin, "job/stage", "up")
		for id, want := range map[prov.NodeID]prov.Basis{
			prov.SourceNode(w.site + "/jobs/stage"): prov.Observed, "version:model=old": prov.Observed,
			"dataset:s3://lake#orders": prov.Asserted, "datum:summary": prov.Asserted,
		} {
			if n := nodeIn(g, id); n.ID == "" || n.Basis != want {
				t.Errorf("%s is %+v, want it %s", id, n, want)
			}
		}
		if nodeIn(g, "datum:rumour").ID != "" {
			t.Error("a stranger's span joined the run")
		}
		g = walkFrom(t, w.Admin, "job/other", "up")
		for _, id := range []prov.NodeID{prov.RunNode(first.ID), "version:model=old"} {
			if n := nodeIn(g, id); n.ID == "" || n.Basis != prov.Asserted {
				t.Errorf("%s, whose summary was used, is %+v", id, n)
			}
		}
		if g := walkFrom(t, w.Admin, "hearsay", "up"); nodeIn(g, prov.RunNode(stage.ID)).ID != "" {
			t.Error("a stranger's datum rests on the run")
		}
	})
	t.Run("bounds", func(t *testing.T) {
		g := walkFrom(t, w.Admin, "model=old", "down&depth=1")
		var text bytes.Buffer
		terminal.Lineage(&text, g)
		if g.Complete || len(g.Nodes) != 2 || g.Nodes[1].Cut != prov.CutDepth || !strings.Contains(text.String(), "cut here") {
			t.Errorf("%+v\n%s", g, &text)
		}
		g = walkFrom(t, w.Admin, "model=new", "down&limit=1")
		wantReceipts(t, g, runs{other}, runs{first, stage})
		if g.Complete || g.Nodes[0].Cut != prov.CutRuns {
			t.Errorf("no cut in %+v", g)
		}
		g = walkFrom(t, w.Admin, "model=new", fmt.Sprint("down&limit=1&before=", g.Next))
		wantReceipts(t, g, runs{stage}, nil)
		if !g.Complete || g.Next != 0 {
			t.Errorf("the last page is %+v", g)
		}
	})
	t.Run("text", func(t *testing.T) {
		var text bytes.Buffer
		terminal.Lineage(&text, walkFrom(t, w.Admin, "orders", "down"))
		if s := text.String(); !strings.Contains(s, "[asserted by maker] <- used inference") || !strings.Contains(s, "only by assertions") || strings.Contains(s, "that rest on it") {
			t.Error(s)
		}
	})
	t.Run("refusals", func(t *testing.T) {
		before := walkFrom(t, w.Admin, "receipt:"+string(first.ID)+"/1", "up")
		for attribute, want := range map[string]string{
			"readback.generated=receipt:" + string(first.ID) + "/1": "only Readback", "readback.generated=source:" + w.site + "/jobs/first": "only Readback",
			"readback.generated=version:model=old": "only Readback", "readback.kind=read-back": "must be one of", "readback.used=a,": "none empty",
		} {
			if reply := w.declare(t, agent, first.TraceID, attribute); !strings.Contains(reply, want) {
				t.Errorf("%s: %s", attribute, reply)
			}
		}
		if after := walkFrom(t, w.Admin, "receipt:"+string(first.ID)+"/1", "up"); !reflect.DeepEqual(before, after) {
			t.Errorf("the graph became %+v", after)
		}
		for query, want := range map[string]string{
			"id=model%3Dnone": "is known as", "id=": "missing", "id=a&depth=201": "depth", "id=a&direction=left": "up or down", "id=" + w.site + "/job": "is known as",
		} {
			if _, err := w.Admin.Bytes(t.Context(), http.MethodGet, "/v1/lineage?"+query, nil); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v", query, err)
			}
		}
	})
	t.Run("views", func(t *testing.T) {
		all, own := graphAt(t, w.Admin, client.RunPath(first.ID, "/graph")), graphAt(t, agent, client.RunPath(first.ID, "/graph"))
		if !strings.Contains(fmt.Sprint(all), w.site) || strings.Contains(fmt.Sprint(own), w.site) || nodeIn(own, "datum:summary").ID == "" || nodeIn(all, prov.RunNode(other.ID)).ID != "" {
			t.Errorf("an admin sees %+v\nthe agent sees %+v", all, own)
		}
		for _, g := range []prov.Graph{
			graphAt(t, w.Admin, client.RunPath(private.ID, "/graph")), walkFrom(t, w.Admin, "model=secretive", "down"),
			walkFrom(t, w.Admin, string(private.ID), "up"), walkFrom(t, w.Admin, "summary", "down"),
		} {
			if text := fmt.Sprint(g); strings.Contains(text, "hush") {
				t.Errorf("a sensitive run's content is in %s", text)
			}
		}
	})
	t.Run("decisions", func(t *testing.T) {
		tr := newTrial(t, w.Server, "counted")
		tr.register(0)
		tr.batch("clean", 2, func(*job) {})
		if n := nodeIn(walkFrom(t, w.Admin, "model=one", "down"), "decision:counted/1"); n.Status != "HOLD" || n.Basis != prov.Observed {
			t.Errorf("the decision is %+v", n)
		}
		g := walkFrom(t, w.Admin, "decision:counted/1", "up")
		if n := len(slices.DeleteFunc(g.Nodes, func(n prov.Node) bool { return n.Kind != prov.KindReceipt })); n != 2 {
			t.Errorf("it rests on %d receipts, want 2", n)
		}
	})

	t.Run("a page of an export has each run's own graph", func(t *testing.T) {
		for _, by := range []client.API{w.Admin, agent} {
			list, err := client.Get[rpc.RunList](t.Context(), by, "/v1/runs")
			must.OK(t, err)
			page, err := client.Get[rpc.ExportPage](t.Context(), by, "/v1/export?format=prov")
			if err != nil || len(page.Lines) != len(list.Runs) || len(list.Runs) < 4 {
				t.Fatalf("%d lines for %d runs: %v", len(page.Lines), len(list.Runs), err)
			}
			for i, run := range list.Runs {
				alone, err := by.Bytes(t.Context(), http.MethodGet, client.RunPath(run.ID, "/prov"), nil)
				if err != nil || !bytes.Equal(alone, page.Lines[i]) {
					t.Errorf("alone it is %s (%v)\nand in the export %s", alone, err, page.Lines[i])
				}
			}
		}
	})
	t.Run("erasure", func(t *testing.T) {
		gone := w.finish(t, agent, "job/gone", "erased", "")
		w.declare(t, agent, gone.TraceID, "readback.used=gone-datum")
		wantReceipts(t, walkFrom(t, w.Admin, "gone-datum", "down"), nil, runs{gone})
		_, err := w.Admin.Bytes(t.Context(), http.MethodDelete, client.RunPath(gone.ID, "/content"), nil)
		must.OK(t, err)
		if g := walkFrom(t, w.Admin, "receipt:"+string(gone.ID)+"/1", "up"); strings.Contains(fmt.Sprint(g), "gone") {
			t.Errorf("an erased run's content is in %+v", g)
		}
		for range must.Poll(t, "the datum is gone") {
			if _, err = w.Admin.Bytes(t.Context(), http.MethodGet, "/v1/lineage?id=gone-datum", nil); err != nil {
				break
			}
		}
		if err == nil || !strings.Contains(err.Error(), "is known as") {
			t.Errorf("the erased run's datum is still stored: %v", err)
		}
		if g := walkFrom(t, w.Admin, w.site+"/jobs/", "down"); strings.Contains(fmt.Sprint(g.Start), "gone") {
			t.Errorf("the erased run's source is still among %v", g.Start)
		}
	})

	document, err := w.Admin.Bytes(t.Context(), http.MethodGet, client.RunPath(first.ID, "/prov"), nil)
	must.OK(t, err)
	t.Run("PROV records", func(t *testing.T) {
		wantPROVOf(t, graphAt(t, w.Admin, client.RunPath(first.ID, "/graph")), document)
	})
	t.Run("PROV schema", func(t *testing.T) { validatePROV(t, document) })
	t.Run("PROV in Python", func(t *testing.T) {
		python := cmp.Or(os.Getenv("PROV_PYTHON"), "python3")
		if err := exec.CommandContext(t.Context(), python, "-c", "import prov").Run(); err != nil && os.Getenv("CI") != "true" {
			t.Skip("set PROV_PYTHON to a Python that has the prov package")
		}
		load := exec.CommandContext(t.Context(), python, "-c", `
import sys, prov.model as m
d = m.ProvDocument.deserialize(sys.stdin, format="json")
nodes = {r.identifier for r in d.get_records(m.ProvElement)}
print(len(nodes), sum(r.args[0] in nodes and r.args[1] in nodes for r in d.get_records(m.ProvRelation)))`)
		load.Stdin = bytes.NewReader(document)
		got, err := load.CombinedOutput()
		g := graphAt(t, w.Admin, client.RunPath(first.ID, "/graph"))
		if want := fmt.Sprintln(len(g.Nodes), len(g.Edges)); err != nil || string(got) != want {
			t.Errorf("got %s (%v), want the nodes and edges %s", got, err, want)
		}
	})
}

// wantPROVOf needs no outside schema: each node is one record, and each edge joins two records of the sorts that PROV gives its relation.
func wantPROVOf(t *testing.T, g prov.Graph, document []byte) {
	var sorts map[string]map[string]any
	must.OK(t, json.Unmarshal(document, &sorts))
	roles := map[string]map[string]string{
		"used":              {"prov:activity": "activity", "prov:entity": "entity"},
		"wasGeneratedBy":    {"prov:entity": "entity", "prov:activity": "activity"},
		"wasDerivedFrom":    {"prov:generatedEntity": "entity", "prov:usedEntity": "entity"},
		"wasInformedBy":     {"prov:informed": "activity", "prov:informant": "activity"},
		"wasAssociatedWith": {"prov:activity": "activity", "prov:agent": "agent"},
		"wasAttributedTo":   {"prov:entity": "entity", "prov:agent": "agent"},
	}
	edges := 0
	for relation, ends := range roles {
		for id, edge := range sorts[relation] {
			edges++
			for role, sort := range ends {
				name, _ := edge.(map[string]any)[role].(string)
				if prefix, _, _ := strings.Cut(name, ":"); sorts[sort][name] == nil || sorts["prefix"][prefix] == nil {
					t.Errorf("the %s of %s %s is %q, which is no %s with a declared prefix", role, relation, id, name, sort)
				}
			}
		}
	}
	if nodes := len(sorts["entity"]) + len(sorts["activity"]) + len(sorts["agent"]); nodes != len(g.Nodes) || edges != len(g.Edges) || edges == 0 {
		t.Errorf("the document has %d nodes and %d edges, and the graph %d and %d", nodes, edges, len(g.Nodes), len(g.Edges))
	}
}

func validatePROV(t *testing.T, document []byte) {
	text, err := os.ReadFile("../../shared/data/prov/prov-json.schema.json")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the PROV-JSON schema is not in ../shared/data/prov")
	}
	var schema jsonschema.Schema
	var value map[string]any
	must.OK(t, errors.Join(err, json.Unmarshal(text, &schema), json.Unmarshal(document, &value)))
	schema.Schema = "http://json-schema.org/draft-07/schema#" // it uses nothing that changed after draft 4
	resolved, err := schema.Resolve(nil)
	must.OK(t, err)
	must.OK(t, resolved.Validate(value))
	value["used"] = map[string]any{"_:e": map[string]any{}}
	if resolved.Validate(value) == nil {
		t.Error("the schema accepts a usage of nothing")
	}
}
