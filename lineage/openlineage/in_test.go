package openlineage_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/ingest"
	incoming "github.com/readback/readback/ingest/openlineage"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/lineage/prov"
)

const single, batch = "/api/v1/lineage", "/api/v1/lineage/batch"

// post sends a body packed, as clients do.
func post(t *testing.T, c client.API, path string, body []byte) (int, string) {
	t.Helper()
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, err := w.Write(body)
	must.OK(t, err)
	must.OK(t, w.Close())
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, c.URL+path, &packed)
	must.OK(t, err)
	request.Header.Set("Authorization", "Bearer "+c.Token)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Content-Encoding", "gzip")
	response, err := http.DefaultClient.Do(request)
	must.OK(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	must.OK(t, err)
	return response.StatusCode, string(reply)
}

func walk(t *testing.T, s *servertest.Server, id string, direction prov.Direction) prov.Graph {
	t.Helper()
	g, err := client.Get[prov.Graph](t.Context(), s.Admin, "/v1/lineage?direction="+string(direction)+"&id="+url.QueryEscape(id))
	must.OK(t, err)
	return g
}

func wantNodes(t *testing.T, g prov.Graph, ids ...prov.NodeID) {
	t.Helper()
	for _, id := range ids {
		if !slices.ContainsFunc(g.Nodes, func(n prov.Node) bool { return n.ID == id }) {
			t.Errorf("%s is not reached from %s: %v", id, g.Start, g.Edges)
		}
	}
}

func TestPublishedEventsMakeOneGraph(t *testing.T) {
	events := published(t, "events/*/*.json")
	if len(events) == 0 {
		t.Skip("OpenLineage's events are not in ../shared/data/openlineage")
	} else if len(events) != 36 {
		t.Fatalf("there are %d events", len(events))
	}
	wantOneGraph(t, events, "gs://mock-bucket/result.csv", "dataset:bigquery#mock-project.test.upload", "dataset:gs://mock-bucket#test.csv", "job:airflow#BQ")
}

// A scheduled job has two tasks. Each names its inputs when it starts, and its outputs when it ends.
func TestEventsMakeOneGraphInAnyOrder(t *testing.T) {
	const (
		scheduled = `"run":{"runId":"` + jobRun + `"},"job":{"namespace":"cron","name":"nightly"}`
		task      = `"eventType":%q,"run":{"runId":"0b0e7a52-0000-4000-8000-00000000001%d","facets":{"parent":{` + scheduled + `}}},"job":{"namespace":"cron","name":"task%[2]d"},%q:[%s]`
	)
	datasets := []string{`{"namespace":"s3://shop","name":"orders.csv"}`, `{"namespace":"postgres://db:5432","name":"shop.orders"}`, `{"namespace":"s3://shop","name":"/totals.csv"}`}
	events := [][]byte{[]byte(event(scheduled + `,"eventType":"START"`)), []byte(event(scheduled + `,"eventType":"COMPLETE"`))}
	for i := range 2 {
		events = append(events, []byte(event(fmt.Sprintf(task, "START", i, "inputs", datasets[i]))), []byte(event(fmt.Sprintf(task, "COMPLETE", i, "outputs", datasets[i+1]))))
	}
	wantOneGraph(t, events, "s3://shop/totals.csv", "dataset:postgres://db:5432#shop.orders", "dataset:s3://shop#orders.csv", "job:cron#nightly")
}

// wantOneGraph sends the events singly to one server, and shuffled, twice and in batches to another. The result must rest on the sources.
func wantOneGraph(t *testing.T, events [][]byte, result string, sources ...prov.NodeID) {
	inOrder, shuffled := servertest.Start(t), servertest.Start(t)
	sender := inOrder.Token(t, "pipeline", readback.RoleAgent)
	jobs := map[prov.NodeID]bool{}
	for _, e := range events {
		if status, reply := post(t, sender, single, e); status != http.StatusOK {
			t.Fatal(status, reply)
		}
		job := decode(t, e).Job
		jobs[prov.JobNode(job.Namespace, job.Name)] = true
	}
	twice := slices.Concat(events, events)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(twice), func(i, j int) { twice[i], twice[j] = twice[j], twice[i] })
	sender = shuffled.Token(t, "pipeline", readback.RoleAgent)
	for some := range slices.Chunk(twice, 9) {
		if _, reply := post(t, sender, batch, fmt.Appendf(nil, "[%s]", bytes.Join(some, []byte(",")))); !strings.Contains(reply, fmt.Sprintf(`"successful":%d`, len(some))) {
			t.Fatal(reply)
		}
	}
	for job := range jobs {
		if diff := cmp.Diff(walk(t, inOrder, string(job), prov.Down), walk(t, shuffled, string(job), prov.Down)); diff != "" {
			t.Errorf("below %s: %s", job, diff)
		}
	}
	g := walk(t, shuffled, result, prov.Up)
	wantNodes(t, g, sources...)
	for _, e := range g.Edges {
		if e.Basis != prov.Asserted || e.By != "pipeline" {
			t.Errorf("the edge %+v is not the sender's word", e)
		}
	}
}

func event(fields string) string {
	return `{"eventTime":"2026-01-31T09:00:00Z","producer":"urn:p","schemaURL":"urn:s",` + fields + `}`
}

const (
	jobRun = "0b0e7a52-0000-4000-8000-000000000001"
	work   = `"run":{"runId":"` + jobRun + `"},"job":{"namespace":"etl","name":"load","facets":{"sql":{"query":"HIDDEN"}}}`
)

const usingSpan = `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":%q,"spanId":"00000000000000a1","name":"read",
	"startTimeUnixNano":"%[2]d","endTimeUnixNano":"%[2]d","attributes":[{"key":"readback.used","value":{"stringValue":"s3://lake/raw"}}]}]}]}]}`

func TestPipelinesJoinRuns(t *testing.T) {
	s := newShop(t)
	run := s.finish(t, opening("k", "good"))
	_, reply := post(t, s.Admin, batch, []byte("["+strings.Join([]string{
		event(work + `,"inputs":[{"namespace":"postgres://u:HIDDEN@db:5432?password=HIDDEN","name":"shop.orders"},
			{"namespace":"sqlserver://db;password=HIDDEN","name":"t"},{"namespace":"jdbc:oracle:thin:u/HIDDEN@db","name":"t"},
			{"namespace":"abfss://box@lake.example","name":"t"}],"outputs":[{"namespace":"` + s.site + `","name":"state?key=HIDDEN"}]`),
		event(`"run":{}`),
		event(`"job":{"namespace":"etl","name":"plan"},"inputs":[{"namespace":"s3://lake","name":"raw"}],"outputs":[{"namespace":"postgres://db:5432","name":"shop.orders"}]`),
		event(`"dataset":{"namespace":"s3://lake","name":"raw","facets":{"symlinks":{"identifiers":[{"namespace":"hive://h","name":"raw"}]}}}`),
	}, ",")+"]"))
	if !strings.Contains(reply, `"partial_success"`) || !strings.Contains(reply, `"successful":3`) || !strings.Contains(reply, `"index":1`) {
		t.Fatal(reply)
	}
	up := walk(t, s.Server, "receipt:"+string(run.ID)+"/1", prov.Up)
	wantNodes(t, up, prov.JobRunNode(jobRun), "job:etl#plan", "dataset:hive://h#raw", "dataset:abfss://box@lake.example#t")
	if strings.Contains(fmt.Sprint(up), "HIDDEN") {
		t.Errorf("a secret was kept: %v", up.Edges)
	}
	wantNodes(t, walk(t, s.Server, "s3://lake/raw", prov.Down), prov.KindReceipt.Node(string(run.ID)+"/1"))

	if status, reply := post(t, s.Admin, "/v1/traces", fmt.Appendf(nil, usingSpan, run.TraceID, time.Now().UnixNano())); status != http.StatusOK {
		t.Fatal(status, reply)
	}
	wantNodes(t, walk(t, s.Server, "dataset:hive://h#raw", prov.Down), prov.RunNode(run.ID))

	for _, c := range []struct {
		path, body string
		status     int
		says       string
	}{
		{single, "\ufeff " + event(work), 200, "success"},
		{batch, "[]", 200, "success"},
		{single, "", 400, "JSON object"},
		{single, `{"eventTime":`, 400, "not valid JSON"},
		{single, "[]", 400, batch},
		{batch, "[" + event(work), 400, "not valid JSON"},
		{batch, "[] []", 400, "goes on"},
		{batch, "[\n" + event(work) + "\n]\r\n", 200, `"successful":1`},
		{batch, event(work), 400, "list"},
		{single, `{` + work + `}`, 422, "eventTime"},
		{single, event(work + `,"eventType":"DONE"`), 422, "eventType"},
		{single, event(work + `,"inputs":{}`), 400, "must be a list"},
		{single, event(work + `,"outputs":[{"name":"x"}]`), 422, "outputs.0"},
		{single, event(strings.Replace(work, jobRun, "7", 1)), 422, "run.runId"},
		{single, event(strings.Replace(work, "load", strings.Repeat("x", prov.MaxNodeID), 1)), 422, "bytes"},
		{batch, "[" + strings.Repeat("1,", incoming.MaxEvents-1) + "1]", 200, "partial_success"},
		{batch, "[" + strings.Repeat("1,", incoming.MaxEvents) + "1]", 413, "events"},
		{single, strings.Repeat(" ", ingest.MaxBatch+1), 413, "MiB"},
	} {
		if status, reply := post(t, s.Admin, c.path, []byte(c.body)); status != c.status || !strings.Contains(reply, c.says) {
			t.Errorf("%.150q: got %d %.300s, want %d with %q", c.body, status, reply, c.status, c.says)
		}
	}
	for want, c := range map[int]client.API{401: {URL: s.URL, Token: "wrong"}, 403: s.Token(t, "reader", readback.RoleReviewer)} {
		if status, _ := post(t, c, single, []byte(event(work))); status != want {
			t.Errorf("got %d, want %d", status, want)
		}
	}
}
