package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/wire"
)

const protobuf = "application/x-protobuf"

// API is one token at a server's HTTP address. It reaches every operation, through its methods
// or [Get], [Post] and [Call]. It waits out a 429 for up to a minute. Unlike a [Client],
// it does not wait for a server that is away, unless a method says so.
type API struct {
	URL, Token string
	HTTP       *http.Client // nil means the default
}

// Bytes sends a request and gives the reply's body. A refusal is a [*readback.Problem].
func (a API) Bytes(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	return a.sendWhile(ctx, pastShare, method, path, "", body)
}

// busyPatience is how long a request is sent again to a server that has no room for it.
const busyPatience = time.Minute

func pastShare(p *readback.Problem) bool { return p.Status == http.StatusTooManyRequests }

// sendWhile sends a request again for as long as its refusal is a busy one.
func (a API) sendWhile(ctx context.Context, busy func(*readback.Problem) bool, method, path, contentType string, body []byte) ([]byte, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.MaxInterval = longestPause
	var last error
	reply, err := backoff.Retry(ctx, func() (reply []byte, _ error) {
		reply, last = a.send(ctx, method, path, contentType, body)
		if problem, ok := errors.AsType[*readback.Problem](last); ok && busy(problem) {
			return nil, last
		}
		return reply, backoff.Permanent(last)
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(busyPatience))
	if err != nil && !errors.Is(err, last) {
		return nil, fmt.Errorf("%w; the last try met: %w", err, last)
	}
	return reply, last
}

func (a API) send(ctx context.Context, method, path, contentType string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(a.URL, "/")+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+a.Token)
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	response, err := cmp.Or(a.HTTP, http.DefaultClient).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if err := wantsTLS(response); err != nil {
		return nil, err
	}
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return reply, err
	}
	if contentType == protobuf { // OTLP has its own form of refusal
		var refusal status.Status
		if proto.Unmarshal(reply, &refusal) != nil || refusal.GetMessage() == "" {
			refusal.Message = a.URL + " answered " + response.Status
		}
		return nil, readback.Problemf(response.StatusCode, "%s", refusal.GetMessage())
	}
	return nil, refusal(response.StatusCode, reply, fmt.Sprintf("%s answered %s; is it a Readback server?", a.URL, response.Status))
}

// Transport is what carries the requests. It adds no token.
func (a API) Transport() http.RoundTripper {
	if a.HTTP != nil && a.HTTP.Transport != nil {
		return a.HTTP.Transport
	}
	return http.DefaultTransport
}

// RoundTrip lets another library, such as an MCP client, call the server with this token.
// A refusal comes back as a [*readback.Problem].
func (a API) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+a.Token)
	response, err := a.Transport().RoundTrip(r)
	if err != nil {
		return nil, err
	}
	err = wantsTLS(response)
	if err == nil && response.Header.Get("Content-Type") != "application/problem+json" {
		return response, nil
	}
	defer response.Body.Close()
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, longestRefusal))
	if err != nil {
		return nil, err
	}
	return nil, refusal(response.StatusCode, body, a.URL+" answered "+response.Status)
}

const longestRefusal = 1 << 20

// wantsTLS gives an error for a TLS listener's answer to plain HTTP, which is a 400 in HTTP/1.0 with no headers.
func wantsTLS(response *http.Response) error {
	if response.StatusCode != http.StatusBadRequest || response.TLS != nil || response.ProtoAtLeast(1, 1) || len(response.Header) > 0 {
		return nil
	}
	return readback.Problemf(http.StatusBadRequest, "%s speaks only TLS; use https:// in place of http://", response.Request.URL.Host)
}

// Call sends request as JSON, or as it is if it is bytes, and decodes the reply.
func Call[R any](ctx context.Context, a API, method, path string, request any) (reply R, err error) {
	body, isBytes := request.([]byte)
	if !isBytes && request != nil {
		if body, err = wire.Marshal(request); err != nil {
			return reply, err
		}
	}
	data, err := a.Bytes(ctx, method, path, body)
	if err != nil {
		return reply, err
	}
	if err := wire.Unmarshal(data, &reply); err != nil {
		return reply, fmt.Errorf("reading the reply from %s: %w", a.URL, err)
	}
	return reply, nil
}

// Get is Call for a read.
func Get[R any](ctx context.Context, a API, path string) (R, error) {
	return Call[R](ctx, a, http.MethodGet, path, nil)
}

// Post is Call for a write.
func Post[R any](ctx context.Context, a API, path string, request any) (R, error) {
	return Call[R](ctx, a, http.MethodPost, path, request)
}

// RunPath is the path of a run, or of something that belongs to it.
func RunPath(id readback.RunID, more string) string {
	return "/v1/runs/" + url.PathEscape(string(id)) + more
}
