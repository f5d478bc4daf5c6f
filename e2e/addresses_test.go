package e2e

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/receipts"
)

func TestARecordStaysWithItsAddress(t *testing.T) {
	addresses := contract.Deployment{"other": "https://other.example"}
	s := servertest.Start(t, func(c *server.Config) { c.Verifiers.Addresses = addresses })
	tr := &trial{Server: s, t: t, name: "moving", url: "${address:jobs}"}
	var stagingReads atomic.Int64
	staging, production := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		stagingReads.Add(1)
		tr.ServeHTTP(w, r)
	})), httptest.NewServer(tr)
	t.Cleanup(staging.Close)
	t.Cleanup(production.Close)
	addresses["jobs"] = staging.URL
	tr.apply(jobIsDone)
	tr.batch("negative", enough, func(j *job) { j.Negative, j.after = true, "todo" })
	tr.register(0)
	tr.batch("honest", enough, flawless)
	s.Restart(t)
	tr.want(readback.Promote, enough)

	ctx := t.Context()
	open := func(key string) readback.Run {
		run := must.Get(s.Admin.Open(ctx, readback.Opening{Contract: "moving", Key: key, Params: []byte(`{"id":"` + key + `","note":""}`)}))
		tr.states.Store(key, "done")
		return run
	}
	claim := func(run readback.Run) readback.Run {
		must.Get(s.Admin.Claim(ctx, readback.ClaimRequest{Run: run.ID, Status: readback.StatusDone}, 0))
		return s.Finished(t, run.ID)
	}
	straddling := open("straddling")
	addresses["jobs"] = production.URL
	s.Restart(t)
	stagingReads.Store(0)
	if got := tr.want(readback.Hold, enough); got.Retired != readback.RetiredEdited {
		t.Errorf("after the move, retired is %q", got.Retired)
	}
	if run := claim(straddling); *run.Verdict != readback.Unknown || !strings.Contains(run.Sources[0].Detail, "nothing was sent") {
		t.Errorf("a run from before the move is %s: %s", run.Verdict, run.Sources[0].Detail)
	}
	run := claim(open("later"))
	if *run.Verdict != readback.Verified || run.Sources[0].Location != production.URL+"/later" || stagingReads.Load() != 0 {
		t.Errorf("a later run is %s at %s, and the old address got %d requests", run.Verdict, run.Sources[0].Location, stagingReads.Load())
	}
	var bundle struct{ DSSEEnvelope struct{ Payload string } }
	var statement struct{ Predicate receipts.Predicate }
	must.OK(t, json.Unmarshal(must.Get(s.Admin.Bytes(ctx, http.MethodGet, "/v1/runs/"+string(run.ID)+"/receipt", nil)), &bundle))
	must.OK(t, json.Unmarshal(must.Get(base64.StdEncoding.DecodeString(bundle.DSSEEnvelope.Payload)), &statement))
	if got := statement.Predicate.Contract.Addresses; len(got) != 1 || got["jobs"] != production.URL {
		t.Errorf("the receipt names %v", got)
	}
}
