package browser

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/secrets/login"
)

func TestNothingButReadsLeaveThePage(t *testing.T) {
	t.Parallel()
	other := newSite(t, nil)
	socket := "new WebSocket('ws" + strings.TrimPrefix(other.URL, "http") + "/socket')"
	s := newSite(t, pages{
		"/": frame + `<img src=` + other.URL + `/image><a id=save href=/file download></a><form id=form method=post action=/write></form><script>
			for (const method of ['POST', 'PUT', 'DELETE']) fetch('/write', {method}).catch(() => {});
			navigator.sendBeacon('/write'); open('/popup'); save.click(); navigator.serviceWorker.register('/service.js');
			fetch('/hop').catch(() => {}); ` + socket + `; new Worker('/worker.js'); form.submit()</script>`,
		"/blob":      script(`add('a'); new Worker(URL.createObjectURL(new Blob(["` + socket + `"])))`),
		"/worker":    script(`add('a'); new Worker('/worker.js')`),
		"/worker.js": `fetch('/write', {method: 'POST'}).catch(() => {}); ` + socket,
		"/hop":       "-> /hop2", "/hop2": "-> " + other.URL + "/away",
	})
	o := read(t, shared, s.URL, plainList)
	o.wantUnresolved(t, readback.ReasonIncomplete, "blocked")
	for _, want := range []string{"POST " + s.URL + "/write", "DELETE", "/image", "pop-up", "download", "service worker", "WebSocket"} {
		if !strings.Contains(strings.Join(o.Blocked, "\n"), want) {
			t.Errorf("%q is not among the blocked: %q", want, o.Blocked)
		}
	}
	read(t, shared, s.URL+"/hop", plainList).wantUnresolved(t, readback.ReasonRedirected, "/away")
	read(t, shared, s.URL+"/worker", plainList).wantUnresolved(t, readback.ReasonIncomplete, "blocked")
	read(t, shared, s.URL+"/blob", plainList).wantUnresolved(t, readback.ReasonIncomplete, "blocked")
	for _, path := range []string{"/write", "/popup", "/file", "/service.js"} {
		if strings.Contains(s.asked(), path) {
			t.Errorf("the site was asked for %s", path)
		}
	}
	if asked := other.asked(); asked != "" {
		t.Errorf("the other origin was sent %q", asked)
	}
}

func TestAWarmTabRemembersNothing(t *testing.T) {
	t.Parallel()
	var version atomic.Int64
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=3600")
		if r.URL.Path == "/rows.js" {
			_, _ = fmt.Fprintf(w, "add(%d)", version.Load())
			return
		}
		_, _ = fmt.Fprint(w, frame+`<script src=/rows.js></script><script>
			add(localStorage.length + sessionStorage.length + document.cookie + window.name + (history.state ?? ''));
			const leave = () => { localStorage.x = sessionStorage.x = window.name = 'x'; document.cookie = 'x=x'; history.replaceState('x', '') };
			leave(); onpagehide = onbeforeunload = leave</script>`)
	})
	for i := range int64(3) {
		version.Store(i)
		read(t, shared, s.URL, plainList).wantRows(t, fmt.Sprint(i, " 0"))
	}
}

func TestLoginsRotateExpireAndStayApart(t *testing.T) {
	t.Parallel()
	var expired atomic.Bool
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		cookie, err := r.Cookie("session")
		if r.URL.Path != "/" || err != nil || expired.Load() {
			_, _ = fmt.Fprint(w, `<input type=password>`)
			return
		}
		http.SetCookie(w, &http.Cookie{Name: "session", Value: cookie.Value + "+", Path: "/"})
		_, _ = fmt.Fprint(w, script(`add('`+cookie.Value+`', localStorage.token); localStorage.token += '+'`))
	})
	for _, name := range []string{"one", "two"} {
		state := login.State{
			Cookies: []login.Cookie{{Name: "session", Value: name, Domain: "127.0.0.1", Path: "/", Expires: -1, SameSite: "Lax"}},
			Origins: []login.Origin{{Origin: s.URL, LocalStorage: []login.Item{{Name: "token", Value: name}}}},
		}
		if _, err := login.Save(t.Context(), shared.config.Vault, name, state, time.Now()); err != nil {
			t.Fatal(err)
		}
	}
	for _, want := range []string{"one", "two", "one+", "two+", "one++"} {
		read(t, shared, s.URL, plainList+", login: "+want[:3]).wantRows(t, want+" "+want)
	}
	read(t, shared, s.URL, plainList).wantUnresolved(t, readback.ReasonAuth, "sign-in form")
	read(t, shared, s.URL, plainList+", login: three").wantUnresolved(t, readback.ReasonAuth, `no login named "three" in the data folder `+os.TempDir())
	expired.Store(true)
	read(t, shared, s.URL, plainList+", login: one").wantUnresolved(t, readback.ReasonAuth, "readback login one")
}

func TestLookingAheadReachesNeitherTheSiteNorTheLogin(t *testing.T) {
	t.Parallel()
	s := newSite(t, pages{"/": script(`add(document.cookie, localStorage.token); setTimeout(() => {
		localStorage.clear(); document.cookie = 'session=; max-age=0'; new Image().src = '/logout'; fetch('/logout'); location = '/logout' }, 9e5)`)})
	state := login.State{
		Cookies: []login.Cookie{{Name: "session", Value: "s", Domain: "127.0.0.1", Path: "/", Expires: -1, SameSite: "Lax"}},
		Origins: []login.Origin{{Origin: s.URL, LocalStorage: []login.Item{{Name: "token", Value: "t"}}}},
	}
	if _, err := login.Save(t.Context(), shared.config.Vault, "idle", state, time.Now()); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		o := read(t, shared, s.URL, plainList+", login: idle")
		if o.wantRows(t, "session=s t"); !strings.Contains(o.Unproven, "timer /logout") || len(o.Attachments) != 2 {
			t.Errorf("got %d attachments, and the advice %q", len(o.Attachments), o.Unproven)
		}
	}
	if strings.Contains(s.asked(), "/logout") {
		t.Errorf("the site was asked %q", s.asked())
	}
}

func TestALostBrowserIsReplaced(t *testing.T) {
	t.Parallel()
	pool := NewPool(Config{Size: 1, Timeout: time.Minute})
	defer pool.Close()
	var doomed atomic.Pointer[instance]
	s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if b := doomed.Swap(nil); b != nil {
			_ = b.Close()
		}
		_, _ = fmt.Fprint(w, "<li>a")
	})
	read(t, pool, s.URL, plainList).wantRows(t, "a")
	first := pool.idle[0]
	doomed.Store(first)
	read(t, pool, s.URL, plainList).wantRows(t, "a")
	if len(pool.idle) != 1 || pool.idle[0] == first {
		t.Errorf("the pool holds %d browsers, want one new one", len(pool.idle))
	}
}

// A read that waited for the time-out here would outlast the test.
func TestACutOffDocumentIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	pool := NewPool(Config{Size: 2, Timeout: time.Hour})
	t.Cleanup(pool.Close)
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/framed" {
			_, _ = fmt.Fprint(w, "<li>a</li><iframe src=/cut></iframe>")
			return
		}
		w.Header().Set("Content-Length", "1000")
		_, _ = fmt.Fprint(w, "<li>a")
	})
	for _, path := range []string{"/cut", "/framed"} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			read(t, pool, s.URL+path, plainList).wantUnresolved(t, readback.ReasonIncomplete, "/cut failed")
		})
	}
}

func TestACachesCopyIsRefusedIfItHoldsRows(t *testing.T) {
	t.Parallel()
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/fresh" {
			w.Header().Set("Age", "3600")
		}
		page := "<li>re_1"
		if data := r.FormValue("data"); data != "" {
			page = script(`fetch('`+data+`').then(r => r.text()).then(text => add(text.slice(4)))`) + r.FormValue("beside")
		}
		_, _ = fmt.Fprint(w, page)
	})
	read(t, shared, s.URL, plainList).wantUnresolved(t, readback.ReasonStale, "max_age")
	read(t, shared, s.URL+"/?data=/old", plainList).wantUnresolved(t, readback.ReasonStale, "/old")
	read(t, shared, s.URL+"/?data=/fresh", plainList).wantRows(t, "re_1")
	read(t, shared, s.URL+"/?data=/fresh&beside=%3Cli%3Ere_0", plainList).wantUnresolved(t, readback.ReasonStale, "max_age")
}
