package dashboards_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
)

// laggingClock runs at the real pace, some way behind.
type laggingClock struct {
	clockwork.Clock
	lag atomic.Int64
}

func (c *laggingClock) Now() time.Time                  { return c.Clock.Now().Add(-time.Duration(c.lag.Load())) }
func (c *laggingClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }
func (c *laggingClock) Until(t time.Time) time.Duration { return t.Sub(c.Now()) }

func TestMonitorsPage(t *testing.T) {
	t.Parallel()
	var reply atomic.Value
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/portal" {
			http.Error(w, "sign in", http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, reply.Load())
	}))
	defer source.Close()
	clock := &laggingClock{Clock: clockwork.NewRealClock()}
	clock.lag.Store(int64(72 * time.Hour))
	s := servertest.Start(t, func(c *server.Config) { c.Clock = clock })
	monitor := func(name, rung, more string) {
		s.Apply(t, fmt.Appendf(nil, "name: %s\nsettle: 0s\nwithin: 0s\nsources: {tasks: {key: item.id, %s}}\nwatch: [{source: tasks, fields: [due]}]\n%s", name, rung, more))
	}
	slot := func(name, body string) readback.Run {
		reply.Store(body)
		run, err := client.Post[readback.Run](t.Context(), s.Admin, "/v1/monitors/"+name+"/run", nil)
		if err != nil {
			t.Fatal(err)
		}
		return s.Finished(t, run.ID)
	}
	const before, after = `[{"id":1,"due":"Monday"},{"id":2,"due":"Friday"}]`, `[{"id":1,"due":"Tuesday"},{"id":3,"due":"<img src=x onerror=alert(1)>"}]`
	api := fmt.Sprintf("http: {url: %q}", source.URL)
	// Half a day from now, so that no slot falls due during the test.
	monitor("assignments", api, fmt.Sprintf("schedule: {cron: '0 %d * * *', timezone: UTC}", (time.Now().UTC().Hour()+12)%24))
	monitor("grades", api, "sensitive: true")
	monitor("timetable", fmt.Sprintf("browser: {url: '%s/portal', login: campus, render: false, items: {css: tr}, fields: {id: {css: th}, due: {css: td}}}, unpaged: true", source.URL), "")
	for _, body := range []string{before, before, "{", before} {
		slot("assignments", body)
	}
	s.Close()
	clock.lag.Store(0)
	s.Restart(t)
	for saw := range must.Poll(t, "the catch-up has a verdict") {
		list, err := client.Get[rpc.MonitorList](t.Context(), s.Admin, "/v1/monitors")
		must.OK(t, err)
		saw(list)
		if newest := list.Monitors[0].Slots[0]; newest.Kind == readback.SlotCatchUp && newest.Verdict != nil {
			break
		}
	}
	changed := slot("assignments", after)
	slot("grades", before)
	slot("grades", `[{"id":1,"due":"PRIVATE"}]`)
	if _, err := service.SaveLogin.Call(t.Context(), s.Service, readback.Token{Role: readback.RoleAdmin}, service.LoginInput{Name: "campus", RawBody: world.New().StorageState(source.URL, world.Login{})}); err != nil {
		t.Fatal(err)
	}
	slot("timetable", "")

	page := pagetest.Open(t, s.Admin, "/monitors")
	page.Sees("3 missed", `"Monday"`, `"Tuesday"`, "onerror=alert(1)", "The login campus needs renewing", "readback login campus URL", "This contract is sensitive")
	page.Audit("monitors")
	page.Click(page.Link("change CHANGED"))
	if !strings.HasSuffix(page.URL(), "/runs/"+string(changed.ID)) {
		t.Errorf("the changed slot leads to %s", page.URL())
	}

	seen := pagetest.Visit(t, s.Token(t, "reviewer", readback.RoleReviewer)).Get("/monitors").Body
	if strings.Contains(seen, "PRIVATE") || !strings.Contains(seen, "Tuesday") || !strings.Contains(seen, "readback login campus") {
		t.Errorf("a reviewer with no grant sees %s", seen)
	}
	granted, err := service.CreateToken.Call(t.Context(), s.Service, readback.Token{Role: readback.RoleAdmin}, service.Body(rpc.TokenRequest{Name: "tutor", Role: readback.RoleReviewer, Grants: []string{"grades"}}))
	page.Must(err)
	if !strings.Contains(pagetest.Visit(t, client.API{URL: s.URL, Token: granted.Secret}).Get("/monitors").Body, "PRIVATE") {
		t.Error("a grant does not show the values")
	}
}

func monitorsStayCurrentAndShareThePage(t *testing.T, d *doorway, _ string) {
	var reply atomic.Value
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, reply.Load())
	}))
	defer source.Close()
	slots := func(name string, bodies ...string) (last readback.Run) {
		d.Apply(t, fmt.Appendf(nil, "name: %s\nsettle: 0s\nwithin: 0s\nsources: {tasks: {key: item.id, http: {url: %q}}}\nwatch: [{source: tasks, fields: [due]}]", name, source.URL))
		for _, body := range bodies {
			reply.Store(body)
			run, err := client.Post[readback.Run](t.Context(), d.Admin, "/v1/monitors/"+name+"/run", nil)
			if err != nil {
				t.Fatal(err)
			}
			last = d.Finished(t, run.ID)
		}
		return last
	}
	due := func(value any) string { return fmt.Sprintf(`[{"id":1,"due":"%v"}]`, value) }
	long := strings.Repeat("The terms are as before. ", 200)
	quiet := slots("quiet", due(long+"Pay by Monday. "+long), due(long+"Pay by Friday. "+long))
	for i := range 10 {
		slots("busy", due(i))
		slots(fmt.Sprint("broken-", i), "{")
	}
	p := openDesk(t, d.reviewer, pageOfRun(quiet.ID))
	p.Must(p.Locator("[aria-label=Changes] mark").GetByText("Fri").WaitFor())
	p.Go("/monitors")
	p.Sees("Pay by Monday", "Pay by Friday", "Not listed: 5 older changes")
	if causes := strings.Count(p.Text(), "is unresolved"); causes != 10 {
		t.Errorf("%d of 10 broken monitors show a cause", causes)
	}
	p.audit("monitors-busy")

	slots("quiet", due("never"))
	p.Must(p.Clock().Resume())
	p.Sees(`"never"`)
	p.Allow("ERR_INTERNET_DISCONNECTED")
	p.Must(p.Context().SetOffline(true))
	p.Sees("This page is out of date")
}
