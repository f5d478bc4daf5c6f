// Package httpapi is the http rung: it reads a JSON API to the end of its pages, or says why it could not.
package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/reading"
)

const (
	idleConnections        = 1024
	idleConnectionsPerHost = 256
	idleTimeout            = 90 * time.Second
	// pingAfter finds a dead HTTP/2 connection, which would otherwise swallow every read of its origin.
	pingAfter      = 10 * time.Second
	maxHeaderBytes = 1 << 20
)

// Rung reads http sources over one pool of connections. It has no cache and keeps no cookies.
type Rung struct {
	client      *http.Client
	clock       clockwork.Clock
	pageTimeout time.Duration
}

// New makes a Rung that gives each request pageTimeout to be answered in full.
func New(clock clockwork.Clock, pageTimeout time.Duration) *Rung {
	return &Rung{clock: clock, pageTimeout: pageTimeout, client: &http.Client{
		Transport: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			MaxIdleConns:           idleConnections,
			MaxIdleConnsPerHost:    idleConnectionsPerHost,
			IdleConnTimeout:        idleTimeout,
			TLSHandshakeTimeout:    pageTimeout,
			MaxResponseHeaderBytes: maxHeaderBytes,
			HTTP2:                  &http.HTTP2Config{SendPingTimeout: pingAfter},
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Close drops idle connections.
func (r *Rung) Close() { r.client.CloseIdleConnections() }

// Read gives the items of all pages, or null if the first page's status is one of absent_on.
func (r *Rung) Read(ctx context.Context, job reading.Job) (contract.Value, error) {
	first, err := job.Read.Request(job.Secrets, contract.Value{})
	if err != nil {
		return contract.Value{}, err
	}
	job.Meter.Visit(first.Location)
	return (&chain{Rung: r, job: job, home: first.URL}).read(ctx, first)
}
