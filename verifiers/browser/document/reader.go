// Package document is the browser rung with `render: false`: it reads the same targets and fields
// from fetched HTML, with a login's cookies. It runs no script, and sends nothing but GET.
//
// Start with Reader.Read. Whatever only a script could finish leaves the source unresolved.
package document

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/andybalholm/cascadia"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/secrets/login"
	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/reading"
)

const (
	keptSelectors = 4096
	keptSheets    = 128
)

// Reader reads documents. Between reads it keeps only parsed selectors and style sheets.
type Reader struct {
	clock       clockwork.Clock
	vault       secrets.Vault
	pageTimeout time.Duration
	selectors   *lru.Cache[string, cascadia.Selector]
	sheets      *lru.Cache[sheetKey, keptSheet]
}

// New makes a Reader.
func New(env *reading.Env) *Reader {
	r := &Reader{clock: env.Clock, vault: env.Vault, pageTimeout: env.Timeout}
	// Only a size below one is refused.
	r.selectors, _ = lru.New[string, cascadia.Selector](keptSelectors)
	r.sheets, _ = lru.New[sheetKey, keptSheet](keptSheets)
	return r
}

// tab is one read: the document that it is on, and its cookies.
type tab struct {
	*Reader
	job  reading.Job
	spec *webpage.Source
	home *url.URL
	jar  jar
	top  *page
	// forbidden is set by a 403, which refuses one page to a login that may still be good.
	forbidden bool
}

// Read gives the rows of all pages.
func (r *Reader) Read(ctx context.Context, job reading.Job) (expr.Value, error) {
	visit, err := webpage.SourceOf(job).Visit(job.Read)
	if err != nil {
		return expr.Value{}, err
	}
	job.Meter.Visit(visit.URL.String())
	t := &tab{Reader: r, job: job, spec: webpage.SourceOf(job), home: visit.URL}
	if t.spec.Login == "" {
		return t.read(ctx, visit)
	}
	session, err := login.Load(ctx, r.vault, t.spec.Login)
	if errors.Is(err, secrets.ErrNotFound) {
		return expr.Value{}, reading.Unresolvedf(readback.ReasonAuth, "%v", err)
	} else if err != nil {
		return expr.Value{}, reading.Unresolvedf(readback.ReasonUnreachable, "%v", err)
	}
	t.jar.cookies = slices.Clone(session.State.Cookies)
	rows, err := t.read(ctx, visit)
	for _, c := range slices.Concat(session.State.Cookies, t.jar.cookies) {
		if c.HTTPOnly && len(c.Value) >= minSecretCookie {
			job.Hide(c.Value)
		}
	}

	var saving error
	switch cause, _ := errors.AsType[*contract.Unresolved](err); {
	case cause != nil && cause.Reason == readback.ReasonAuth && !t.forbidden:
		// A sign-in screen may hand out a stranger's cookie, which must not replace the login's.
		saving = session.Expire(ctx, r.clock.Now())
	case err == nil || t.jar.renewed:
		// Even after a failed read, the site may no longer take the old cookie.
		saving = session.Refresh(ctx, login.State{Cookies: t.jar.cookies}, r.clock.Now())
	}
	if err == nil && saving != nil {
		return expr.Value{}, reading.Unresolvedf(readback.ReasonUnreachable, "the login %q could not be saved as the site renewed it: %v", t.spec.Login, saving)
	}
	return rows, err
}

func (t *tab) read(ctx context.Context, visit webpage.Visit) (_ expr.Value, err error) {
	if t.top, err = t.load(ctx, visit.URL); err != nil {
		return expr.Value{}, err
	}
	for i, step := range visit.Steps {
		if err := t.take(ctx, step); err != nil {
			return expr.Value{}, t.explain(err, "step", i+1)
		}
	}
	return t.readList(ctx)
}

// explain says where a read failed, unless a sign-in screen is the true cause.
func (t *tab) explain(err error, unit string, number int) error {
	if t.top.anyFrame((*page).looksLikeSignIn) {
		return t.signedOut("shows a sign-in screen")
	}
	if cause, ok := errors.AsType[*contract.Unresolved](err); ok && (unit == "step" || number > 1) {
		return reading.Unresolvedf(cause.Reason, "%s %d: %s", unit, number, cause.Detail)
	}
	return err
}

func (t *tab) signedOut(how string) error {
	if t.spec.Login == "" {
		return reading.Unresolvedf(readback.ReasonAuth, "the site %s; %s, and name that login in the contract", how, login.Renewal("NAME"))
	}
	return reading.Unresolvedf(readback.ReasonAuth, "the site %s; %s", how, login.Renewal(t.spec.Login))
}

func incomplete(format string, args ...any) error {
	return reading.Unresolvedf(readback.ReasonIncomplete, format, args...)
}
