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
	"github.com/readback/readback/verifiers/fresh"
	"github.com/readback/readback/verifiers/gate"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/signs"
)

const maxRedirects = 10

// answer is a response, read and closed.
type answer struct {
	url     *url.URL
	status  int
	header  http.Header
	body    []byte
	took    time.Duration
	framing signs.Framing
}

func (a *answer) reply() fresh.Reply { return fresh.Reply{Header: a.header, Took: a.took} }

func (a *answer) isRefusal() bool { return a.status/100 == 4 && !gate.Throttled(a.status, a.header) }

func withoutQuery(u *url.URL) string { return u.Scheme + "://" + u.Host + u.Path }

func (t *tab) leadsToSignIn(u *url.URL) bool {
	return u != t.home && signs.LeadsToSignIn(withoutQuery(t.home), withoutQuery(u))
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
		if err != nil || a.status/100 != 3 || a.header.Get("Location") == "" {
			return a, err
		}
		if target, err = target.Parse(a.header.Get("Location")); err != nil {
			return nil, reading.Unresolvedf(readback.ReasonRedirected, "the site answered %d with no usable Location", a.status)
		}
	}
	return nil, reading.Unresolvedf(readback.ReasonRedirected, "the site redirects more than %d times in a row; check the url", maxRedirects)
}

// askFresh gives a document as it is now, and not as a cache may have kept it.
func (t *tab) askFresh(ctx context.Context, target *url.URL) (*answer, error) {
	const accept = "text/html,application/xhtml+xml"
	first, err := t.exchange(ctx, target, accept)
	if err != nil || first.status >= http.StatusBadRequest {
		return first, err
	}
	step, how := fresh.Assess(first.reply(), t.job.Source.MaxAge)
	if step == fresh.Accept {
		t.job.Meter.Fresh(how)
		return first, nil
	}
	second, err := t.exchange(ctx, fresh.Address(target), accept)
	if err == nil && step == fresh.Try && second.isRefusal() {
		second, err = t.exchange(ctx, fresh.Padded(target), accept)
	}
	if err != nil {
		return nil, err
	}
	switch refused := second.isRefusal(); {
	case refused && step == fresh.Try:
		t.job.Meter.Fresh(how)
		return first, nil
	case refused:
		return nil, fresh.Refused(second.status)
	}
	second.url = target
	t.job.Meter.Fresh(readback.FreshAskedAgain)
	return second, fresh.Confirm(first.reply(), second.reply())
}

// framingOf relies on the transport, which checks the end of what it decompresses.
func framingOf(resp *http.Response) signs.Framing {
	switch {
	case resp.ContentLength >= 0 || resp.Uncompressed:
		return signs.Sized
	case resp.ProtoMajor > 1 || len(resp.TransferEncoding) > 0:
		return signs.Streamed
	}
	return signs.Unframed
}

func (t *tab) exchange(ctx context.Context, target *url.URL, accept string) (*answer, error) {
	leave, err := t.job.Gate.Enter(ctx, target)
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
	resp, err := t.job.Gate.Send(req)
	leave()
	if err != nil {
		return nil, failure(readback.ReasonUnreachable, target, "could not be reached; check the url and the network", err)
	}
	defer func() { _ = resp.Body.Close() }()
	a := &answer{url: target, status: resp.StatusCode, header: resp.Header, took: time.Since(began), framing: framingOf(resp)}
	for _, line := range resp.Header["Set-Cookie"] {
		t.jar.set(target, line, t.clock.Now())
	}

	if a.body, err = t.job.Meter.Body(resp); err != nil && a.status == http.StatusOK {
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
	case gate.Throttled(a.status, a.header):
		t.job.Meter.RetryAt(gate.RetryAt(a.header, true, t.clock.Now()))
		return reading.Unresolvedf(readback.ReasonThrottled, "the site answered %d; it is limiting requests, so allow a longer within or read less often", a.status)
	case a.status == http.StatusUnauthorized || a.status == http.StatusForbidden:
		t.forbidden = a.status == http.StatusForbidden
		return t.signedOut("answered " + strconv.Itoa(a.status))
	case a.status != http.StatusOK:
		return reading.Unresolvedf(readback.ReasonBadStatus, "%s answered %d %s; check the url and the site's health", withoutQuery(a.url), a.status, http.StatusText(a.status))
	}
	return nil
}
