package document

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
)

const maxRedirects = 10

// answer is the response from an address.
type answer struct {
	replies.Answer
	url     *url.URL
	framing webpage.Framing
}

func withoutQuery(u *url.URL) string { return u.Scheme + "://" + u.Host + u.Path }

func (t *tab) leadsToSignIn(u *url.URL) bool {
	return u != t.home && replies.LeadsToSignIn(withoutQuery(t.home), withoutQuery(u))
}

// fetch follows redirects among the contract's origins, and sends each request by ask.
func (t *tab) fetch(target *url.URL, ask func(*url.URL) (*answer, error)) (*answer, error) {
	for range maxRedirects + 1 {
		if !t.spec.Allows(http.MethodGet, target) {
			t.job.Meter.Block("GET " + withoutQuery(target))
			if t.leadsToSignIn(target) {
				return nil, t.signedOut("sends Readback to " + withoutQuery(target))
			}
			return nil, reading.Unresolvedf(readback.ReasonRedirected, "the page leads to another origin; if it belongs to the site, list it under origins: %s", withoutQuery(target))
		}
		a, err := ask(target)
		if err != nil || a.Status/100 != 3 || a.Header.Get("Location") == "" {
			return a, err
		}
		if target, err = target.Parse(a.Header.Get("Location")); err != nil {
			return nil, reading.Unresolvedf(readback.ReasonRedirected, "the site answered %d with no usable Location", a.Status)
		}
	}
	return nil, reading.Unresolvedf(readback.ReasonRedirected, "the site redirects more than %d times in a row; check the url", maxRedirects)
}

// askFresh gives a document as it is now, and not as a cache may have kept it.
func (t *tab) askFresh(ctx context.Context, target *url.URL) (*answer, error) {
	const accept = "text/html,application/xhtml+xml"
	first, err := t.exchange(ctx, target, accept)
	if err != nil {
		return nil, err
	}
	isEvidence := func(a *answer) bool { return a.Status < http.StatusBadRequest }
	fresh, err := replies.PastCaches(t.job, first, http.MethodGet, target, isEvidence, func(address *url.URL) (*answer, error) { return t.exchange(ctx, address, accept) })
	if err != nil {
		return nil, err
	}
	fresh.url = target
	return fresh, nil
}

// framingOf relies on the transport, which checks the end of what it decompresses.
func framingOf(resp *http.Response) webpage.Framing {
	switch {
	case resp.ContentLength >= 0 || resp.Uncompressed:
		return webpage.Sized
	case replies.IsFramed(resp):
		return webpage.Streamed
	}
	return webpage.Unframed
}

func (t *tab) exchange(ctx context.Context, target *url.URL, accept string) (*answer, error) {
	done, err := t.job.Network.Enter(ctx, target)
	if err != nil {
		return nil, failure(readback.ReasonUnreachable, target, "could not be reached", err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeout := time.AfterFunc(t.pageTimeout, func() { cancel(context.DeadlineExceeded) })
	defer timeout.Stop()
	req := (&http.Request{Method: http.MethodGet, URL: target, Header: http.Header{
		"Accept": {accept}, "User-Agent": {"readback"}, "Cache-Control": {"no-cache"}, "Pragma": {"no-cache"},
	}}).WithContext(ctx)
	if cookies := t.jar.header(target, t.clock.Now()); cookies != "" {
		req.Header.Set("Cookie", cookies)
	}
	began := time.Now()
	resp, err := t.job.Network.Send(req)
	done()
	if err != nil {
		return nil, failure(readback.ReasonUnreachable, target, "could not be reached; check the url and the network", err)
	}
	defer func() { _ = resp.Body.Close() }()
	a := &answer{Answer: replies.Answer{Status: resp.StatusCode, Header: resp.Header, Took: time.Since(began)}, url: target, framing: framingOf(resp)}
	for _, line := range resp.Header["Set-Cookie"] {
		t.jar.set(target, line, t.clock.Now())
	}

	if a.Body, err = t.job.Meter.Body(resp); err != nil && a.Status == http.StatusOK {
		return nil, failure(readback.ReasonIncomplete, target, "broke off its answer", err)
	}
	return a, nil
}

func failure(reason readback.Reason, target *url.URL, what string, err error) error {
	if _, worded := errors.AsType[*contract.Unresolved](err); worded {
		return err
	}
	return reading.Unresolvedf(reason, "%s %s: %v", target.Host, what, err)
}

// check passes only a whole answer.
func (t *tab) check(a *answer) error {
	switch {
	case reading.Throttled(a.Status, a.Header):
		t.job.Meter.RetryAt(reading.RetryAt(a.Header, true, t.clock.Now()))
		return reading.Unresolvedf(readback.ReasonThrottled, "the site answered %d; it is limiting requests, so allow a longer within or read less often", a.Status)
	case a.Status == http.StatusUnauthorized || a.Status == http.StatusForbidden:
		t.forbidden = a.Status == http.StatusForbidden
		return t.signedOut("answered " + strconv.Itoa(a.Status))
	case a.Status == http.StatusNotFound:
		return reading.Unresolvedf(readback.ReasonBadStatus, "%s answered 404 Not Found; %s", withoutQuery(a.url), t.spec.NotFoundAdvice())
	case a.Status != http.StatusOK:
		return reading.Unresolvedf(readback.ReasonBadStatus, "%s answered %d %s; check the url and the site's health", withoutQuery(a.url), a.Status, http.StatusText(a.Status))
	}
	return nil
}
