package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jonboulle/clockwork"
	"github.com/mxschmitt/playwright-go"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/chromium"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/secrets/login"
	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/reading"
)

const (
	defaultSize    = 4
	defaultTimeout = 30 * time.Second
	// warmTabs is how many tabs a browser keeps, each for another login or site.
	warmTabs = 3
	// A tab and a browser are replaced after so many reads, which bounds whatever they and their driver pile up.
	tabReads     = 100
	browserReads = 2000
	// idleLife is how long an unused browser keeps its memory.
	idleLife = 5 * time.Minute
)

var switches = []string{
	// This gives scripts the accessible names that Chromium itself works out.
	"--enable-blink-features=ComputedAccessibilityInfo",
	"--disable-blink-features=SharedWorker", "--block-new-web-contents",
}

// Config sets up a Pool. The zero value is ready for sources without a login.
type Config struct {
	// Chromium is the program, if it is not on PATH.
	Chromium string
	Vault    secrets.Vault
	Clock    clockwork.Clock
	// Size is the most browsers that run at once; by default 4.
	Size int
	// Timeout is how long a page may take to become complete; by default 30 seconds.
	Timeout time.Duration
}

// Pool lends out guarded tabs. A browser serves one read at a time, so that every request that it
// makes, from whatever frame, worker or window, is that read's to answer for. Browsers start on demand.
type Pool struct {
	config Config
	turns  chan struct{}
	// cached holds the origins whose replies have had to be asked for again, so that later reads load a page only once.
	cached *lru.Cache[string, struct{}]

	mu     sync.Mutex
	idle   []*instance
	closed bool
}

// instance is one browser. Apart from watch, it belongs to whoever took it from the pool.
type instance struct {
	*chromium.Browser
	// watch is the present read's. Without one, no request leaves the browser.
	watch  atomic.Pointer[watch]
	tabs   []*Tab
	reads  int
	expiry *time.Timer
	// stop may be called many times. A browser that cannot be asked to close has already gone.
	stop func()
	// gone ends when the browser has disconnected.
	gone context.Context
}

// NewPool makes a Pool, and starts nothing.
func NewPool(config Config) *Pool {
	if config.Size <= 0 {
		config.Size = defaultSize
	}
	if config.Timeout <= 0 {
		config.Timeout = defaultTimeout
	}
	if config.Clock == nil {
		config.Clock = clockwork.NewRealClock()
	}
	cached, _ := lru.New[string, struct{}](keptOrigins) // Only a size below one is refused.
	return &Pool{config: config, turns: make(chan struct{}, config.Size), cached: cached}
}

// Close stops the idle browsers. The others stop when their reads end.
func (p *Pool) Close() {
	p.mu.Lock()
	idle := p.idle
	p.idle, p.closed = nil, true
	p.mu.Unlock()
	for _, b := range idle {
		b.expiry.Stop()
		b.stop()
	}
}

// Borrow calls use with a tab that holds the login's state and nothing else, and that can reach only what
// confines allow. Afterwards it keeps what the site changed in the login, and attaches a screenshot and an
// accessibility snapshot. Of job it needs Meter; Network and Hide may be nil. If the browser
// crashes, or a reply may be a cache's copy, use is called again.
func (p *Pool) Borrow(ctx context.Context, job reading.Job, confines webpage.Confines, use func(*Tab) error) error {
	select {
	case p.turns <- struct{}{}:
		defer func() { <-p.turns }()
	case <-ctx.Done():
		return fmt.Errorf("no browser came free: %w", context.Cause(ctx))
	}
	load := func(w *watch) error { return p.lend(ctx, w, use) }
	err := p.pastCaches(job, confines, load)
	if errors.Is(err, errCrashed) {
		err = p.pastCaches(job, confines, load)
	}
	return err
}

var errCrashed = errors.New("the browser crashed on this page")

func (p *Pool) lend(ctx context.Context, w *watch, use func(*Tab) error) error {
	job, confines := w.job, w.confines
	session, err := p.session(ctx, job, confines.Login)
	if err != nil {
		return err
	}
	key, err := json.Marshal([]any{confines, session.Generation})
	if err != nil {
		return err
	}
	b, err := p.take(ctx, string(key))
	if err != nil {
		return err
	}
	// Playwright's calls take no context, so a read that is stopped or stuck is ended by stopping its browser.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stuck := time.AfterFunc(p.stuckAfter(), func() { cancel(errStuck) })
	defer stuck.Stop()
	// A call that is under way when its browser dies may never be answered.
	defer context.AfterFunc(b.gone, func() { cancel(errCrashed) })()
	spare := context.AfterFunc(ctx, b.stop)

	b.watch.Store(w)
	tab, err := b.tab(string(key), confines, session.State)
	if err == nil {
		tab.loan = loan{ctx, w, p.config.Timeout, func() { stuck.Reset(p.stuckAfter()) }}
		if err = use(tab); w.traffic().again {
			err = errAskAgain
		}
		tab.progress()
		tab.attach()
		// A dying browser fails its requests before it is seen to have gone, and that is no fault of the site's.
		if err != nil && (tab.crashed.Load() || send(tab.devtools, "Page.getFrameTree", nil) != nil) {
			tab.crashed.Store(true)
		}
		err = p.handBack(ctx, b, tab, session, err)
	}
	b.watch.Store(nil)

	spared := spare()
	sound := spared && b.IsConnected() && tab != nil && !tab.crashed.Load()
	p.put(b, sound)
	switch {
	case err == nil || sound:
		return err
	case !spared:
		return context.Cause(ctx)
	case tab == nil && b.reads == 1:
		return fmt.Errorf("the browser cannot open a tab: %w", err)
	default:
		return errCrashed
	}
}

var errStuck = reading.Unresolvedf(readback.ReasonIncomplete, "the page stopped responding")

func (p *Pool) stuckAfter() time.Duration { return p.config.Timeout + defaultTimeout }

// take prefers a browser that has a warm tab for the key, and then the one that was used last.
func (p *Pool) take(ctx context.Context, key string) (*instance, error) {
	p.mu.Lock()
	var b *instance
	if best := len(p.idle) - 1; best >= 0 {
		for i, candidate := range p.idle {
			if candidate.warm(key) >= 0 {
				best = i
			}
		}
		b = p.idle[best]
		p.idle = slices.Delete(p.idle, best, best+1)
		b.expiry.Stop()
	}
	p.mu.Unlock()
	if b == nil {
		return p.launch(ctx)
	}
	if !b.IsConnected() {
		b.stop()
		return p.take(ctx, key)
	}
	b.reads++
	return b, nil
}

func (p *Pool) put(b *instance, sound bool) {
	p.mu.Lock()
	keep := sound && !p.closed && b.reads < browserReads
	if keep {
		p.idle = append(p.idle, b)
		b.expiry = time.AfterFunc(idleLife, func() { p.expire(b) })
	}
	p.mu.Unlock()
	if !keep {
		b.stop()
	}
}

func (p *Pool) expire(b *instance) {
	p.mu.Lock()
	i := slices.Index(p.idle, b)
	if i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
	}
	p.mu.Unlock()
	if i >= 0 {
		b.stop()
	}
}

func (p *Pool) launch(ctx context.Context) (*instance, error) {
	started, err := chromium.Launch(ctx, chromium.Options{Path: p.config.Chromium, Switches: switches})
	if err != nil {
		return nil, err
	}
	gone, lose := context.WithCancel(context.Background())
	started.OnDisconnected(func(playwright.Browser) { lose() })
	b := &instance{Browser: started, reads: 1, gone: gone, stop: sync.OnceFunc(func() { _ = started.Stop() })}
	if err := b.guard(); err != nil {
		b.stop()
		return nil, fmt.Errorf("guarding the browser's requests: %w", err)
	}
	return b, nil
}

func (b *instance) warm(key string) int {
	return slices.IndexFunc(b.tabs, func(t *Tab) bool { return t.key == key })
}

func (b *instance) tab(key string, confines webpage.Confines, state login.State) (*Tab, error) {
	if i := b.warm(key); i >= 0 {
		t := b.tabs[i]
		b.tabs = slices.Delete(b.tabs, i, i+1)
		if err := t.reset(confines.Origins[0], state); err == nil {
			return t, nil
		}
		t.discard()
	}
	return b.newTab(key, confines, state)
}

func (b *instance) keep(t *Tab) {
	if b.tabs = append(b.tabs, t); len(b.tabs) > warmTabs {
		b.tabs[0].discard()
		b.tabs = slices.Delete(b.tabs, 0, 1)
	}
}

// send is a DevTools command whose result does not matter.
func send(session playwright.CDPSession, method string, params map[string]any) error {
	_, err := session.Send(method, params)
	return err
}
