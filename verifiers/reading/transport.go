package reading

import (
	"net/http"
	"net/url"
	"time"
)

const (
	idleConnections  = 1024
	idleTimeout      = 90 * time.Second
	handshakeTimeout = 30 * time.Second
	// pingAfter finds a dead HTTP/2 connection, which would otherwise swallow every read of its origin.
	pingAfter      = 10 * time.Second
	maxHeaderBytes = 1 << 20
)

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		MaxIdleConns:           idleConnections,
		MaxIdleConnsPerHost:    promptRequests,
		IdleConnTimeout:        idleTimeout,
		TLSHandshakeTimeout:    handshakeTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: pingAfter},
	}
}

// UseProxy sends every request through a proxy, whatever the environment names. Call it before the first.
func (l *Limiter) UseProxy(proxy *url.URL) { l.transport.Proxy = http.ProxyURL(proxy) }

// UseOwn sends the requests for some origins, each written as SCHEME://HOST:PORT, through transports of their own. Call it before the first.
func (l *Limiter) UseOwn(transports map[string]http.RoundTripper) { l.own = transports }

func (l *Limiter) transportFor(target *url.URL) http.RoundTripper {
	if own := l.own[target.Scheme+"://"+target.Host]; own != nil {
		return own
	}
	return l.transport
}

// RoundTrip is Enter and then Send. It follows no redirect and keeps no cookie.
func (p *Pass) RoundTrip(req *http.Request) (*http.Response, error) {
	done, err := p.Enter(req.Context(), req.URL)
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close() // as a RoundTripper must
		}
		return nil, err
	}
	defer done()
	return p.Send(req)
}

// Send sends a request for which Enter has been called, and observes the answer.
func (p *Pass) Send(req *http.Request) (*http.Response, error) {
	resp, err := p.limiter.transportFor(req.URL).RoundTrip(req)
	if err == nil {
		p.Observe(req.URL, resp.StatusCode, resp.Header)
	}
	return resp, err
}
