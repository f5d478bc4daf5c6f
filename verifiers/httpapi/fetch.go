package httpapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
	"github.com/readback/readback/verifiers/replies/content"
)

var defaultHeaders = http.Header{
	"User-Agent":    {"readback"},
	"Cache-Control": {"no-cache"},
	"Pragma":        {"no-cache"},
}

// answer is the response to a request, with the time at which it came.
type answer struct {
	replies.Answer
	request contract.Request
	at      time.Time
	// framed is set if its body is known to have come whole. digest is set if that was read as bytes; Body is then its beginning.
	framed bool
	digest *content.Digest
}

// exchange sends one request and reads its answer.
func (c *chain) exchange(ctx context.Context, request contract.Request) (*answer, error) {
	done, err := c.job.Network.Enter(ctx, request.URL)
	if err != nil {
		return nil, err
	}
	defer done()
	timed, cancel := context.WithCancel(ctx)
	defer cancel()
	timeout := time.AfterFunc(c.pageTimeout, cancel)
	defer timeout.Stop()
	// explain prefers the reason why a context ended to the error that this caused.
	explain := func(reason readback.Reason, what string, err error) error {
		if ctx.Err() != nil {
			return reading.Unresolvedf(reason, "the read of %s was stopped: %v", request.URL.Host, context.Cause(ctx))
		} else if timed.Err() != nil {
			return reading.Unresolvedf(reason, "%s did not answer in full within %s; check its health, or ask for smaller pages", request.URL.Host, c.pageTimeout)
		}
		return reading.Unresolvedf(reason, "%s %s: %v", request.URL.Host, what, err)
	}

	req, err := newRequest(timed, request)
	if err != nil {
		return nil, err
	}
	c.negotiate(req.Header)
	if err := c.authorize(ctx, req, request.Body); err != nil {
		return nil, err
	}
	began := time.Now()
	resp, err := c.job.Network.Send(req)
	if err != nil {
		return nil, explain(readback.ReasonUnreachable, "could not be reached; check the url and the network", err)
	}
	defer func() { _ = resp.Body.Close() }()
	a := &answer{Answer: replies.Answer{Status: resp.StatusCode, Header: resp.Header, Took: time.Since(began)}, request: request, at: c.clock.Now()}

	if a.Status != http.StatusOK {
		a.Body, _ = io.ReadAll(io.LimitReader(resp.Body, replies.MaxRefusalBytes)) // the status speaks for itself if this breaks off
		return a, nil
	}
	if err = c.readBody(a, resp); errors.Is(err, reading.ErrPageTooLarge) || errors.Is(err, errTooManyBytes) {
		return nil, err
	} else if err != nil {
		return nil, explain(readback.ReasonIncomplete, "broke off its answer", err)
	}
	return a, nil
}

func newRequest(ctx context.Context, request contract.Request) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, request.Method, request.URL.String(), bytes.NewReader(request.Body))
	if err != nil {
		return nil, reading.Unresolvedf(readback.ReasonUnreachable, "the url cannot be requested: %v", errors.Unwrap(err))
	}
	maps.Copy(req.Header, defaultHeaders)
	if request.Body != nil {
		req.Header.Set("Content-Type", "application/json")
		// An empty key is not sent. It lets net/http repeat the query if a pooled connection proves dead.
		req.Header["Idempotency-Key"] = nil
	}
	for name, values := range request.Header {
		req.Header[http.CanonicalHeaderKey(name)] = values
	}
	return req, nil
}
