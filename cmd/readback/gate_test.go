package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit/servertest"
)

func TestGateExitsZeroForAPromotedFamily(t *testing.T) {
	t.Parallel()
	var finished atomic.Int64
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"finished":%d}`, finished.Load())
	}))
	t.Cleanup(site.Close)
	s := servertest.Start(t)
	s.Apply(t, fmt.Appendf(nil, `{name: job, settle: 0s, within: 0s, params: {n: int},
		sources: {jobs: {http: {url: "%s/{n}"}}}, checks: [{name: done, expect: "jobs.finished == params.n"}]}`, site.URL))
	succeed := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "readback", args...)
		cmd.Env = append(os.Environ(), "READBACK_URL="+s.URL, "READBACK_TOKEN="+s.AdminToken)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", args, err, out)
		}
		return string(out)
	}
	succeed("register", "job", "--budget=80%", "--negatives=10", "--scheduled-runs=0", "--labels=0")
	for n := 1; n <= 12; n++ {
		run, err := s.Admin.Open(t.Context(), readback.Opening{Contract: "job", Key: fmt.Sprint(n), Params: fmt.Appendf(nil, `{"n":%d}`, n)})
		if err != nil {
			t.Fatal(err)
		}
		finished.Add(1)
		if _, err := s.Admin.Claim(t.Context(), readback.ClaimRequest{Run: run.ID, Status: readback.StatusDone}, servertest.Patience); err != nil {
			t.Fatal(err)
		}
	}
	succeed("calibrate", "job")
	if out := succeed("gate", "job"); !strings.HasPrefix(out, "PROMOTE") {
		t.Error(out)
	}
}
