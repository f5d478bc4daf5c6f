package e2e

import (
	"bytes"
	"fmt"
	"image/jpeg"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/receipts"
)

func TestAFallbackIsAttestedAndOnlyReviewersSeeItsAttachments(t *testing.T) {
	if _, err := exec.LookPath("chromium"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("chromium is not on PATH")
	}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api" {
			http.Error(w, hiddenValue, http.StatusBadGateway)
			return
		}
		fmt.Fprintf(w, "<!doctype html><h1>%s</h1><ul><li><b>paid</b></li></ul>", hiddenValue)
	}))
	defer site.Close()
	s := servertest.Start(t)
	s.Apply(t, fmt.Appendf(nil, `
name: paid
settle: 0s
already_true: accept
sources:
  orders:
    http: {url: "%s/api"}
    fallback: [{browser: {url: "%[1]s/", items: {css: li}, fields: {status: {css: b}}}}]
checks: [{name: paid, expect: "orders[0].status == 'paid'"}]`, site.URL))
	agent, reviewer := s.Token(t, "agent", readback.RoleAgent), s.Token(t, "reviewer", readback.RoleReviewer)
	opened, err := agent.Open(t.Context(), readback.Opening{Contract: "paid", Key: "k"})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := agent.Claim(t.Context(), readback.ClaimRequest{Run: opened.ID, Status: "done"}, 0); err != nil {
		t.Fatal(err)
	}
	if run := s.Finished(t, opened.ID); *run.Verdict != readback.Verified {
		t.Fatalf("%s: %+v", run.Verdict, run.Sources)
	}
	get := func(c client.API, path string) []byte {
		t.Helper()
		data, err := c.Bytes(t.Context(), http.MethodGet, path, nil)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	path := func(more string) string { return client.RunPath(opened.ID, more) }

	statement, err := receipts.Verify(get(agent, path("/receipt")), get(agent, "/v1/public-key"))
	if err != nil {
		t.Fatal(err)
	}
	source := statement.Predicate.Sources[0]
	if got := fmt.Sprint(source.Rung, source.Tried); got != "browser[{http bad_status}]" || len(source.Attachments) != 2 || source.Attachments[0].Digest == "" {
		t.Errorf("the receipt states %+v", source)
	}
	if _, err := jpeg.Decode(bytes.NewReader(get(reviewer, path("/evidence/orders/screenshot.jpg")))); err != nil {
		t.Errorf("the screenshot: %v", err)
	}
	if snapshot := get(reviewer, path("/evidence/orders/accessibility.txt")); !bytes.Contains(snapshot, []byte(hiddenValue)) {
		t.Errorf("the snapshot is %q", snapshot)
	}
	if outline := string(get(agent, path(""))); strings.Contains(outline, hiddenValue) || !strings.Contains(outline, "bad_status") {
		t.Errorf("the agent sees %s", outline)
	}
	if _, err := agent.Bytes(t.Context(), http.MethodGet, path("/evidence/orders/accessibility.txt"), nil); err == nil {
		t.Error("the agent got an attachment")
	}
}
