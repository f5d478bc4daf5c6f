package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/receipts/pack"
)

// A lookout is a server with one monitor, over a list that the test sets.
type lookout struct {
	*servertest.Server
	t    *testing.T
	list atomic.Value
	url  string
	// secret, if set, is that of an admin with a grant for the monitor.
	secret string
}

func newLookout(t *testing.T, more string, options ...func(*server.Config)) *lookout {
	l := &lookout{Server: servertest.Start(t, options...), t: t}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		list, _ := l.list.Load().(string)
		_, _ = io.WriteString(w, list)
	}))
	t.Cleanup(site.Close)
	l.url = site.URL
	l.Apply(t, fmt.Appendf(nil, `name: tasks
settle: 0s
within: 0s
schedule: {cron: 0 0 29 2 *}
sources: {tasks: {http: {url: %q}, key: item.id}}
watch: [{source: tasks, fields: [name, due]}]
%s`, site.URL, more))
	return l
}

// show sets a list that is too large to stay inside a run's record.
func (l *lookout) show(name string) {
	l.list.Store(fmt.Sprintf(`[{"id":1,"name":%q,"due":"2027-03-01T12:00:00Z"},{"id":2,"name":"lab","due":null,"pad":%q}]`, name, strings.Repeat("x", 40<<10)))
}

func (l *lookout) as() client.API {
	c := l.Admin
	c.Token = cmp.Or(l.secret, c.Token)
	return c
}

func (l *lookout) extra() (readback.Run, error) {
	return client.Post[readback.Run](l.t.Context(), l.as(), "/v1/monitors/tasks/run?wait=30s", nil)
}

func (l *lookout) slot(want readback.ChangeResult) readback.Run {
	l.t.Helper()
	run, err := l.extra()
	must.OK(l.t, err)
	if run.Change == nil || run.Change.Result != want {
		l.t.Fatalf("%s; want %s", run.Summary, want)
	}
	return run
}

func (l *lookout) call(method, path string) []byte {
	l.t.Helper()
	body, err := l.as().Bytes(l.t.Context(), method, path, nil)
	must.OK(l.t, err)
	return body
}

func (l *lookout) packSays(id readback.RunID) (checked, not string) {
	l.t.Helper()
	found, err := pack.Verify(l.call(http.MethodGet, client.RunPath(id, "/pack")), pack.Trust{Key: l.call(http.MethodGet, "/v1/public-key")})
	must.OK(l.t, err)
	return strings.Join(found.Checked, "\n"), strings.Join(found.NotChecked, "\n")
}

func TestWatchReportsEachChangeOnce(t *testing.T) {
	for _, more := range []string{"", "sensitive: true"} {
		l := newLookout(t, more)
		granted, err := client.Post[rpc.NewToken](t.Context(), l.Admin, "/v1/tokens", map[string]any{"name": "keeper", "role": "admin", "grants": []string{"tasks"}})
		must.OK(t, err)
		l.secret = granted.Secret
		l.show("essay")
		l.slot(readback.ChangeBaseline)
		baseline := l.slot(readback.Unchanged)
		for _, broken := range []string{`[]`, `[{"id":1`, `[{"id":1,"title":"essay","due":null}]`} {
			l.list.Store(broken)
			l.packSays(l.slot(readback.ChangeUnknown).ID)
		}

		l.show("thesis")
		agent := l.Token(t, "reader", readback.RoleAgent)
		own, err := agent.Claim(t.Context(), readback.ClaimRequest{Opening: readback.Opening{Contract: "tasks", Key: "own"}, Status: readback.StatusDone}, servertest.Patience)
		must.OK(t, err)
		if own.Change.Counts.Changed != 1 || len(own.Change.Changed) > 0 {
			t.Errorf("an agent saw %+v", own.Change)
		}

		l.Restart(t)
		run := l.slot(readback.Changed)
		var why bytes.Buffer
		if terminal.Why(&why, run, rpc.Trace{}); !strings.Contains(why.String(), `name: "essay" → "thesis"`) {
			t.Error(why.String())
		}
		if b := run.Change.Sources[0].Baseline; b.Run != baseline.ID || b.Digest != baseline.Sources[0].Digest {
			t.Errorf("compared with %+v", b)
		}
		if checked, _ := l.packSays(run.ID); !strings.Contains(checked, "the change") {
			t.Error(checked)
		}
		l.call(http.MethodDelete, client.RunPath(baseline.ID, "/content"))
		if _, not := l.packSays(run.ID); !strings.Contains(not, "the change") {
			t.Error(not)
		}

		l.call(http.MethodDelete, client.RunPath(run.ID, "/content"))
		l.packSays(l.slot(readback.ChangeUnknown).ID)
		l.slot(readback.Unchanged)

		l.show("poem")
		var group errgroup.Group
		runs := make([]readback.Run, 4)
		for i := range runs {
			group.Go(func() (err error) { runs[i], err = l.extra(); return err })
		}
		must.OK(t, group.Wait())
		reported := map[readback.RunID]bool{}
		for _, r := range runs {
			if l.Finished(t, r.ID).Change.Result == readback.Changed {
				reported[r.ID] = true
			}
		}
		if len(reported) != 1 {
			t.Errorf("slots at once reported one change %d times", len(reported))
		}

		calibrate := func() rpc.Calibration {
			c, err := client.Post[rpc.Calibration](t.Context(), l.as(), "/v1/contracts/tasks/calibrate", nil)
			must.OK(t, err)
			return c
		}
		if first, again := calibrate(), calibrate(); first.Negatives < 40 || first.Accepted > 0 || len(first.Kinds) != 3 || again.Added > 0 {
			t.Errorf("calibrated %+v, and then added %d", first, again.Added)
		}
	}
}

func TestWatchKeepsItsBaselinePastRetention(t *testing.T) {
	l := newLookout(t, "", func(c *server.Config) { c.Retention = time.Millisecond })
	l.show("essay")
	older, baseline := l.slot(readback.ChangeBaseline), l.slot(readback.Unchanged)
	l.list.Store(`[]`)
	newer := l.slot(readback.ChangeUnknown)
	must.Eventually(t, "retention has erased the runs that are no baseline", func() bool { return l.Finished(t, older.ID).Erased && l.Finished(t, newer.ID).Erased })
	l.show("thesis")
	if run := l.slot(readback.Changed); run.Change.Sources[0].Baseline.Run != baseline.ID {
		t.Errorf("compared with %+v", run.Change.Sources[0].Baseline)
	}
}

func TestWatchCalibrationShowsAFaultThatNothingSees(t *testing.T) {
	l := newLookout(t, "faults: [{name: no pad, drop: tasks, field: pad}]")
	l.list.Store(`[{"id":1,"name":"essay","due":null,"pad":1}]`)
	l.slot(readback.ChangeBaseline)
	c, err := client.Post[rpc.Calibration](t.Context(), l.as(), "/v1/contracts/tasks/calibrate", nil)
	must.OK(t, err)
	if c.Accepted != 1 || c.GotThrough[0].Fault != "no pad" {
		t.Errorf("%+v", c)
	}
}
