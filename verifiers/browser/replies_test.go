package browser

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/readback/readback"
)

func TestAPagesOwnDataIsChecked(t *testing.T) {
	t.Parallel()
	const (
		more, last = `{"data":["a"],"has_more":true}`, `{"data":["b"],"has_more":false}`
		get        = `const get = u => fetch(u).then(r => r.json()).then(d => add(...d.data ?? []));`
		nothing    = `<p>Nothing here</p>`
	)
	try := func(code, beside string, data pages) outcome {
		data["/"] = script(get+code) + beside
		return read(t, shared, newSite(t, data).URL, plainList)
	}
	try(`get('/d')`, nothing, pages{"/d": `{"data":null,"errors":[{"message":"timeout"}]}`}).wantUnresolved(t, readback.ReasonBadStatus, "reported a failure")
	try(`const x = new XMLHttpRequest(); x.open('GET', '/d'); x.send()`, nothing, pages{"/d": `{"success":false,"error":"Session expired"}`}).
		wantUnresolved(t, readback.ReasonBadStatus, "reported a failure")
	try(`get('/d')`, "", pages{"/d": more}).wantUnresolved(t, readback.ReasonIncomplete, "has_more")
	try(`get('/d').then(() => get('/d?after=a'))`, "", pages{"/d": more, "/d?after=a": last}).wantRows(t, "a b")
	try(`get('/d'); fetch('/news').then(r => r.json())`, "", pages{"/d": last, "/news": `{"data":["x","y"],"has_more":true}`}).wantRows(t, "b")
}

func TestAnAllowedPOSTCannotMutate(t *testing.T) {
	t.Parallel()
	for body, allowed := range map[string]bool{
		`JSON.stringify({query: '{ mutationLog { id } }'})`:                        true,
		`JSON.stringify({query: 'mutation { pay }'})`:                              false,
		`new Blob([JSON.stringify([{query: '{ a }'}, {query: 'mutation{pay}'}])])`: false,
		`new URLSearchParams({query: 'mutation Pay { pay }'})`:                     false,
	} {
		s := newSite(t, pages{"/": script(`add('a'); fetch('/graphql', {method: 'POST', body: ` + body + `}).then(r => r.text(), () => {})`), "/graphql": "{}"})
		if o := read(t, shared, s.URL, plainList+", allow_post: /graphql"); allowed {
			o.wantRows(t, "a")
		} else {
			o.wantUnresolved(t, readback.ReasonIncomplete, "mutation")
		}
		if strings.Contains(s.asked(), "POST") != allowed {
			t.Errorf("with %s, the site was asked %q", body, s.asked())
		}
	}
}

func TestAnOpenEventStreamSettles(t *testing.T) {
	t.Parallel()
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/events" {
			_, _ = io.WriteString(w, script(`add('a'); new EventSource('/events').onmessage = e => add(e.data)`))
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, ":\n\n")
		_ = http.NewResponseController(w).Flush()
		time.Sleep(1500 * time.Millisecond) // longer than other endless work is waited for
		_, _ = io.WriteString(w, "data: b\n\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	read(t, shared, s.URL, plainList).wantRows(t, "a b")
	read(t, shared, s.URL+"/events", plainList).wantUnresolved(t, readback.ReasonWrongType, "stream of events")
}

func TestARouteReachesThePage(t *testing.T) {
	t.Parallel()
	read(t, shared, newSite(t, pages{"/": script(`add(location.hash)`)}).URL+"/#/refunds?o=1", plainList).wantRows(t, "#/refunds?o=1")
}
