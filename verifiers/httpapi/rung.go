// Package httpapi is the http rung: it reads an API to the end of its pages, or says why it could not.
package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
)

// Rung declares the rung.
var Rung = reading.Rung{
	Rung: contract.Rung{Name: "http", About: "Read an API or a document over HTTP.", Keys: (*httpSpec)(nil)},
	Open: open,
}

// reader reads http sources. It keeps access tokens, but no answers and no cookies.
type reader struct {
	clock       clockwork.Clock
	pageTimeout time.Duration
	tokens      *tokens
}

func open(env *reading.Env) reading.Reader {
	return &reader{clock: env.Clock, pageTimeout: env.Timeout, tokens: &tokens{vault: env.Vault, timeout: env.Timeout}}
}

// Close has nothing to release: connections belong to the limiter.
func (r *reader) Close() {}

// Read gives the items of all pages, or null if the first page's status is one of absent_on.
func (r *reader) Read(ctx context.Context, job reading.Job) (expr.Value, error) {
	first, err := job.Read.Request(job.Secrets, expr.Value{})
	if err != nil {
		return expr.Value{}, err
	}
	job.Meter.Visit(first.Location)
	return (&chain{reader: r, source: job.Source.Compiled.(*source), job: job, home: first.URL, list: replies.Pages{Job: job}}).read(ctx, first)
}

// authorized is exchange with the source's access token, if it has oauth2.
func (c *chain) authorized(ctx context.Context, request contract.Request) (*answer, error) {
	if c.credentials == nil {
		return c.exchange(ctx, request)
	}
	var token string
	for {
		var err error
		if token, err = c.tokens.access(ctx, c.job, c.credentials.with(c.job.Secrets), token); err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+token)
		a, err := c.exchange(ctx, request)
		if err != nil || a.Status != http.StatusUnauthorized || c.renewed {
			return a, err
		}
		c.renewed = true
	}
}
