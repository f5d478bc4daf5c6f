package dashboards_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
)

const hostileKey = `<img src=x onerror=alert(1)>`

// doorway is a server with the contracts door and vault, which is sensitive. Both check that a door is shut.
type doorway struct {
	*servertest.Server
	t               *testing.T
	agent, reviewer client.API
	// state is what the door reads as. While it is empty, the read is refused.
	state atomic.Value
	world string
}

func newDoorway(t *testing.T) *doorway {
	t.Helper()
	d := &doorway{Server: servertest.Start(t), t: t}
	world := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if d.state.Load() == "" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = fmt.Fprintf(w, `{"state":%q}`, d.state.Load())
	}))
	t.Cleanup(world.Close)
	d.world = world.URL
	d.contract("door", "")
	d.contract("vault", "sensitive: true")
	d.agent, d.reviewer = d.Token(t, "porter", readback.RoleAgent), d.Token(t, "checker", readback.RoleReviewer)
	return d
}

// contract applies a contract that checks the door, in a family of the same name.
func (d *doorway) contract(name, more string) readback.Contract {
	d.t.Helper()
	return d.Apply(d.t, fmt.Appendf(nil, "name: %s\nsettle: 10ms\nwithin: 0s\nsources: {door: {http: {url: %q}}}\nchecks: [{name: shut, expect: door.state == 'shut'}]\n%s", name, d.world, more))
}

func (d *doorway) open(contract, key string) readback.RunID {
	d.t.Helper()
	d.state.Store("ajar")
	run, err := d.agent.Open(d.t.Context(), readback.Opening{Contract: contract, Key: key, Versions: readback.Versions{"model": "small"}})
	if err != nil {
		d.t.Fatal(err)
	}
	return run.ID
}

// done claims a run while the door is in a state.
func (d *doorway) done(id readback.RunID, state string) readback.RunID {
	d.t.Helper()
	d.state.Store(state)
	if _, err := client.Post[readback.Run](d.t.Context(), d.agent, "/v1/claims", readback.ClaimRequest{Run: id, Status: readback.StatusDone}); err != nil {
		d.t.Fatal(err)
	}
	return d.Finished(d.t, id).ID
}

func TestListsWithholdSensitiveContent(t *testing.T) {
	d := newDoorway(t)
	id := d.done(d.open("vault", "private-key"), "private-state")
	visitor := pagetest.Visit(t, d.reviewer)
	for _, path := range []string{"/runs", "/runs/live", "/runs.csv"} {
		if body := visitor.Get(path).Body; !strings.Contains(body, string(id)) || strings.Contains(body, "private-") {
			t.Errorf("%s must name the run and show none of its content: %s", path, body)
		}
	}
	form := url.Values{"action": {"confirm"}, "receipt": {d.Finished(t, id).Receipts[0].Digest}}
	if reply := visitor.Post("/runs/"+string(id)+"/review", form); reply.Status != http.StatusForbidden {
		t.Errorf("a review without the grant gives %d", reply.Status)
	}
}

func TestRunListIsFilteredAndSearched(t *testing.T) {
	site := pagetest.Demo(t)
	page := pagetest.Open(t, site.Reviewer, "/runs?limit=12")
	page.Audit("runs")
	first := page.Text()
	page.Click(page.Link("Older"))
	if page.Sees("Newest"); page.Text() == first {
		t.Error("the second page is the first")
	}
	page.Go("/runs")
	page.Must(page.Locator("[name=agent]").Fill("hasty"))
	page.Must(page.Locator("[name=since]").Fill("24h"))
	page.Must(page.Locator("[name=false_done]").Check())
	page.Click(page.Button("Filter"))
	page.Must(page.WaitForURL(site.URL + "/runs?agent=hasty&false_done=true&since=24h"))
	if rows, err := page.Locator("tbody tr").Count(); err != nil || rows != 1 {
		t.Errorf("got %d rows, %v", rows, err)
	}
	page.Go("/runs?agent=hasty&until=24h")
	page.Sees("No run matches")
	page.AllowStatus(http.StatusUnprocessableEntity)
	page.Go("/runs?since=yesterday")
	page.Sees("Since must be an age")
	page.Go("/review")
	page.Audit("review-demo")

	visitor, run := pagetest.Visit(t, site.Reviewer), site.Finished(t, site.Runs["hasty"])
	for _, name := range []string{string(run.ID), " " + run.TraceID + " ", run.Key} {
		if to := visitor.Get("/runs?q=" + url.QueryEscape(name)).Header.Get("Location"); to != "/runs/"+string(run.ID) {
			t.Errorf("%q leads to %q", name, to)
		}
	}
}

func TestNewRunsAppearAndFocusStays(t *testing.T) {
	d := newDoorway(t)
	page := pagetest.Open(t, d.reviewer, "/runs")
	page.Sees("No runs yet")
	page.Must(page.Locator("[name=agent]").Fill("por"))
	id := d.open("door", hostileKey)
	page.Sees(hostileKey, "No claim yet")
	page.Must(page.Keyboard().Type("ter"))
	if typed, err := page.Locator("[name=agent]").InputValue(); err != nil || typed != "porter" {
		t.Errorf("the field has %q, %v", typed, err)
	}
	page.Must(page.Link(hostileKey).Focus())
	d.done(id, "shut")
	page.Sees("paused while in use", "No claim yet")
	page.Must(page.Link(hostileKey).Blur())
	page.Sees("its check passed")
}

func TestExportedRunsStayText(t *testing.T) {
	d := newDoorway(t)
	var want []string
	for key, cell := range map[string]string{"=1+1": "'=1+1", "@x": "'@x", "-2": "'-2", "007": "'007", "a;=1": "a;'=1", `é,"b"`: `é,"b"`, "Mar-1": "'Mar-1", "TRUE": "'TRUE"} {
		d.open("door", key)
		want = append(want, cell)
	}
	d.open("vault", "other")
	body, marked := strings.CutPrefix(pagetest.Visit(t, d.reviewer).Get("/runs.csv?family=door&version=model%3Dsmall&limit=2").Body, "\ufeff")
	rows, err := csv.NewReader(strings.NewReader(body)).ReadAll()
	if err != nil || !marked {
		t.Fatalf("%v in %q", err, body)
	}
	var got []string
	for _, row := range slices.Backward(rows[1:]) {
		got = append(got, row[slices.Index(rows[0], "key")])
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
