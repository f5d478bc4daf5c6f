// Package httpapi is the http rung: it reads a JSON API to the end of its pages, or says why it could not.
package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
)

// Rung reads http sources. It keeps access tokens, but no answers and no cookies.
type Rung struct {
	clock       clockwork.Clock
	pageTimeout time.Duration
	tokens      *tokens
}

// New makes a Rung that gives each request pageTimeout to be answered in full. The vault may be nil.
func New(clock clockwork.Clock, pageTimeout time.Duration, v secrets.Vault) *Rung {
	return &Rung{clock: clock, pageTimeout: pageTimeout, tokens: &tokens{vault: v, timeout: pageTimeout}}
}

// Close has nothing to release: connections belong to the limiter.
func (r *Rung) Close() {}

// Read gives the items of all pages, or null if the first page's status is one of absent_on.
func (r *Rung) Read(ctx context.Context, job reading.Job) (expr.Value, error) {
	first, err := job.Read.Request(job.Secrets, expr.Value{})
	if err != nil {
		return expr.Value{}, err
	}
	job.Meter.Visit(first.Location)
	return (&chain{Rung: r, job: job, home: first.URL, list: replies.Pages{Job: job}}).read(ctx, first)
}

// authorized is exchange with the source's access token, if it has oauth2.
func (c *chain) authorized(ctx context.Context, request contract.Request) (*answer, error) {
	if c.job.Source.HTTP.OAuth2 == nil {
		return c.exchange(ctx, request)
	}
	var token string
	for {
		var err error
		if token, err = c.tokens.access(ctx, c.job, token); err != nil {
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
