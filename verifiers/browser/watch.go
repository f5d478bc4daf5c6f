package browser

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mxschmitt/playwright-go"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/secrets/login"
	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
)

const aborted = "net::ERR_ABORTED"

var (
	// vital are the kinds of request whose loss can change what a list shows.
	vital = []string{"document", "xhr", "fetch", "script", "stylesheet", "eventsource", "websocket"}
)

// watch follows the requests of one read. It is safe for concurrent use.
type watch struct {
	job      reading.Job
	confines webpage.Confines
	// changed is signalled when a request starts or ends.
	changed chan struct{}
	detours detours
	// sealed keeps every request from leaving.
	sealed atomic.Bool
	// acted is set by the first step, or the first turn of a page.
	acted atomic.Bool

	mu       sync.Mutex
	inFlight map[playwright.Request]answer
	events   int
	failures []failure
	listings map[string]listing
	thrown   string
	header   http.Header
	home     *url.URL
	strayed  bool
	began    time.Time
	// learnt holds the detours for another load, and again says that one is needed.
	learnt detours
	again  bool
	copies []suspectCopy
	// fetched says that the page has asked for data, and unframed names some that may be cut off.
	fetched  bool
	unframed string
	loaded   map[playwright.Frame]received
	// documents counts the main frame's requests, and leaving says that one is under way.
	documents int
	leaving   bool
	// cutOff says that the body of the page, or of one of its frames, broke off.
	cutOff bool
}

// answer is a response's status, or 0 before there is one.
type answer int

// failure is a vital request that went wrong. A later success of the same request makes up for it.
type failure struct {
	request string
	err     error
}

func newWatch(job reading.Job, confines webpage.Confines, route detours) *watch {
	return &watch{
		job: job, confines: confines, detours: route, learnt: route.clone(), began: time.Now(), changed: make(chan struct{}, 1),
		inFlight: map[playwright.Request]answer{}, listings: map[string]listing{}, loaded: map[playwright.Frame]received{},
	}
}

// readsRows tells a read of this rung from one that borrows the tab.
func (w *watch) readsRows() (ours bool) {
	if w.job.Source != nil {
		_, ours = w.job.Source.Compiled.(*webpage.Source)
	}
	return ours
}

func (w *watch) maxAge() time.Duration {
	if w.job.Source == nil {
		return 0
	}
	return w.job.Source.MaxAge
}

// withoutQuery shows an address without the parts where tokens travel.
func withoutQuery(address string) string {
	if i := strings.IndexAny(address, "?#"); i >= 0 {
		return address[:i]
	}
	return address
}

func (w *watch) update(change func()) {
	w.mu.Lock()
	change()
	w.events++
	w.mu.Unlock()
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *watch) fail(err error) {
	w.update(func() { w.failures = append(w.failures, failure{"", err}) })
}

func (w *watch) signedOut(what string) error {
	if w.confines.Login == "" {
		return reading.Unresolvedf(readback.ReasonAuth, "%s; %s, and name it under login", what, login.Renewal("NAME"))
	}
	return reading.Unresolvedf(readback.ReasonAuth, "%s, so the login %q has expired or lacks access; %s", what, w.confines.Login, login.Renewal(w.confines.Login))
}

func (w *watch) isSignIn(address string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.home != nil && replies.LeadsToSignIn(w.home.String(), address)
}

// admit decides whether a request may leave, and records a refusal. One that mayWrite never does.
func (w *watch) admit(method string, target *url.URL, kind string, mayWrite bool) bool {
	origin := webpage.OriginOf(target)
	listed := w.confines.Allows(method, target)
	if listed && !mayWrite {
		if kind == "document" && origin != w.confines.Origins[0] {
			w.stray()
		}
		return true
	}
	what := method + " " + origin + target.EscapedPath()
	w.job.Meter.Block(what)
	if !slices.Contains(vital, kind) || w.confines.Ignores(target) {
		return false
	}
	foreign, remedy := !slices.Contains(w.confines.Origins, origin), "list it under allow_post if it is a POST that only reads"
	if foreign {
		remedy = "add " + origin + " to origins if the page needs it"
	}
	switch {
	case listed:
		w.fail(incomplete("%s was blocked, as it holds a GraphQL mutation or a body that cannot be checked, and Readback only reads", what))
	case method == http.MethodGet && (kind == "document" || kind == "fetch" || kind == "xhr") && w.isSignIn(target.String()):
		w.fail(w.signedOut("the site sends Readback to sign in at " + origin + target.EscapedPath()))
	case kind == "document" && foreign:
		w.fail(reading.Unresolvedf(readback.ReasonRedirected, "the page or a frame leads to another origin, and %s was blocked; %s", what, remedy))
	default:
		w.fail(reading.Unresolvedf(readback.ReasonIncomplete, "%s was blocked, so the page may lack data; %s, or under ignore if it carries none", what, remedy))
	}
	return false
}

// stray notes that the read has left state where a reset would not find it.
func (w *watch) stray() { w.update(func() { w.strayed = true }) }

func (w *watch) stayedHome() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.strayed
}

func isMain(r playwright.Request) bool {
	return r.IsNavigationRequest() && r.Frame() != nil && r.Frame().ParentFrame() == nil
}

func (w *watch) started(r playwright.Request) {
	target, err := url.Parse(r.URL())
	if err != nil || !slices.Contains(vital, r.ResourceType()) || !strings.HasPrefix(target.Scheme, "http") || w.confines.Ignores(target) {
		return
	}
	w.update(func() {
		w.inFlight[r] = 0
		if isMain(r) {
			w.documents++
			w.leaving = true
		}
	})
}

func (w *watch) answered(response playwright.Response) {
	r, status, header := response.Request(), response.Status(), http.Header{}
	for name, value := range response.Headers() {
		header.Set(name, value)
	}
	w.update(func() {
		if _, tracked := w.inFlight[r]; !tracked {
			return
		}
		w.inFlight[r] = answer(status)
		target, _ := url.Parse(r.URL()) // Only addresses that parse are in flight.
		if w.job.Network != nil {
			w.job.Network.Observe(target, status, header)
		}
		if err := w.checkStatus(r, status, header); err != nil {
			w.failures = append(w.failures, failure{identify(r), err})
		} else if isMain(r) && status == http.StatusOK {
			// What the page before this one left unfinished ends with it.
			w.header, w.inFlight, w.cutOff = header, map[playwright.Request]answer{r: http.StatusOK}, false
		}
		w.checkFresh(response, target, replies.Answer{Header: header, Took: time.Since(w.began)})
		switch r.ResourceType() {
		case "eventsource":
			delete(w.inFlight, r)
		case "document":
			if status == http.StatusOK {
				w.loaded[r.Frame()] = newReceived(response, header)
			}
			// Until Readback acts on it, only a script or a refresh can have led the page elsewhere.
			if status/100 != 3 && (r.RedirectedFrom() != nil || isMain(r) && !w.acted.Load()) {
				w.job.Meter.Redirected(r.URL())
			}
		case "fetch", "xhr":
			// JSON shows its own end.
			if w.fetched = true; status == http.StatusOK && framingOf(header, false) == webpage.Unframed && !isJSON.MatchString(header.Get("Content-Type")) {
				w.unframed = withoutQuery(r.URL())
			}
		}
	})
}

var isJSON = regexp.MustCompile(`[/+]json\b`)

func (w *watch) documentOf(frame playwright.Frame) (received, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	d, loaded := w.loaded[frame]
	return d, loaded
}

var errStream = reading.Unresolvedf(readback.ReasonWrongType, "the address gives a stream of events, which is no page; check the url")

func (w *watch) checkStatus(r playwright.Request, status int, header http.Header) error {
	what := fmt.Sprintf("%s %s was answered %d %s", r.Method(), withoutQuery(r.URL()), status, http.StatusText(status))
	switch {
	case reading.Throttled(status, header):
		return reading.Unresolvedf(readback.ReasonThrottled, "%s; the site is limiting requests", what)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return w.signedOut(what)
	case status == http.StatusNotFound && isMain(r):
		return reading.Unresolvedf(readback.ReasonBadStatus, "%s; %s", what, w.confines.NotFoundAdvice())
	case status >= http.StatusBadRequest:
		return reading.Unresolvedf(readback.ReasonBadStatus, "%s, so the page may lack data", what)
	case isMain(r) && strings.HasPrefix(header.Get("Content-Type"), "text/event-stream"):
		return errStream
	case status == http.StatusAccepted || status == http.StatusPartialContent && r.ResourceType() == "document":
		return reading.Unresolvedf(readback.ReasonIncomplete, "%s, which is not a whole answer", what)
	}
	return nil
}

// identify includes the body, as one address may serve many queries.
func identify(r playwright.Request) string {
	body, _ := r.PostData() // A body that cannot be read counts as none.
	return r.Method() + " " + r.URL() + " " + body
}

func (w *watch) finished(r playwright.Request) {
	w.update(func() {
		if status, tracked := w.inFlight[r]; tracked && status == http.StatusOK && len(w.failures) > 0 {
			id := identify(r)
			w.failures = slices.DeleteFunc(w.failures, func(f failure) bool { return f.request == id })
		}
		if d, loaded := w.loaded[r.Frame()]; loaded && r.IsNavigationRequest() && w.readsRows() {
			// It is fetched while the page settles. The goroutine ends with the reply, or with the browser.
			go d.body() //nolint:errcheck // Whoever needs the body is given the error too.
		}
		w.end(r)
	})
}

func (w *watch) failed(r playwright.Request) {
	cause := fmt.Sprint(r.Failure())
	target, _ := url.Parse(r.URL()) // Only addresses that parse are in flight.
	w.update(func() {
		status, tracked := w.inFlight[r]
		// Chromium also calls it an abort when there is no body to read, or when the page is left.
		harmless := strings.Contains(cause, aborted) && (status == http.StatusNoContent || status != 0 && r.Method() == http.MethodHead || w.leaving && !isMain(r))
		if tracked && !harmless && w.confines.Allows(r.Method(), target) {
			reason := readback.ReasonUnreachable
			if status != 0 {
				reason = readback.ReasonIncomplete
				w.cutOff = w.cutOff || r.IsNavigationRequest()
			}
			w.failures = append(w.failures, failure{identify(r), reading.Unresolvedf(reason, "%s %s failed (%s), so the page may lack data", r.Method(), withoutQuery(r.URL()), cause)})
		}
		w.end(r)
	})
}

func (w *watch) end(r playwright.Request) {
	delete(w.inFlight, r)
	w.leaving = w.leaving && !isMain(r)
}

var refusedSocket = regexp.MustCompile(`'(wss?://[^']+)'.*Content Security Policy`)

// logged finds the sockets that a worker was refused, of which only the console tells.
func (w *watch) logged(event map[string]any) {
	text, _ := member(event["entry"], "text").(string)
	if match := refusedSocket.FindStringSubmatch(text); match != nil {
		w.refuseSocket(match[1])
	}
}

func (w *watch) refuseSocket(address string) {
	if target, err := url.Parse(address); err == nil {
		w.admit("WebSocket", target, "websocket", false)
	}
}

func (w *watch) threw(err error) {
	w.update(func() { w.thrown = cmp.Or(w.thrown, err.Error()) })
}

// traffic is a watch at one moment.
type traffic struct {
	events, documents int
	// awaited tells of a request in flight, thrown a script's first uncaught error, and failure the gravest failure.
	awaited, thrown, unframed string
	failure, staleDocument    error
	again                     bool
	// stalled says that the page will never finish loading, as Chromium waits for ever for the rest of a document.
	stalled bool
}

func (w *watch) traffic() traffic {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := traffic{events: w.events, documents: w.documents, thrown: w.thrown, unframed: w.unframed, again: w.again}
	// With no data fetched, all that the page shows is from its documents.
	for _, c := range w.copies {
		if !w.fetched && c.Request().IsNavigationRequest() {
			t.staleDocument = c.err
		}
	}
	for r, status := range w.inFlight {
		state := " has not been answered"
		if status != 0 {
			state = " was answered, but the answer has not ended"
		}
		t.awaited = max(t.awaited, r.Method()+" "+withoutQuery(r.URL())+state)
	}
	for _, f := range w.failures {
		if t.failure == nil || f.request == "" && reasonOf(t.failure) == readback.ReasonUnreachable || reasonOf(f.err) == readback.ReasonAuth {
			t.failure = f.err
		}
	}
	t.stalled = w.cutOff && t.failure != nil
	return t
}

// documentHeader is that of the latest page, or nil if none has come.
func (w *watch) documentHeader() http.Header {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.header
}
