package client

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"

	"github.com/cenkalti/backoff/v5"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
)

// httpPayload keeps a batch of spans within what common proxies pass.
const httpPayload = 1 << 20

// OverHTTP makes an agent's client that needs no NATS. The token may be a run's capability.
// Nothing is sent yet, so a wrong token shows at the first request.
func OverHTTP(api API) *Client {
	link, cut := context.WithCancel(context.Background())
	return &Client{transport: httpTransport{api, link, cut}}
}

type httpTransport struct {
	api     API
	link    context.Context
	cutLink context.CancelFunc
}

func (t httpTransport) close()          { t.cutLink() }
func (httpTransport) maxPayload() int64 { return httpPayload }

func (t httpTransport) currentLink() (context.Context, error) {
	if t.link.Err() != nil {
		return nil, ErrClosed
	}
	return t.link, nil
}

func (t httpTransport) attempt(ctx context.Context, m message) ([]byte, error) {
	var path, contentType string
	method, body := http.MethodPost, m.body
	switch m.subject {
	case rpc.SubjectOpen:
		path = "/v1/runs"
	case rpc.SubjectClaims:
		path = "/v1/claims"
	case rpc.SubjectEffects:
		path = RunPath(m.run, "/effects")
	case rpc.SubjectSpans:
		path, contentType = "/v1/traces", protobuf
	default:
		method, path, body = http.MethodGet, RunPath(m.run, waitQuery(m.hold)), nil
	}
	reply, err := t.api.send(ctx, method, path, contentType, body)
	// A proxy answers 502 or 504 for a server that is away.
	problem, refused := errors.AsType[*readback.Problem](err)
	refused = refused && !problem.Temporary() && problem.Status != http.StatusBadGateway && problem.Status != http.StatusGatewayTimeout
	if _, distrusted := errors.AsType[*tls.CertificateVerificationError](err); refused || distrusted {
		return nil, backoff.Permanent(err)
	}
	return reply, err
}
