package dashboards_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
)

func TestPagesShowAttemptsAndInferredClaims(t *testing.T) {
	var reads atomic.Int64
	mended := make(chan struct{})
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		n := reads.Add(1)
		if n > 2 {
			select {
			case <-mended:
			case <-r.Context().Done():
			}
		}
		fmt.Fprintf(w, `{"state":%q}`, []string{"todo", "bent", "done"}[min(n, 3)-1])
	}))
	t.Cleanup(site.Close)
	s := servertest.Start(t)
	s.Apply(t, fmt.Appendf(nil, `{name: job, attempts: 3, settle: 0s, within: 0s, sources: {job: {http: {url: %q}}}, checks: [{name: done, expect: "job.state == 'done'"}]}`, site.URL))
	agent, visitor := s.Token(t, "agent", readback.RoleAgent), pagetest.Visit(t, s.Token(t, "reviewer", readback.RoleReviewer))
	run := must.Get(agent.Open(t.Context(), readback.Opening{Contract: "job", Key: "k"}))
	shows := func(path string, phrases ...string) {
		t.Helper()
		page := visitor.Get(path)
		for _, phrase := range phrases {
			if page.Status != http.StatusOK || !strings.Contains(page.Body, phrase) || strings.Contains(page.Body, "Do not rely") {
				t.Errorf("no %q on a sound page at %s: %+v", phrase, path, page)
			}
		}
	}
	claim := readback.ClaimRequest{Run: run.ID, Status: readback.StatusDone, Inferred: readback.InferredFromStop, Attempt: 1}
	must.Get(agent.Claim(t.Context(), claim, servertest.Patience))
	shows(pageOfRun(run.ID), "false done, inferred", "1 of 3", "may claim again until")

	claim.Inferred, claim.Attempt = "", 2
	must.Get(agent.Claim(t.Context(), claim, 0))
	shows(pageOfRun(run.ID), "2 of 3", "No verdict yet", `href="#reading-1"`, "bent")
	close(mended)
	s.Finished(t, run.ID)
	shows(pageOfRun(run.ID), "done (inferred)", "Verified: ", `id="reading-1"`, "bent", "Receipt signed and in the log")
	shows("/", "false done at first attempt", "100% inferred")
}
