package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/internal/bus/broker"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/lineage/store"
)

// A scrape has each series' value, by its name and labels as they are printed, less the prefix.
type scrape map[string]float64

func scrapeOf(t *testing.T, c client.API) scrape {
	t.Helper()
	text, err := c.Bytes(t.Context(), http.MethodGet, "/metrics", nil)
	must.OK(t, err)
	values := scrape{}
	for line := range strings.Lines(string(text)) {
		if cut := strings.LastIndexByte(line, ' '); line[0] != '#' {
			values[strings.TrimPrefix(line[:cut], "readback_")], err = strconv.ParseFloat(strings.TrimSpace(line[cut:]), 64)
			must.OK(t, err)
		}
	}
	return values
}

// awaitMetrics waits, as a counter may move just after the reply that it counts.
func awaitMetrics(t *testing.T, c client.API, want scrape) {
	t.Helper()
	for series, value := range want {
		must.Eventually(t, fmt.Sprint(series, " is ", value), func() bool {
			got, present := scrapeOf(t, c)[series]
			return present && got == value
		})
	}
}

func statusOf(err error) int {
	if problem, ok := errors.AsType[*readback.Problem](err); ok {
		return problem.Status
	}
	return 0
}

// A slowWorld refuses to show the order "locked". It holds the first read of "slow", and of "broken", until it
// is released, and then fails that of "broken". It never answers the first read of "hung".
type slowWorld struct {
	url     string
	release func()
	held    atomic.Int32
	reads   sync.Map // order → *atomic.Int32
}

func (w *slowWorld) readsOf(order string) *atomic.Int32 {
	n, _ := w.reads.LoadOrStore(order, new(atomic.Int32))
	return n.(*atomic.Int32)
}

func newSlowWorld(t *testing.T, paid ...string) *slowWorld {
	t.Helper()
	shop, released := world.New(), make(chan struct{})
	for _, order := range paid {
		shop.Put(world.NewRequest(order, 100))
	}
	w := &slowWorld{release: sync.OnceFunc(func() { close(released) })}
	site := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		for _, header := range []string{"Traceparent", "Tracestate", "Baggage"} {
			if r.Header.Get(header) != "" {
				t.Errorf("the source was sent %s", header)
			}
		}
		order := r.URL.Query().Get("order")
		first := w.readsOf(order).Add(1) == 1
		if first && slices.Contains([]string{"slow", "broken", "hung"}, order) {
			until := released
			if order == "hung" {
				until = nil
			}
			w.held.Add(1)
			select {
			case <-until:
			case <-r.Context().Done():
			}
		}
		if order == "locked" || order == "broken" && first {
			rw.WriteHeader(http.StatusForbidden)
			return
		}
		shop.ServeHTTP(rw, r)
	}))
	t.Cleanup(site.Close)
	w.url = site.URL
	return w
}

func claimFor(order string) readback.ClaimRequest { return claimOf(world.NewRequest(order, 100)) }

func TestMetricsCountEachEventOnce(t *testing.T) {
	t.Parallel()
	w := newSlowWorld(t, "order-paid", "slow")
	away := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(away.Close)
	s := servertest.Start(t, func(c *server.Config) { c.Webhooks, c.Limits.BodyBytes = []string{away.URL}, 1 })
	s.Apply(t, world.RefundContract(w.url, 0, 0))
	prometheus, agent := s.Token(t, "prometheus", readback.RoleMetrics), s.Token(t, "some-agent", readback.RoleAgent)

	for token, want := range map[string]int{"": 401, agent.Token: 403, s.Token(t, "edge", readback.RoleWorker).Token: 403} {
		if _, err := (client.API{URL: s.URL, Token: token}).Bytes(t.Context(), http.MethodGet, "/metrics", nil); statusOf(err) != want {
			t.Errorf("a scrape got %v, want %d", err, want)
		}
	}
	for _, path := range []string{"/v1/contracts", "/v1/runs", "/v1/public-key", "/v1/stats"} {
		if _, err := prometheus.Bytes(t.Context(), http.MethodGet, path, nil); statusOf(err) != http.StatusForbidden {
			t.Errorf("the metrics token's GET %s got %v", path, err)
		}
	}
	if nc, err := nats.Connect(s.NATSURL, nats.UserInfo("prometheus", prometheus.Token), nats.Timeout(servertest.Patience)); err == nil {
		nc.Close()
		t.Error("the metrics token was let in to NATS")
	}

	for _, order := range []string{"order-paid", "order-paid", "order-unpaid", "locked"} {
		_, err := agent.Claim(t.Context(), claimFor(order), servertest.Patience)
		must.OK(t, err)
	}
	_, err := linkTo(t, &process{natsURL: s.NATSURL}, rpc.NewToken{Token: readback.Token{Name: "some-agent"}, Secret: agent.Token}).claimOverNATS(claimFor("slow"))
	must.OK(t, err)
	must.OK(t, servertest.SendToolSpan(s.URL, agent.Token, strings.Repeat("ab", 16), "look"))
	if servertest.SendToolSpan(s.URL, prometheus.Token, strings.Repeat("ab", 16), "look") == nil {
		t.Error("the metrics token sent spans")
	}
	if _, err := agent.Bytes(t.Context(), "SOME-METHOD", "/v1/some-path", nil); statusOf(err) != http.StatusNotFound {
		t.Errorf("got %v", err)
	}
	if _, err := agent.Bytes(t.Context(), http.MethodPost, "/v1/claims", bytes.Repeat([]byte(" "), 64<<10)); statusOf(err) != http.StatusServiceUnavailable {
		t.Errorf("got %v", err)
	}
	conn, err := grpc.NewClient("passthrough:///"+strings.TrimPrefix(s.URL, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must.OK(t, err)
	defer func() { must.OK(t, conn.Close()) }()
	for token, admitted := range map[string]bool{agent.Token: true, "nonsense": false} {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
		if _, err := ptraceotlp.NewGRPCClient(conn).Export(ctx, ptraceotlp.NewExportRequest()); (err == nil) != admitted {
			t.Errorf("over gRPC, got %v", err)
		}
	}
	deliveries, err := client.Get[rpc.DeliveryList](t.Context(), s.Admin, "/v1/deliveries")
	must.OK(t, err)
	destination := `{destination="` + deliveries.Deliveries[0].Name + `"}`
	awaitMetrics(t, prometheus, scrape{
		`verdicts_total{verdict="VERIFIED"}`: 1, `verdicts_total{verdict="REFUTED"}`: 1, `verdicts_total{verdict="UNKNOWN"}`: 1, "false_dones_total": 1,
		`source_errors_total{reason="auth",rung="browser"}`: 0, `source_errors_total{reason="auth",rung="sql"}`: 0,
		`source_errors_total{reason="auth",rung="http"}`: 1, `source_read_duration_seconds_count{rung="http"}`: 3, "verdict_delay_seconds_count": 3,
		`requests_total{method="POST",route="/v1/claims",status="200",transport="http"}`:    4,
		`requests_total{method="",route="readback.claims.*",status="202",transport="nats"}`: 1,
		`requests_total{method="",route="other",status="404",transport="http"}`:             1,
		`spans_total{outcome="accepted"}`:                                                   1, `span_batches_refused_total{status="403"}`: 1,
		`requests_total{method="POST",route="` + otlp.GRPCPath + `",status="200",transport="grpc"}`: 1,
		`span_batches_refused_total{status="401"}`:                                                  1, `backpressure_total{limit="body_bytes"}`: 1,
		"writer": 1, "runs_waiting": 1, "runs_unfinished": 1, "journal_unprojected_commits": 0, "delivery_failing" + destination: 1,
	})
	all := scrapeOf(t, prometheus)
	for _, series := range []string{"runs_longest_wait_seconds", "delivery_lag_leaves" + destination, "commit_duration_seconds_count", "projection_duration_seconds_count", "go_goroutines"} {
		if all[series] <= 0 {
			t.Errorf("%s is %v", series, all[series])
		}
	}
	manual, err := os.ReadFile(checkoutTop + "/docs/operate/metrics.md")
	must.OK(t, err)
	for series := range all {
		if lower := strings.ToLower(series); strings.Contains(lower, "some-") || strings.Contains(lower, "order-") || strings.Contains(lower, "refund") {
			t.Errorf("%s has a caller's text", series)
		}
		name, _, _ := strings.Cut(series, "{")
		name = strings.NewReplacer("_bucket", "", "_sum", "", "_count", "").Replace(name)
		if !strings.HasPrefix(name, "go_") && !strings.HasPrefix(name, "process_") && !bytes.Contains(manual, []byte("`"+name)) {
			t.Errorf("%s is not in the manual", name)
		}
	}

	// An overturned VERIFIED is a false done, and no second verdict.
	paid := s.Finished(t, runID("refund/order-paid"))
	_, err = s.Admin.Bytes(t.Context(), http.MethodPost, client.RunPath(paid.ID, "/reviews"), []byte(`{"action":"overturn","note":"it bounced","receipt":"`+paid.Receipts[0].Digest+`"}`))
	must.OK(t, err)
	awaitMetrics(t, prometheus, scrape{"false_dones_total": 2, `superseding_receipts_total{verdict="REFUTED"}`: 1, `verdicts_total{verdict="REFUTED"}`: 1})

	// The restart cuts the slow read off. The new process counts that run, and no other.
	s.Restart(t)
	if run := s.Finished(t, runID("refund/slow")); *run.Verdict != readback.Verified {
		t.Errorf("the run whose read was cut off is %s: %s", run.Verdict, run.Summary)
	}
	awaitMetrics(t, s.Admin, scrape{`verdicts_total{verdict="VERIFIED"}`: 1, `verdicts_total{verdict="REFUTED"}`: 0, "false_dones_total": 0, "runs_waiting": 0})
}

// waitFor sends one claim that waits for its verdict, in the background.
func waitFor(t *testing.T, c client.API, claim readback.ClaimRequest) func() readback.Run {
	var run readback.Run
	var err error
	var waiting sync.WaitGroup
	waiting.Go(func() { run, err = client.Post[readback.Run](t.Context(), c, "/v1/claims?wait=60s", claim) })
	return func() readback.Run {
		t.Helper()
		waiting.Wait()
		must.OK(t, err)
		return run
	}
}

func outsideClickHouse(t *testing.T) string {
	ch := testkit.ClickHouse(t)
	return (&url.URL{Scheme: "clickhouse", User: url.UserPassword(ch.Auth.Username, ch.Auth.Password), Host: ch.Addr[0], Path: ch.Auth.Database}).String()
}

func awaitRefusal(t *testing.T, p *process) {
	t.Helper()
	must.Eventually(t, "the server is not ready", func() bool {
		_, err := p.admin.Bytes(t.Context(), http.MethodGet, "/readyz", nil)
		return statusOf(err) == http.StatusServiceUnavailable
	})
}

func TestASignalStopsTheServerWithoutCuttingWorkShort(t *testing.T) {
	t.Parallel()
	w, data := newSlowWorld(t, "slow", "broken", "hung", "later"), t.TempDir()
	flags := []string{"--clickhouse", outsideClickHouse(t), "--shutdown-grace", "10m"}
	p := startProcess(t, data, flags...)
	_, err := p.admin.Apply(t.Context(), world.RefundContract(w.url, 0, 0))
	must.OK(t, err)
	_, err = p.admin.Apply(t.Context(), bytes.Replace(world.RefundContract(w.url, 30*time.Minute, 0), []byte("name: refund\n"), []byte("name: patient\n"), 1))
	must.OK(t, err)
	patient := claimFor("later")
	patient.Contract = "patient"
	slow, broken, settling := waitFor(t, p.admin, claimFor("slow")), waitFor(t, p.admin, claimFor("broken")), waitFor(t, p.admin, patient)
	must.Eventually(t, "both reads have begun", func() bool { return w.held.Load() == 2 })
	awaitMetrics(t, p.admin, scrape{"runs_unfinished": 3, "runs_waiting": 2})

	// The reply of 100 Continue shows that this batch has been let in.
	batch, err := servertest.ToolSpan(strings.Repeat("cd", 16), "look")
	must.OK(t, err)
	body, send := io.Pipe()
	export, err := http.NewRequestWithContext(t.Context(), http.MethodPost, p.admin.URL+"/v1/traces", body)
	must.OK(t, err)
	export.Header = http.Header{"Authorization": {"Bearer " + p.admin.Token}, "Content-Type": {"application/x-protobuf"}, "Expect": {"100-continue"}}
	exported := make(chan string, 1)
	go func() {
		response, err := (&http.Client{Transport: &http.Transport{ExpectContinueTimeout: servertest.Patience}}).Do(export)
		if err != nil {
			exported <- err.Error()
			return
		}
		defer response.Body.Close()
		exported <- response.Status
	}()
	_, err = send.Write(batch[:10])
	must.OK(t, err)

	must.OK(t, p.cmd.Process.Signal(syscall.SIGTERM))
	awaitRefusal(t, p)
	for _, path := range []string{"/v1/claims", "/v1/traces"} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, p.admin.URL+path, strings.NewReader("{}"))
		must.OK(t, err)
		request.Header.Set("Authorization", "Bearer "+p.admin.Token)
		response, err := http.DefaultClient.Do(request)
		must.OK(t, err)
		must.OK(t, response.Body.Close())
		if response.StatusCode != http.StatusServiceUnavailable || response.Header.Get("Retry-After") == "" {
			t.Errorf("%s got %s, %v", path, response.Status, response.Header)
		}
	}
	w.release()
	if run := slow(); run.Verdict == nil || *run.Verdict != readback.Verified {
		t.Errorf("the read in progress gave %+v", run)
	}
	for _, run := range []readback.Run{broken(), settling()} {
		if run.State != readback.StateVerifying {
			t.Errorf("%s is %s: %s", run.Key, run.State, run.Summary)
		}
	}
	_, err = send.Write(batch[10:])
	must.OK(t, errors.Join(err, send.Close()))
	if status := <-exported; status != "200 OK" {
		t.Errorf("the batch in progress got %s", status)
	}
	must.OK(t, p.cmd.Wait())

	p = startProcess(t, data, flags...)
	if run, err := p.admin.Run(t.Context(), runID("refund/broken"), servertest.Patience); err != nil || run.Verdict == nil || *run.Verdict != readback.Verified {
		t.Errorf("the read that failed during the stop gave %+v, %v", run, err)
	}
	if trace, err := client.Get[rpc.Trace](t.Context(), p.admin, "/v1/traces/"+strings.Repeat("cd", 16)); err != nil || len(trace.Spans) != 1 || w.readsOf("slow").Load() != 1 {
		t.Errorf("got %d spans, %d reads and %v", len(trace.Spans), w.readsOf("slow").Load(), err)
	}

	_, err = p.admin.Claim(t.Context(), claimFor("hung"), 0)
	must.OK(t, err)
	must.Eventually(t, "the read hangs", func() bool { return w.held.Load() == 3 })
	must.OK(t, p.cmd.Process.Signal(syscall.SIGTERM))
	awaitRefusal(t, p)
	must.Eventually(t, "a second signal ends it", func() bool {
		_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have ended
		_, err := p.admin.Bytes(t.Context(), http.MethodGet, "/readyz", nil)
		return statusOf(err) == 0
	})
	if err := p.cmd.Wait(); err == nil || !strings.Contains(err.Error(), "terminated") {
		t.Errorf("got %v", err)
	}
}

func TestAStoppedWriterHandsOver(t *testing.T) {
	t.Parallel()
	w, data, other := newSlowWorld(t, "paid", "hung"), t.TempDir(), t.TempDir()
	config, err := server.NATSConfig(data)
	must.OK(t, err)
	natsURL, options := startNATS(t, config).ClientURL(), testkit.ClickHouse(t)
	first := servertest.Start(t, func(c *server.Config) { c.Data, c.NATS, c.ClickHouse = data, natsURL, options })
	must.OK(t, os.CopyFS(other+"/keys", os.DirFS(data+"/keys")))
	first.Apply(t, world.RefundContract(w.url, 0, 0))
	hung := waitFor(t, first.Admin, claimFor("hung"))
	must.Eventually(t, "the read hangs", func() bool { return w.held.Load() == 1 })
	second := servertest.Start(t, func(c *server.Config) { c.Data, c.NATS, c.ClickHouse = other, natsURL, options })
	_, err = second.Admin.Claim(t.Context(), claimFor("paid"), servertest.Patience)
	must.OK(t, err)
	awaitMetrics(t, first.Admin, scrape{"writer": 1, `verdicts_total{verdict="VERIFIED"}`: 1})
	if all := scrapeOf(t, second.Admin); all["writer"] != 0 || all[`verdicts_total{verdict="VERIFIED"}`] != 0 || all["runs_waiting"] != 0 {
		t.Errorf("the other server counts too: %v", all)
	}

	first.Close()
	if run := hung(); run.Verdict != nil {
		t.Errorf("the read that outlasted the grace gave %s", run.Summary)
	}
	if run := second.Finished(t, runID("refund/hung")); *run.Verdict != readback.Verified {
		t.Errorf("got %s: %s", run.Verdict, run.Summary)
	}
	awaitMetrics(t, second.Admin, scrape{"writer": 1, `verdicts_total{verdict="VERIFIED"}`: 1})

	// With no successor to do it, the last writer leaves the store level and the lease free.
	_, err = second.Admin.Claim(t.Context(), claimFor("unpaid"), servertest.Patience)
	must.OK(t, err)
	second.Close()
	password, err := os.ReadFile(second.Dir.Path(datadir.NATSPassword))
	must.OK(t, err)
	nc, err := nats.Connect(natsURL, nats.UserInfo(broker.ServiceUser, strings.TrimSpace(string(password))), nats.Timeout(servertest.Patience))
	must.OK(t, err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	must.OK(t, err)
	leases, err := js.KeyValue(t.Context(), "readback")
	must.OK(t, err)
	lease, err := leases.Get(t.Context(), "writer")
	must.OK(t, err)
	journal, err := js.Stream(t.Context(), "READBACK_JOURNAL")
	must.OK(t, err)
	record, err := store.Open(t.Context(), options)
	must.OK(t, err)
	defer func() { must.OK(t, record.Close()) }()
	projected, err := record.Watermark(t.Context())
	must.OK(t, err)
	if last := journal.CachedInfo().State.LastSeq; len(lease.Value()) > 0 || projected != last {
		t.Errorf("the lease is with %q, and the store has %d of %d commits", lease.Value(), projected, last)
	}
}

// A collector keeps the spans that it is sent, and passes them on to a Readback server once it is told of one.
type collector struct {
	url    string
	to     atomic.Pointer[client.API]
	passed atomic.Int64

	mu    sync.Mutex
	bytes []byte
	spans []ptrace.Span
}

func newCollector(t *testing.T) *collector {
	c := new(collector)
	site := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
		if err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("an export to %s: %v", r.URL.Path, err)
		}
		if to := c.to.Load(); to != nil {
			if _, err := otlp.Import(context.WithoutCancel(r.Context()), to.SendSpans, bytes.NewReader(body), func(int) {}); err != nil {
				t.Log(err)
			}
			c.passed.Add(int64(traces.SpanCount()))
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.bytes = append(c.bytes, body...)
		for _, resource := range traces.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					c.spans = append(c.spans, span)
				}
			}
		}
	}))
	t.Cleanup(site.Close)
	c.url = site.URL
	return c
}

// paths gives each span's name after those of its ancestors.
func (c *collector) paths() (paths []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var path func(ptrace.Span) string
	path = func(span ptrace.Span) string {
		i := slices.IndexFunc(c.spans, func(s ptrace.Span) bool { return s.SpanID() == span.ParentSpanID() && s.TraceID() == span.TraceID() })
		if i < 0 {
			return span.Name()
		}
		return path(c.spans[i]) + " > " + span.Name()
	}
	for _, span := range c.spans {
		paths = append(paths, strings.TrimSpace(path(span)+" "+span.Status().Message()))
	}
	return paths
}

func TestAClaimIsOneTraceAcrossAServerAndAWorker(t *testing.T) {
	t.Parallel()
	w, c := newSlowWorld(t, "slow"), newCollector(t)
	p := startProcessWith(t, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.url, "OTEL_BSP_SCHEDULE_DELAY=20"}, t.TempDir(), "--no-verifiers", "--clickhouse", outsideClickHouse(t))
	c.to.Store(&p.admin)
	defer c.to.Store(nil)
	_, err := p.admin.Apply(t.Context(), world.RefundContract(w.url, 0, 0))
	must.OK(t, err)
	edge, err := p.admin.CreateToken(t.Context(), "edge", readback.RoleWorker)
	must.OK(t, err)
	worker := exec.CommandContext(t.Context(), "readback", "worker", "--nats", p.natsURL, "--token", edge.Secret, "--otlp-endpoint", c.url,
		"--metrics-listen", "127.0.0.1:0", "--metrics-token", "for-scrapes", "--shutdown-grace", "10m")
	worker.Env, worker.Stderr = environment(t, t.TempDir()), t.Output()
	out, err := worker.StdoutPipe()
	must.OK(t, err)
	must.OK(t, worker.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	must.OK(t, err)
	metrics := client.API{URL: strings.TrimSuffix(strings.TrimPrefix(line, "Metrics are at "), "/metrics\n"), Token: edge.Secret}
	if _, err := metrics.Bytes(t.Context(), http.MethodGet, "/metrics", nil); statusOf(err) != http.StatusUnauthorized {
		t.Errorf("a scrape with the wrong secret got %v", err)
	}
	metrics.Token = "for-scrapes"
	_, err = p.admin.Claim(t.Context(), claimFor("locked"), servertest.Patience)
	must.OK(t, err)
	awaitMetrics(t, metrics, scrape{`source_errors_total{reason="auth",rung="http"}`: 1, `verdicts_total{verdict="UNKNOWN"}`: 0})
	if n := scrapeOf(t, p.admin)[`source_errors_total{reason="auth",rung="http"}`]; n != 0 {
		t.Errorf("the server counts %v of the worker's errors", n)
	}

	// The worker finishes the read that it has, and sends its spans as it stops.
	slow := waitFor(t, p.admin, claimFor("slow"))
	must.Eventually(t, "the read has begun", func() bool { return w.held.Load() == 1 })
	must.OK(t, worker.Process.Signal(os.Interrupt))
	awaitRefusal(t, p)
	w.release()
	if run := slow(); run.Verdict == nil || *run.Verdict != readback.Verified || w.readsOf("slow").Load() != 1 {
		t.Errorf("got %+v", run)
	}
	must.OK(t, worker.Wait())

	const verification = "POST /v1/claims > verification"
	for _, want := range []string{
		"POST /v1/claims > commit", verification + " > reading > source read", verification + " > reading > source read auth",
		verification + " > signing", verification + " > commit", "projection",
	} {
		must.Eventually(t, "there is a span "+want, func() bool { return slices.Contains(c.paths(), want) })
	}
	must.Eventually(t, "Readback has its own spans, and they cause no more", func() bool {
		before := c.passed.Load()
		time.Sleep(time.Second)
		return before > 0 && c.passed.Load() == before && scrapeOf(t, p.admin)[`spans_total{outcome="accepted"}`] == float64(before)
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, private := range []string{"locked", "slow", world.ReadKey, edge.Secret, p.admin.Token, "for-scrapes", w.url, "wait="} {
		if bytes.Contains(c.bytes, []byte(private)) {
			t.Errorf("the spans hold %q", private)
		}
	}
}
