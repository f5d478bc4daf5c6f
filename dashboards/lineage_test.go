package dashboards_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
)

func TestLineagePageLeadsWithTheAnswer(t *testing.T) {
	t.Parallel()
	const runs = 103
	stock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"counted":%t}`, !strings.HasSuffix(r.FormValue("id"), "7"))
	}))
	t.Cleanup(stock.Close)
	s, source := servertest.Start(t), stock.URL+"/stock"
	for name, sensitive := range map[string]bool{"count": false, "private": true} {
		s.Apply(t, fmt.Appendf(nil, `{name: %s, sensitive: %t, settle: 0s, within: 0s, already_true: accept, params: {id: string},
			sources: {stock: {http: {url: "%s?id={id}"}}}, checks: [{name: counted, expect: stock.counted}]}`, name, sensitive, source))
	}
	agent, reviewer := s.Token(t, "counter", readback.RoleAgent), s.Token(t, "checker", readback.RoleReviewer)
	var ids []readback.RunID
	for i := range runs + 1 {
		opening := readback.Opening{Contract: "count", Key: fmt.Sprint("shelf-", i), Params: fmt.Appendf(nil, `{"id":"%d"}`, i), Versions: readback.Versions{"model": "small"}}
		switch i {
		case 0:
			opening.Key = "=1+1"
		case runs:
			opening.Contract, opening.Key = "private", "secret-shelf"
		}
		run, err := agent.Claim(t.Context(), readback.ClaimRequest{Status: readback.StatusDone, Opening: opening}, 0)
		if err != nil {
			t.Fatal(err)
		}
		ids = append(ids, run.ID)
	}
	for _, id := range ids {
		s.Finished(t, id)
	}

	page := pagetest.Open(t, reviewer, "/runs")
	page.Click(page.Link("Lineage"))
	enter := func(text string) {
		t.Helper()
		page.Must(page.GetByLabel("Where to start").Fill(text))
		page.Must(page.GetByLabel("Where to start").Press("Enter"))
	}
	enter(source)
	page.Sees("At least 103 runs rest on it", "1 more may rest on it, but cannot be traced", "shelf-102", "sensitive run", "count/shelf-102")
	if counts, err := page.Locator(".impact-verdicts dd").AllInnerTexts(); err != nil || fmt.Sprint(counts) != "[93 10 0]" {
		t.Errorf("the verdicts are counted as %v: %v", counts, err)
	}
	if text := page.Text(); strings.Contains(text, "secret-shelf") || strings.Contains(text, " of run ") {
		t.Errorf("the page shows:\n%s", text)
	}
	page.Click(page.Link("Older runs"))
	page.Sees("At least 103 runs rest on it", "=1+1")
	page.Audit("lineage-down")

	file := pagetest.Visit(t, reviewer).Get("/lineage.csv?id=" + url.QueryEscape(source))
	rows, err := csv.NewReader(strings.NewReader(file.Body)).ReadAll()
	if err != nil || len(rows) != runs+2 || rows[1][3] != "untraced" || rows[runs+1][6] != "'=1+1" || !strings.Contains(file.Header.Get("Content-Disposition"), "incomplete") {
		t.Errorf("the file has %d rows (%v): %.400s", len(rows), err, file.Body)
	}

	page.Click(page.GetByText("Read them all again"))
	page.Must(page.GetByLabel("Note").Fill("the stock was stale"))
	page.Sees("readback affected --reread -- " + source)
	page.Audit("lineage-reread")
	page.Click(page.Button("Read 104 runs again"))
	page.Sees("103 runs are being read again", "1 run left out")
	page.Audit("lineage-reread-sent")
	_, err = page.Reload()
	page.Must(err)
	page.Sees("0 runs are being read again")
	for _, id := range ids[:runs] {
		if run := s.Finished(t, id); len(run.Receipts) != 2 || run.Reviews[0].Note != "the stock was stale" {
			t.Fatalf("%s has %d receipts, and the reviews %+v", run.Key, len(run.Receipts), run.Reviews)
		}
	}

	enter("model=small")
	page.Sees("104 runs rest on it")
	page.Click(page.Button("Walk up"))
	enter("count/shelf-5")
	page.Sees("What it rests on", "count/shelf-5")
	page.Audit("lineage-up")

	for name, want := range map[string]string{source + "?id=5": "At least 103 runs", "model=small": "104 runs"} {
		page.Go("/runs/" + string(record.IDOf("count", "shelf-5")))
		page.Click(page.Locator(`main a[title="What rests on it"]`).GetByText(name).First())
		page.Sees(want + " rest on it")
	}

	page.Go("/contracts/count")
	page.Click(page.Link("What rests on it"))
	page.Sees("103 runs rest on it")

	if reply := pagetest.Visit(t, client.API{URL: s.URL, Token: reviewer.Token}).Get("/lineage.csv?id=nothing"); reply.Status != http.StatusNotFound {
		t.Errorf("a file of nothing gives %d", reply.Status)
	}
}
