// Package remote calls a server's HTTP API, for the command line.
package remote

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

	"github.com/readback/readback"
	"github.com/readback/readback/internal/secrets/certs"
	"github.com/readback/readback/internal/wire"
)

// Client is one token at one server.
type Client struct {
	URL, Token string
	HTTP       *http.Client // nil means the default
}

// Bytes sends a request and gives the reply's body. A refusal is a *readback.Problem.
func (c Client) Bytes(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	response, reply, err := c.send(ctx, method, path, "", bytes.NewReader(body)) //nolint:bodyclose // send closed it.
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return reply, err
	}
	var problem readback.Problem
	if wire.Unmarshal(reply, &problem) != nil || problem.Detail == "" {
		return nil, readback.Problemf(response.StatusCode, "%s answered %s; is it a Readback server?", c.URL, response.Status)
	}
	return nil, &problem
}

// send gives a response, and its body read to the end.
func (c Client) send(ctx context.Context, method, path, contentType string, body io.Reader) (*http.Response, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.URL, "/")+path, body)
	if err != nil {
		return nil, nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	response, err := cmp.Or(c.HTTP, http.DefaultClient).Do(request)
	if err != nil {
		return nil, nil, certs.Explain(err)
	}
	defer response.Body.Close()
	if err := WantsTLS(response); err != nil {
		return nil, nil, err
	}
	reply, err := io.ReadAll(response.Body)
	return response, reply, err
}

// Transport is what carries the client's requests.
func (c Client) Transport() http.RoundTripper {
	if c.HTTP != nil && c.HTTP.Transport != nil {
		return c.HTTP.Transport
	}
	return http.DefaultTransport
}

// WantsTLS gives an error for a TLS listener's answer to plain HTTP, which is a 400 in HTTP/1.0 with no headers.
func WantsTLS(response *http.Response) error {
	if response.StatusCode != http.StatusBadRequest || response.TLS != nil || response.ProtoAtLeast(1, 1) || len(response.Header) > 0 {
		return nil
	}
	return readback.Problemf(http.StatusBadRequest, "%s speaks only TLS; use https:// in place of http://", response.Request.URL.Host)
}

// Call sends request as JSON, or as it is if it is bytes, and decodes the reply.
func Call[R any](ctx context.Context, c Client, method, path string, request any) (reply R, err error) {
	body, isBytes := request.([]byte)
	if !isBytes && request != nil {
		if body, err = wire.Marshal(request); err != nil {
			return reply, err
		}
	}
	data, err := c.Bytes(ctx, method, path, body)
	if err != nil {
		return reply, err
	}
	if err := wire.Unmarshal(data, &reply); err != nil {
		return reply, fmt.Errorf("reading the reply from %s: %w", c.URL, err)
	}
	return reply, nil
}

// Get is Call for a read.
func Get[R any](ctx context.Context, c Client, path string) (R, error) {
	return Call[R](ctx, c, http.MethodGet, path, nil)
}

// Post is Call for a write.
func Post[R any](ctx context.Context, c Client, path string, request any) (R, error) {
	return Call[R](ctx, c, http.MethodPost, path, request)
}

// RunPath is the path of a run, or of something that belongs to it.
func RunPath(id readback.RunID, more string) string {
	return "/v1/runs/" + url.PathEscape(string(id)) + more
}

// Apply adds or changes a contract.
func (c Client) Apply(ctx context.Context, text []byte) (readback.Contract, error) {
	return Post[readback.Contract](ctx, c, "/v1/contracts", text)
}

// CreateToken makes a token.
func (c Client) CreateToken(ctx context.Context, name string, role readback.Role) (readback.NewToken, error) {
	return Post[readback.NewToken](ctx, c, "/v1/tokens", readback.TokenRequest{Name: name, Role: role})
}

// Open opens a run.
func (c Client) Open(ctx context.Context, opening readback.Opening) (readback.Run, error) {
	return Post[readback.Run](ctx, c, "/v1/runs", opening)
}

// Claim sends a claim, and waits up to wait for its verdict.
func (c Client) Claim(ctx context.Context, claim readback.ClaimRequest, wait time.Duration) (readback.Run, error) {
	end := time.Now().Add(wait)
	run, err := Post[readback.Run](ctx, c, "/v1/claims"+waitQuery(wait), claim)
	if err != nil {
		return run, err
	}
	return c.await(ctx, run, end)
}

// Run reads a run, and waits up to wait for its verdict.
func (c Client) Run(ctx context.Context, id readback.RunID, wait time.Duration) (readback.Run, error) {
	end := time.Now().Add(wait)
	run, err := Get[readback.Run](ctx, c, RunPath(id, waitQuery(wait)))
	if err != nil {
		return run, err
	}
	return c.await(ctx, run, end)
}

// await outlasts a server's restart. The run is kept, so a server that is away only means no verdict yet.
func (c Client) await(ctx context.Context, run readback.Run, end time.Time) (readback.Run, error) {
	for run.Verdict == nil && time.Now().Before(end) {
		newer, err := Get[readback.Run](ctx, c, RunPath(run.ID, waitQuery(time.Until(end))))
		if err == nil {
			run = newer
			continue
		}
		if problem, ok := errors.AsType[*readback.Problem](err); ok && problem.Status < http.StatusInternalServerError {
			return run, err
		}
		select {
		case <-time.After(min(awayPoll, time.Until(end))):
		case <-ctx.Done():
			return run, ctx.Err()
		}
	}
	return run, nil
}

const awayPoll = 500 * time.Millisecond

// longestPoll stays under the idle time-out of common proxies.
const longestPoll = 30 * time.Second

func waitQuery(wait time.Duration) string {
	return fmt.Sprintf("?wait=%dms", max(0, min(wait, longestPoll).Milliseconds()))
}
