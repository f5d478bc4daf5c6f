package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/readback/readback"
	"github.com/readback/readback/api"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage/prov"
)

const (
	stockPage   = 1000
	stockSource = `
settle: 0s
sources:
  stock:
    http:
      url: %s/stock
      items: body.data
      next: {param: from, value: body.next}
    key: item.id
`
	stockChecks = `name: stock
params: {items: int}
checks:
  - {name: all there, expect: size(stock) == params.items}
  - {name: none short, expect: "stock.all(s, s.count > 0)"}
faults:
  - {name: one gone, drop: stock}
  - {name: one short, alter: stock, field: count, to: "0"}`
	stockWatch = `name: stock-watch
watch:
  - {source: stock, fields: [count, shelf]}`
)

// serveStock lists n items in pages. Each restocking changes one in a hundred.
func serveStock(n int, seed uint64, restocked *atomic.Int64) *httptest.Server {
	type item struct {
		ID    string `json:"id"`
		Count int64  `json:"count"`
		Shelf string `json:"shelf"`
	}
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var page struct {
			Data []item `json:"data"`
			Next *int   `json:"next"`
		}
		from, _ := strconv.Atoi(r.URL.Query().Get("from")) // the first page has none
		for i := from; i < min(n, from+stockPage); i++ {
			page.Data = append(page.Data, item{fmt.Sprintf("sku_%x_%d", seed, i), int64(1 + i%97), fmt.Sprint("aisle ", i%40)})
			if i%100 == 0 {
				page.Data[i-from].Count += restocked.Load()
			}
		}
		if from+stockPage < n {
			page.Next = new(from + stockPage)
		}
		body, _ := wire.Marshal(page) // it has only text and numbers
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body) // a reader that left fails its own step
	}))
}

func largeSource(t *trial, n int) {
	var restocked atomic.Int64
	site := serveStock(n, t.seed, &restocked)
	defer site.Close()
	source, items := fmt.Sprintf(stockSource, site.URL), fmt.Sprint("items=", n)
	checks, watch := t.save("stock.yaml", []byte(stockChecks+source)), t.save("watch.yaml", []byte(stockWatch+source))
	t.prepare(func() error { return t.prints("stock-watch", "contracts", "apply", checks, watch) })

	t.reads(inProportion, "VERIFIED", "check stock.yaml --param ITEMS", items)
	t.once("readback claim --wait", inProportion, func() error {
		return t.prints("VERIFIED", "claim", "--contract", "stock", "--key", "k", "--param", items, "--wait")
	})
	t.reads(steady, "VERIFIED", "why stock/k")
	t.shows("/runs/ID", steady, visit{"/runs/" + string(record.IDOf("stock", "k")), "none short"})
	t.reads(inProportion, fmt.Sprintf("_%d\"", n-1), "evidence stock/k stock")
	t.once("readback pack", inProportion, func() error { return t.prints("VERIFIED", "pack", "stock/k", "--out", "k.zip") })
	t.prepare(t.saveKey)
	t.reads(inProportion, "VERIFIED", "verify k.zip --key key.pem")
	t.once("readback calibrate", inProportion, func() error { return t.prints("one short", "calibrate", "stock") })

	var slot readback.Run
	runSlot := func(result string, changed int) func() error {
		return func() error {
			var out bytes.Buffer
			if _, err := t.run(&out, "monitors", "run", "stock-watch", "--json"); err != nil {
				return err
			}
			if err := wire.Unmarshal(out.Bytes(), &slot); err != nil {
				return err
			}
			if c := slot.Change; c == nil || fmt.Sprint(c.Result) != result || c.Counts.Changed != changed {
				return fmt.Errorf("it should be %s with %d changed: %s", result, changed, slot.Summary)
			}
			return nil
		}
	}
	t.once("readback monitors run (baseline)", inProportion, runSlot("BASELINE", 0))
	t.once("readback monitors run (unchanged)", inProportion, runSlot("UNCHANGED", 0))
	restocked.Add(1)
	t.once("readback monitors run (1% changed)", inProportion, runSlot("CHANGED", n/100))
	t.reads(steady, "CHANGED", "why SLOT", string(slot.ID))
	t.shows("/runs/SLOT", steady, visit{"/runs/" + string(slot.ID), "CHANGED"})
	t.once("readback pack SLOT", inProportion, func() error { return t.prints("VERIFIED", "pack", string(slot.ID), "--out", "slot.zip") })
	t.once("readback calibrate MONITOR", inProportion, func() error { return t.prints("altered", "calibrate", "stock-watch", "--runs", "1") })
}

func (t *trial) saveKey() error {
	key, err := t.admin().Bytes(t.ctx, http.MethodGet, "/v1/public-key", nil)
	if err != nil {
		return err
	}
	t.save("key.pem", key)
	return t.err
}

// openMany opens runs of a contract, for which no work is ever done.
func (t *trial) openMany(contract string, n int) error {
	_, err := timeCalls(t.ctx, "  opening", n, 2, func(ctx context.Context, i int) error {
		refund := sampleRefund(t.filledKey(i))
		_, err := t.agent().Open(ctx, readback.Opening{Contract: contract, Key: refund.Order, Params: refund.Params()})
		return err
	})
	return err
}

// awaitCounts waits until a family has those counts.
func (t *trial) awaitCounts(name string, want readback.Counts) error {
	for end := time.Now().Add(4 * patience); ; time.Sleep(10 * time.Millisecond) {
		family, err := client.Get[readback.Family](t.ctx, t.admin(), "/v1/families/"+name)
		if err != nil || len(family.Registrations) == 1 && family.Registrations[0].Counts == want {
			return err
		}
		if time.Now().After(end) {
			return fmt.Errorf("the counts should be %+v; got %+v", want, family.Registrations)
		}
	}
}

func largeOpen(t *trial, n int) {
	t.prepare(func() error { _, err := t.admin().Apply(t.ctx, t.refundContractAs("slow", "slow")); return err })
	t.once("POST /v1/runs, for all", inProportion, func() error { return t.openMany("slow", n) })
	t.prepare(func() error { return t.awaitCounts("slow", readback.Counts{Unfinished: n}) })
	t.median("POST /v1/claims, one more", steady, t.samples, func(int) error {
		j := t.jobs(1)[0]
		o, err := client.Post[outcome](t.ctx, t.agent(), "/v1/claims?wait="+patience.String(), j.claim)
		if err != nil {
			return err
		}
		return j.check(o)
	})
	t.reads(steady, "slow", "runs --state open")
	t.reads(steady, "slow", "families")
	t.shows("/", steady, visit{"/", "slow"})
	t.shows("/runs?state=open", steady, visit{"/runs?state=open", "slow"})
	t.restart(inProportion)
	t.prepare(func() error { return t.awaitCounts("slow", readback.Counts{Unfinished: n}) })

	// The server is stopped over the deadlines, so that all are due at once. They must outlast the openings.
	if t.err != nil {
		return
	}
	deadline := (2*time.Duration(t.laps[0].millis)*time.Millisecond + 2*time.Second).Truncate(time.Second)
	t.prepare(func() error {
		atOnce := bytes.Replace(t.refundContractAs("late", "late"), []byte("within: "+patience.String()), []byte("within: 0s"), 1)
		_, err := t.admin().Apply(t.ctx, fmt.Appendf(atOnce, "deadline: %s\n", deadline))
		return err
	})
	t.prepare(func() error { return t.openMany("late", n) })
	t.prepare(func() error { return t.awaitCounts("late", readback.Counts{Unfinished: n}) })
	t.prepare(t.stop)
	time.Sleep(deadline)
	t.once("start-up, and judging all past their deadlines", inProportion, func() error {
		if err := t.start(t.ctx); err != nil {
			return err
		}
		return t.awaitCounts("late", readback.Counts{Runs: n, Failures: n})
	})
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

// overMCP connects as the agent, and lists the tools or calls one.
func (t *trial) overMCP(tool, want string) error {
	transport := &mcp.StreamableClientTransport{Endpoint: t.server.URL + api.MCPPath, HTTPClient: &http.Client{Transport: bearer(t.agentToken)}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: agentName}, nil).Connect(t.ctx, transport, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	var result any
	if tool == "" {
		result, err = session.ListTools(t.ctx, nil)
	} else {
		result, err = session.CallTool(t.ctx, &mcp.CallToolParams{Name: tool})
	}
	if err != nil {
		return err
	}
	text, err := wire.Marshal(result)
	if err == nil && !bytes.Contains(text, []byte(want)) {
		return fmt.Errorf("the result should hold %q, and is %.500q", want, text)
	}
	return err
}

func largeContracts(t *trial, n int) {
	name := func(i int) string { return fmt.Sprintf("c%x-%04d", t.seed%256, i) }
	apply, last := []string{"contracts", "apply"}, name(n-1)
	for i := range n {
		apply = append(apply, t.save(name(i)+".yaml", t.refundContractAs(name(i), name(i))))
	}
	t.once("readback contracts apply, for all", inProportion, func() error { return t.prints(last, apply...) })
	t.median("POST /v1/registrations", steady, n, func(i int) error {
		return t.answers("HOLD", http.MethodPost, "/v1/registrations", fmt.Sprintf(`{"contract": %q, "budget": 0.01}`, name(i)))
	})
	t.median("POST /v1/claims", steady, t.samples, func(i int) error {
		refund := sampleRefund(t.filledKey(i))
		t.world.Put(refund)
		return t.answers(`"verdict":"VERIFIED"`, http.MethodPost, "/v1/claims?wait=30s",
			fmt.Sprintf(`{"contract": %q, "key": %q, "status": "done", "params": %s}`, last, refund.Order, refund.Params()))
	})
	t.reads(inProportion, last, "contracts list")
	t.reads(steady, last, "contracts show NAME", last)
	t.median("readback open NAME", steady, repeats, func(int) error {
		return t.prints("-", "open", last, "--param=order=o", "--param=cents=1", "--param=currency=usd", "--param=customer=c")
	})
	t.reads(inProportion, last, "families")
	t.reads(steady, last, "families NAME", last)
	t.reads(steady, "", "monitors")
	t.median("MCP tools/list", steady, repeats, func(int) error { return t.overMCP("", "submit_claim") })
	t.median("MCP list_contracts", inProportion, repeats, func(int) error { return t.overMCP("list_contracts", last) })
	for _, path := range []string{"/", "/contracts", "/registrations", "/runs"} {
		t.shows(path, inProportion, visit{path, last})
	}
	t.shows("/contracts/NAME", steady, visit{"/contracts/" + last, "refunded exactly once"})
	t.shows("/families/NAME", steady, visit{"/families/" + last, last})
	t.restart(inProportion)
	t.prepare(func() error { return t.prints(last, "contracts", "show", last) })
}

// longTrace has spans in a tree, of which one in ten generates a datum from that of the one above it.
func longTrace(traceID string, n int) ([]byte, error) {
	var trace pcommon.TraceID
	if _, err := hex.Decode(trace[:], []byte(traceID)); err != nil {
		return nil, err
	}
	spanID := func(i int) pcommon.SpanID { return pcommon.SpanID(binary.BigEndian.AppendUint64(nil, uint64(i+1))) }
	traces, began := ptrace.NewTraces(), time.Now()
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for i := range n {
		s := spans.AppendEmpty()
		s.SetTraceID(trace)
		s.SetSpanID(spanID(i))
		s.SetName(fmt.Sprint("step ", i%50))
		s.SetStartTimestamp(pcommon.NewTimestampFromTime(began.Add(time.Duration(i) * time.Microsecond)))
		s.SetEndTimestamp(s.StartTimestamp() + 1000)
		if i > 0 {
			s.SetParentSpanID(spanID((i - 1) / 4))
		}
		if i >= n/4 { // the leaves
			s.Attributes().PutStr("gen_ai.operation.name", "chat")
			s.Attributes().PutStr("gen_ai.request.model", "bench")
			s.Attributes().PutInt("gen_ai.usage.input_tokens", 4)
		}
		if i%10 == 0 {
			s.Attributes().PutStr(prov.AttrGenerated, fmt.Sprint("part/", i/10+1))
			s.Attributes().PutStr(prov.AttrUsed, fmt.Sprint("part/", (i/10+3)/4))
		}
	}
	return new(ptrace.JSONMarshaler).MarshalTraces(traces)
}

func largeTrace(t *trial, n int) {
	var run readback.Run
	var file []byte
	j := t.undoneJobs(1)[0]
	t.prepare(func() (err error) { run, err = t.agent().Open(t.ctx, j.claim.Opening); return err })
	t.do(j)
	t.prepare(func() (err error) { file, err = longTrace(run.TraceID, n); return err })
	id, all, lastPart := string(run.ID), say.Count(n, "span"), fmt.Sprint("part/", n/10)
	t.save("trace.json", file)
	t.once("readback import", inProportion, func() error { return t.prints(all, "import", "trace.json", "--token", t.agentToken) })
	t.once("readback claim --wait", steady, func() error { return t.prints("VERIFIED", "claim", id, "--token", t.agentToken, "--wait") })
	t.reads(inProportion, all, "trace ID", run.TraceID)
	t.reads(inProportion, fmt.Sprint(3*n, " tokens in"), "why RUN", id)
	t.shows("/runs/ID", inProportion, visit{"/runs/" + id, run.Key})
	t.gets("/v1/runs/ID/graph", inProportion, lastPart, client.RunPath(run.ID, "/graph"))
	t.gets("/v1/runs/ID/prov", inProportion, lastPart, client.RunPath(run.ID, "/prov"))
	t.reads(inProportion, fmt.Sprint("part/", n/40), "lineage RUN --up", id)
	t.reads(inProportion, lastPart, "lineage part/1 --down")
	t.shows("/lineage?id=RUN", inProportion, visit{"/lineage?direction=up&id=" + id, strings.Split(id, "-")[0]})
	t.once("readback pack", inProportion, func() error { return t.prints("VERIFIED", "pack", id) })
}

func largeLabels(t *trial, n int) {
	const perRun = 50
	file := []byte("run,key,correct\n")
	var reviewer rpc.NewToken
	t.prepare(func() (err error) {
		reviewer, err = t.admin().CreateToken(t.ctx, "reviewer", readback.RoleReviewer)
		return errors.Join(err, t.openMany(contractName, n/perRun))
	})
	t.median("POST /v1/runs/ID/choices", steady, n, func(i int) error {
		run, key := record.IDOf(contractName, t.filledKey(i/perRun)), fmt.Sprint("s", i%perRun)
		file = fmt.Appendf(file, "%s,%s,%t\n", run, key, i%falseEvery != 0)
		_, err := client.Post[readback.Choice](t.ctx, t.agent(), client.RunPath(run, "/choices"), readback.ChoiceRequest{Key: key, Operation: "CLICK"})
		return err
	})
	t.save("labels.csv", file)
	t.once("readback labels import", inProportion, func() error {
		return t.prints(fmt.Sprint(`"added": `, n), "labels", "import", "labels.csv", "--json", "--token", reviewer.Secret)
	})
}
