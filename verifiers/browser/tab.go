package browser

import (
	"context"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mxschmitt/playwright-go"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/secrets/login"
	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/reading"
)

const screenshotQuality = 60

var (
	//go:embed page/activity.js
	activityScript string
	//go:embed page/clock.js
	clockScript string
	//go:embed page/around.js
	aroundScript string
	//go:embed page/confine.js
	confineScript string
	//go:embed page/targets.js
	targetsScript string
	//go:embed page/look.js
	lookScript string

	viewport = playwright.Size{Width: 1280, Height: 720}
)

// Tab is a page in a browser context of its own. It must not be used after Borrow returns.
type Tab struct {
	Page playwright.Page
	loan

	key      string
	devtools playwright.CDPSession
	crashed  atomic.Bool
	reads    int
	// cookies and documents are what the last read left and loaded.
	cookies   []login.Cookie
	documents int
}

// loan is what a Tab knows of its present read.
type loan struct {
	ctx     context.Context //nolint:containedctx // A loan lasts for one call of Borrow.
	watch   *watch
	timeout time.Duration
	// progress says that the read is not stuck.
	progress func()
}

func (b *instance) newTab(key string, confines webpage.Confines, state login.State) (*Tab, error) {
	storage, err := storageFor(confines, state)
	if err != nil {
		return nil, err
	}
	browsing, err := b.NewContext(playwright.BrowserNewContextOptions{
		StorageState: &storage, Viewport: &viewport, AcceptDownloads: new(false),
		// A page must read the same wherever the verifier runs.
		Locale: new("en-US"), TimezoneId: new("UTC"), ReducedMotion: playwright.ReducedMotionReduce,
	})
	if err != nil {
		return nil, err
	}
	origins, err := json.Marshal(confines.Origins)
	if err != nil {
		return nil, err
	}
	known, err := json.Marshal(webpage.ForScripts())
	if err != nil {
		return nil, err
	}
	script := fmt.Sprintf("(() => {'use strict'; const signs = %s, origins = %s, policy = %q;\n%s})()",
		known, origins, socketPolicy(confines.Origins), activityScript+clockScript+confineScript+targetsScript+aroundScript+lookScript)
	if err := browsing.AddInitScript(playwright.Script{Content: &script}); err != nil {
		return nil, err
	}
	t := &Tab{key: key}
	if t.Page, err = browsing.NewPage(); err != nil {
		return nil, err
	}
	t.listen(b)
	if t.devtools, err = browsing.NewCDPSession(t.Page); err != nil {
		return nil, err
	}
	t.devtools.On("Log.entryAdded", during(b, (*watch).logged))
	return t, errors.Join(
		send(t.devtools, "Log.enable", nil),
		send(t.devtools, "Network.enable", map[string]any{"maxTotalBufferSize": 1, "maxResourceBufferSize": 1}),
		send(t.devtools, "Network.setCacheDisabled", map[string]any{"cacheDisabled": true}),
	)
}

// during passes an event to the read that is under way, if there is one.
func during[Event any](b *instance, handle func(*watch, Event)) func(Event) {
	return func(event Event) {
		if w := b.watch.Load(); w != nil {
			handle(w, event)
		}
	}
}

func (t *Tab) listen(b *instance) {
	t.Page.OnRequest(during(b, (*watch).started))
	t.Page.OnResponse(during(b, (*watch).answered))
	t.Page.OnRequestFinished(during(b, (*watch).finished))
	t.Page.OnRequestFailed(during(b, (*watch).failed))
	t.Page.OnPageError(during(b, (*watch).threw))
	t.Page.OnCrash(func(playwright.Page) { t.crashed.Store(true) })
	t.Page.OnWorker(during(b, func(w *watch, _ playwright.Worker) { w.stray() }))
	t.Page.OnDownload(during(b, func(w *watch, d playwright.Download) { w.job.Meter.Block("download " + withoutQuery(d.URL())) }))
	t.Page.OnPopup(during(b, func(w *watch, popup playwright.Page) {
		w.job.Meter.Block("pop-up " + withoutQuery(popup.URL()))
		w.stray()
	}))
}

// discard fails only if the browser has gone, and the tab with it.
func (t *Tab) discard() { _ = t.Page.Context().Close() }

// Open starts to load a page. Call Settle next.
func (t *Tab) Open(target *url.URL) error {
	t.watch.update(func() { t.watch.home = target })
	return t.paced(func() error {
		_, err := t.Page.Goto(target.String(), playwright.PageGotoOptions{WaitUntil: playwright.WaitUntilStateCommit, Timeout: t.millis()})
		if err == nil {
			return nil
		}
		if failure := t.watch.traffic().failure; failure != nil {
			return failure
		}
		return reading.Unresolvedf(readback.ReasonUnreachable, "the page did not load: %s", firstLine(err))
	})
}

// Settle waits until the page has nothing left to do. It fails on a sign-in screen, and if a request that
// may have carried data failed or was blocked. Call it again after making the page fetch something.
func (t *Tab) Settle() error {
	_, err := t.settle(plan{}, nil)
	return err
}

// CheckSignedIn fails if a frame has been sent to sign in, as Settle does for the page.
func (t *Tab) CheckSignedIn(frame playwright.Frame) error {
	if address := frame.URL(); t.watch.isSignIn(address) {
		return t.watch.signedOut("the frame sends Readback to sign in at " + withoutQuery(address))
	}
	return nil
}

// paced does something that makes the page ask the site for more, within the origin's limits.
func (t *Tab) paced(do func() error) error {
	if pass := t.watch.job.Network; pass != nil {
		done, err := pass.Enter(t.ctx, t.watch.home)
		if err != nil {
			return err
		}
		defer done()
	}
	t.progress()
	return do()
}

func (t *Tab) millis() *float64 { return new(float64(t.timeout.Milliseconds())) }

// call runs one of look.js's functions. JSON text crosses the driver far faster than its own encoding of values.
func (t *Tab) call(frame playwright.Frame, function string, argument, result any) error {
	text, err := json.Marshal(argument)
	if err != nil {
		return err
	}
	expression := fmt.Sprintf("__readback.call(%q, %s)", function, text)
	var reply any
	if frame == t.Page.MainFrame() {
		// Going by DevTools spares each new document the loading of Playwright's own helper script.
		reply, err = t.devtools.Send("Runtime.evaluate", map[string]any{"expression": expression, "awaitPromise": true, "returnByValue": true})
		reply = member(member(reply, "result"), "value")
	} else {
		reply, err = t.evaluateIn(frame, expression)
	}
	if err != nil {
		return err
	}
	encoded, ok := reply.(string)
	if !ok {
		return errNotReady
	}
	if len(encoded) > reading.MaxPageBytes {
		return reading.Unresolvedf(readback.ReasonTooLarge, "the page's rows take more than %d MiB", reading.MaxPageBytes>>20)
	}
	return json.Unmarshal([]byte(encoded), result)
}

// evaluateIn gives up on a frame without a document, such as a lazy or a blocked one, for which Playwright waits for ever.
func (t *Tab) evaluateIn(frame playwright.Frame, expression string) (any, error) {
	if frame.URL() == "" {
		return nil, errNotReady
	}
	// A frame with no address of its own is most often one that will never answer. If it matters, it is asked again.
	wait := 2 * patience
	if !strings.HasPrefix(frame.URL(), "http") {
		wait = time.Second
	}
	var reply any
	// The goroutine ends with the frame at the latest.
	done := make(chan error, 1)
	go func() {
		var err error
		reply, err = frame.Evaluate(expression)
		done <- err
	}()
	select {
	case err := <-done:
		return reply, err
	case <-time.After(wait):
		return nil, errNotReady
	}
}

var errNotReady = errors.New("it is not ready")

// attach keeps what the page shows at the end of a read. A page that cannot be captured changes no verdict.
func (t *Tab) attach() {
	t.documents = t.watch.traffic().documents
	if t.watch.home == nil || t.crashed.Load() || t.watch.sealed.Load() {
		return
	}
	meter := t.watch.job.Meter
	shot, err := t.devtools.Send("Page.captureScreenshot", map[string]any{"format": "jpeg", "quality": screenshotQuality, "optimizeForSpeed": true})
	if encoded, ok := member(shot, "data").(string); ok && err == nil {
		if image, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			meter.Attach("screenshot.jpg", "image/jpeg", image)
		}
	}
	var snapshot strings.Builder
	for _, frame := range t.Page.Frames() {
		var outline string
		if t.call(frame, "outline", nil, &outline) == nil {
			fmt.Fprintf(&snapshot, "# %s\n%s\n", withoutQuery(frame.URL()), outline)
		}
	}
	if snapshot.Len() > 0 {
		meter.Attach("accessibility.txt", "text/plain; charset=utf-8", []byte(snapshot.String()))
	}
}

func member(object any, name string) any {
	members, _ := object.(map[string]any)
	return members[name]
}

// recast converts between types that have the same JSON.
func recast[T any](from any, into *T) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	*into = *new(T)
	return json.Unmarshal(text, into)
}

// firstLine drops the call log that follows a Playwright error.
func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

func reasonOf(err error) readback.Reason {
	if cause, ok := errors.AsType[*contract.Unresolved](err); ok {
		return cause.Reason
	}
	return ""
}

func incomplete(format string, args ...any) error {
	return reading.Unresolvedf(readback.ReasonIncomplete, format, args...)
}
