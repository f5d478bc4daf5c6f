package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/receipts/pack"
)

func TestAPackHoldsThroughRereadsRotationAndErasure(t *testing.T) {
	d := newTicketDesk(t)
	var count atomic.Int64
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"count": %d, "note": "<\u00e9 %s", "filler": %q}`, count.Load(), hiddenValue, strings.Repeat("x", 64<<10))
	}))
	t.Cleanup(site.Close)
	get := func(by client.API, path string) []byte {
		t.Helper()
		data, err := by.Bytes(t.Context(), http.MethodGet, path, nil)
		must.OK(t, err)
		return data
	}
	refusedWith := func(status int, by client.API, path string) {
		t.Helper()
		_, err := by.Bytes(t.Context(), http.MethodGet, path, nil)
		if p, ok := errors.AsType[*readback.Problem](err); !ok || p.Status != status {
			t.Errorf("%s: got %v, want %d", path, err, status)
		}
	}
	trust := pack.Trust{Key: get(d.Admin, "/v1/public-key")}

	for _, sensitive := range []bool{false, true} {
		name := fmt.Sprint("counter-", sensitive)
		text := fmt.Sprintf(`{name: %s, sensitive: %t, params: {by: int}, settle: 0s, within: 0s, sources: {counter: {http: {url: %q}}},
  checks: [{name: grew, expect: "counter.count == before.counter.count + params.by"}]}`, name, sensitive, site.URL)
		d.Apply(t, []byte(text))
		token, err := client.Post[rpc.NewToken](t.Context(), d.Admin, "/v1/tokens", rpc.TokenRequest{Name: name, Role: readback.RoleReviewer, Grants: []string{name}})
		must.OK(t, err)
		reader := client.API{URL: d.URL, Token: token.Secret}
		run, err := d.agent.Open(t.Context(), readback.Opening{Contract: name, Key: "k", Params: []byte(`{"by":1}`)})
		must.OK(t, err)
		path, capability := client.RunPath(run.ID, "/pack"), run.Capability
		refusedWith(http.StatusNotFound, reader, path)
		d.Apply(t, []byte(strings.Replace(text, "==", "!=", 1)))

		run, err = d.agent.Claim(t.Context(), readback.ClaimRequest{Run: run.ID, Status: readback.StatusDone}, servertest.Patience)
		must.OK(t, err)
		_, err = d.Admin.Bytes(t.Context(), http.MethodPost, "/v1/log/rotations", nil)
		must.OK(t, err)
		count.Add(1)
		for _, action := range []readback.ReviewAction{readback.ReviewReread, readback.ReviewOverturn} {
			run, err = d.review(reader, run, action, "1m")
			must.OK(t, err)
		}

		file := get(reader, path)
		report, err := pack.Verify(file, trust)
		must.OK(t, err)
		var got []string
		for _, r := range report.Receipts {
			got = append(got, fmt.Sprint(r.Predicate.Verdict, "/", r.Judged))
		}
		if want := "[REFUTED/REFUTED VERIFIED/VERIFIED REFUTED/VERIFIED]"; fmt.Sprint(got) != want {
			t.Errorf("stated and judged: %v, want %s", got, want)
		}
		if !bytes.Contains(file, []byte(hiddenValue)) || bytes.Contains(file, []byte(capability[len(capability)-16:])) {
			t.Error("the pack lacks the evidence, or has the run's capability")
		}
		refusedWith(http.StatusForbidden, d.agent, path)
		refusedWith(http.StatusConflict, reader, path+"?since=1000")
		if sensitive {
			refusedWith(http.StatusForbidden, d.reviewer, path)
		}

		_, err = d.Admin.Bytes(t.Context(), http.MethodDelete, client.RunPath(run.ID, "/content"), nil)
		must.OK(t, err)
		file = get(d.reviewer, path)
		report, err = pack.Verify(file, trust)
		must.OK(t, err)
		if !report.Erased || len(report.Receipts) != 3 || report.Verdict != readback.Refuted || bytes.Contains(file, []byte(hiddenValue)) {
			t.Errorf("the erased run's pack: %+v", report)
		}
	}
}
