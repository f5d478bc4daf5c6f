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
)

// maxRefusalBytes is how much is read of an answer that cannot be evidence.
const maxRefusalBytes = 64 << 10

var defaultHeaders = http.Header{
	"Accept":        {"application/json"},
	"User-Agent":    {"readback"},
	"Cache-Control": {"no-cache"},
	"Pragma":        {"no-cache"},
}

// answer is a response, read and closed.
type answer struct {
	request contract.Request
	status  int
	header  http.Header
	body    []byte
	at      time.Time
	took    time.Duration
}

// exchange sends one request and reads its answer.
func (c *chain) exchange(ctx context.Context, request contract.Request) (*answer, error) {
	leave, err := c.job.Gate.Enter(ctx, request.URL)
	if err != nil {
		return nil, err
	}
	defer leave()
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
	began := time.Now()
	resp, err := c.job.Gate.Send(req)
	if err != nil {
		return nil, explain(readback.ReasonUnreachable, "could not be reached; check the url and the network", err)
	}
	defer func() { _ = resp.Body.Close() }()
	a := &answer{request: request, status: resp.StatusCode, header: resp.Header, at: c.clock.Now(), took: time.Since(began)}

	if a.status != http.StatusOK {
		a.body, _ = io.ReadAll(io.LimitReader(resp.Body, maxRefusalBytes)) // the status speaks for itself if this breaks off
		return a, nil
	}
	if a.body, err = c.job.Meter.Body(resp); errors.Is(err, reading.ErrPageTooLarge) {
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
	// net/http unpacks only the compression that it asked for itself.
	req.Header.Del("Accept-Encoding")
	return req, nil
}
