package openlineage_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage/openlineage"
)

func TestAnyHistoryIsValidAndEndsOnItsVerdict(t *testing.T) {
	validate := validator(t)
	if validate([]byte(`{"_producer":"urn:x","_schemaURL":"`+openlineage.FacetSchema+`"}`)) == nil {
		t.Fatal("the validator passes an empty facet")
	}
	locations := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"", "https://[::1]:8443/a", "https://bücher.example/ü b", "${secret:DB}", "postgres://u:${secret:PW}@db:5432/shop?x=HIDDEN",
		"https://HIDDEN@a.example?HIDDEN", "/srv/a b\x00.csv", "https://a.example/" + strings.Repeat("x", 2000),
	}))
	const id = "0b0e7a52-0000-5000-8000-000000000001"
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.Just("a\x00\xff:b")).Draw(t, "text")
		h := openlineage.History{ParentContract: "p", Run: readback.Run{
			ID: id, ContractDigest: strings.Repeat("c", 64), OpenedAt: time.Unix(1e9, 0),
			Opening: readback.Opening{Contract: "a.b-c", Key: text, Versions: readback.Versions{text: text}, Parent: id},
			Checks:  []readback.Check{{Name: text, Detail: "HIDDEN"}},
			Sources: []readback.Evidence{{Name: "s", Resolved: true, Digest: "d", Location: locations.Draw(t, "location")}, {Name: "u", Reason: readback.ReasonAuth}},
		}}
		verdicts := rapid.SliceOfN(rapid.SampledFrom([]readback.Verdict{readback.Unknown, readback.Verified, readback.Refuted}), 1, 4).Draw(t, "verdicts")
		for i, v := range verdicts {
			h.Superseded = append(h.Superseded, openlineage.Finding{})
			h.Run.Receipts = append(h.Run.Receipts, readback.Receipt{
				Digest: fmt.Sprintf("%064d", i), Verdict: v, Effects: readback.EffectsUnobserved, IssuedAt: time.Unix(2e9+int64(i), 0),
			})
		}
		states := map[string]openlineage.Type{}
		var newest openlineage.Type
		for _, e := range openlineage.Events(h) {
			data, err := wire.Marshal(e)
			if err == nil {
				err = validate(data)
			}
			if err != nil || bytes.Contains(data, []byte("HIDDEN")) {
				t.Fatalf("%v in %s", err, data)
			}
			was := states[e.Run.ID]
			if (e.Type == openlineage.Start) != (was == "") {
				t.Fatalf("%s follows %q", e.Type, was)
			}
			states[e.Run.ID], newest = e.Type, e.Type
		}
		// Marquez gives a run the state of its last event, and takes every type but the three endings for RUNNING.
		endings := map[readback.Verdict]openlineage.Type{readback.Verified: "COMPLETE", readback.Refuted: "FAIL", readback.Unknown: "ABORT"}
		for run, state := range states {
			if state != "COMPLETE" && state != "FAIL" && state != "ABORT" || run == string(id) && state != endings[verdicts[len(verdicts)-1]] {
				t.Fatalf("run %s is left at %s after %v", run, state, verdicts)
			}
		}
		if last := verdicts[len(verdicts)-1]; (newest == openlineage.Complete) != (last == readback.Verified) {
			t.Fatalf("the job's newest run is %s after %v", newest, verdicts)
		}
	})
}

// overturn has a forbidden effect arrive after a run's receipt.
func (s shop) overturn(t *testing.T, run readback.Run) {
	t.Helper()
	must.OK(t, servertest.SendToolSpan(s.URL, s.Admin.Token, run.TraceID, "charge"))
	must.Eventually(t, "a second receipt", func() bool { return len(s.Finished(t, run.ID).Receipts) == 2 })
}

func (s shop) export(t *testing.T, query string) []string {
	t.Helper()
	values, err := url.ParseQuery(query)
	must.OK(t, err)
	var lines []string
	for page, err := range s.Admin.Export(t.Context(), values) {
		must.OK(t, err)
		for _, line := range page.Lines {
			lines = append(lines, string(line)+"\n")
		}
	}
	return lines
}

func TestPullAndExport(t *testing.T) {
	validate, s := validator(t), newShop(t)
	pull := func(run readback.Run, want string) []json.RawMessage {
		t.Helper()
		events, err := client.Get[[]json.RawMessage](t.Context(), s.Admin, client.RunPath(run.ID, "/openlineage"))
		must.OK(t, err)
		var types []openlineage.Type
		for _, e := range events {
			must.OK(t, validate(e))
			types = append(types, decode(t, e).Type)
		}
		if fmt.Sprint(types) != want {
			t.Fatalf("got %v, want %s", types, want)
		}
		return events
	}
	good := s.finish(t, opening("good", "good"))
	before := pull(good, "[START COMPLETE]")
	if in := decode(t, before[1]).Inputs[0]; in.Namespace != s.site || in.Name != "/state" || in.Facets.Version.Version != good.Sources[0].Digest {
		t.Errorf("the input is %+v", in)
	}
	s.overturn(t, good)
	after := pull(good, "[START COMPLETE FAIL START FAIL]")
	if !bytes.Equal(before[0], after[0]) || !bytes.Equal(before[1], after[1]) {
		t.Errorf("an event changed from\n%s to\n%s", before[1], after[1])
	}
	if f := decode(t, after[2]).Run.Facets.Receipt; !f.FalseDone || f.Supersedes != good.Receipts[0].Digest {
		t.Errorf("the later receipt's facet is %+v", f)
	}
	stage := opening("stage", "bad")
	stage.Parent = good.ID
	if f := decode(t, pull(s.finish(t, stage), "[START FAIL]")[1]).Run.Facets; f.Parent.Run.ID != string(good.ID) || f.Parent.Job.Name != "order" || f.Test.Tests[0].Status != "fail" {
		t.Errorf("the stage's facets are %+v and %+v", f.Parent, f.Test)
	}
	if f := decode(t, pull(s.finish(t, opening("locked", "locked")), "[START ABORT]")[1]).Run.Facets; f.Test.Tests[0].Status != "skip" || f.Receipt.Unresolved["state"] != readback.ReasonAuth {
		t.Errorf("the unknown run's facets are %+v and %+v", f.Test, f.Receipt)
	}

	s.Apply(t, fmt.Appendf(nil, shopContract, "private", true, s.site+"/MARKER"))
	private := opening("MARKER", "good")
	private.Contract = "private"
	s.finish(t, private)
	for format, want := range map[string]int{"openlineage": 11, "prov": 4, "runs": 4} {
		lines := s.export(t, "format="+format)
		if len(lines) != want {
			t.Errorf("%s has %d lines, want %d", format, len(lines), want)
		}
		for _, line := range lines {
			if !json.Valid([]byte(line)) || strings.Contains(line, "MARKER") {
				t.Errorf("%s has the line %s", format, line)
			}
			if format == "openlineage" {
				must.OK(t, validate([]byte(line)))
			}
		}
	}
	if lines := s.export(t, "format=runs&verdict=unknown"); len(lines) != 1 || !strings.Contains(lines[0], `"key":"locked"`) {
		t.Errorf("the unknown runs are %s", lines)
	}

	var opened sync.WaitGroup
	for i := range client.ExportPageSize + 1 {
		opened.Go(func() {
			if _, err := s.Admin.Open(t.Context(), opening(fmt.Sprint(i), "good")); err != nil {
				t.Error(err)
			}
		})
	}
	opened.Wait()
	lines := s.export(t, "state=open")
	slices.Sort(lines)
	if n := len(lines); n != client.ExportPageSize+1 || len(slices.Compact(lines)) != n {
		t.Errorf("more than a page of open runs gave %d lines, or some twice", n)
	}
}

// A consumer keeps each run's events. While it is down it takes endings but fails to say so, and after the first of them refuses STARTs.
type consumer struct {
	mu     sync.Mutex
	down   bool
	lost   int
	events map[string][]openlineage.Type
}

func (c *consumer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var e openlineage.Event
	if r.URL.Path != "/api/v1/lineage" || r.Header.Get("Authorization") != "Bearer the-key" || json.NewDecoder(r.Body).Decode(&e) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if c.down && e.Type == openlineage.Start && c.lost > 0 {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	c.events[e.Run.ID] = append(c.events[e.Run.ID], e.Type)
	if c.down && e.Type != openlineage.Start {
		c.lost++
		w.WriteHeader(http.StatusGatewayTimeout)
		return
	}
	w.WriteHeader(http.StatusCreated)
}

func (c *consumer) locked(f func() bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return f()
}

func TestPushOutlastsAnOutageAndARestart(t *testing.T) {
	c := &consumer{down: true, events: map[string][]openlineage.Type{}}
	site := httptest.NewServer(c)
	t.Cleanup(site.Close)
	s := newShop(t, func(config *server.Config) { config.OpenLineage, config.OpenLineageKey = site.URL+"/", "the-key\n" })

	first := s.finish(t, opening("first", "good"))
	must.Eventually(t, "an answer to be lost", func() bool { return c.locked(func() bool { return c.lost > 0 }) })
	s.finish(t, opening("second", "bad"))
	s.finish(t, opening("third", "locked"))
	s.overturn(t, first)
	s.Restart(t)
	c.locked(func() bool { c.down = false; return true })
	must.Eventually(t, "both cursors", func() bool {
		list, err := client.Get[rpc.DeliveryList](t.Context(), s.Admin, "/v1/deliveries")
		must.OK(t, err)
		return list.Deliveries[0].Lag+list.Deliveries[1].Lag == 0
	})

	want := map[string][]openlineage.Type{}
	for _, line := range s.export(t, "") {
		e := decode(t, []byte(line))
		want[e.Run.ID] = append(want[e.Run.ID], e.Type)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, types := range c.events {
		c.events[id] = slices.Compact(types)
	}
	if len(want) != 4 || fmt.Sprint(c.events) != fmt.Sprint(want) {
		t.Errorf("the consumer has %v, want %v", c.events, want)
	}
}
