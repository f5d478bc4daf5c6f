package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/cenkalti/backoff/v5"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
)

const (
	reconnectWait = 250 * time.Millisecond
	// loginTimeout outlasts the 5 seconds that a busy server may take to check a token. NATS's own default does not.
	loginTimeout = 6 * time.Second
	// pingEvery has a client leave a node that has hung within seconds, and not minutes.
	pingEvery = 5 * time.Second
	// refusedWait keeps a client whose token is revoked from filling the server's log.
	refusedWait = 15 * time.Second
	// A server that is starting refuses logins in the same words as it does a revoked
	// token, so a refusal on reconnecting is believed once it is repeated and has lasted.
	believedRefusals = 3
	refusalGrace     = 2 * time.Second
)

// natsTransport is one token's connection to NATS.
type natsTransport struct {
	conn *nats.Conn
	name string

	mu sync.Mutex
	// link ends when the replies now awaited may never come, so that their requests need not time out.
	link    context.Context
	cutLink context.CancelFunc
	// refusals counts the logins refused in a row, the first at refusedAt.
	refusals  int
	refusedAt time.Time
	refused   bool
}

// Connect logs in over NATS with a token and its name. The server must be there now; from then on
// the client reconnects by itself. For a cluster, url lists its nodes with commas between.
// A tls:// address is verified; add [nats.RootCAs] for a private authority, and [nats.ClientCert] if NATS asks for one.
func Connect(url, name, token string, options ...nats.Option) (*Client, error) {
	token = strings.TrimSpace(token) // as read from a file
	switch {
	case name == "" || strings.ContainsAny(name, ".*> \t\r\n"):
		return nil, fmt.Errorf("%q is not a token's name", name)
	case token == "":
		return nil, fmt.Errorf("the token of %q is empty", name)
	}
	c := &natsTransport{name: name}
	c.link, c.cutLink = context.WithCancel(context.Background())
	all := []nats.Option{nats.Name(name), nats.Timeout(loginTimeout), nats.MaxReconnects(-1), nats.PingInterval(pingEvery), nats.CustomReconnectDelay(c.reconnectDelay)}
	all = append(all, options...)
	all = append(all,
		nats.UserInfo(name, token),
		nats.CustomInboxPrefix(rpc.SubjectInbox.For(name)),
		nats.ReconnectBufSize(-1), // requests are sent again anyway, and a buffer would pile up their copies
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectOnFlusherError(), // each ping would otherwise wait its minute behind a write that is stuck
		c.watchConnection,
	)
	conn, err := nats.Connect(url, all...)
	if err != nil {
		if isAuthError(err) {
			return nil, c.tokenRefused()
		}
		return nil, fmt.Errorf("connect to Readback: %w", err)
	}
	c.conn = conn
	return &Client{transport: c}, nil
}

func (c *natsTransport) close()            { c.conn.Close() }
func (c *natsTransport) maxPayload() int64 { return c.conn.MaxPayload() }

// watchConnection is an option that leaves the caller's own handlers in place.
func (c *natsTransport) watchConnection(o *nats.Options) error {
	disconnected, reconnected, failed := o.DisconnectedErrCB, o.ReconnectedCB, o.AsyncErrorCB
	o.ReconnectedCB = func(conn *nats.Conn) {
		c.mu.Lock()
		c.refusals, c.refused = 0, false
		c.mu.Unlock()
		if reconnected != nil {
			reconnected(conn)
		}
	}
	o.DisconnectedErrCB = func(conn *nats.Conn, err error) {
		c.interrupt()
		if disconnected != nil {
			disconnected(conn, err)
		}
	}
	o.AsyncErrorCB = func(conn *nats.Conn, sub *nats.Subscription, err error) {
		if isAuthError(err) {
			c.noteRefusal()
		}
		if failed != nil {
			failed(conn, sub, err)
		}
	}
	return nil
}

func (c *natsTransport) noteRefusal() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refusals++; c.refusals == 1 {
		c.refusedAt = time.Now()
	}
	c.refused = c.refusals >= believedRefusals && time.Since(c.refusedAt) >= refusalGrace
}

// reconnectDelay has jitter, so that a fleet does not return all at once.
func (c *natsTransport) reconnectDelay(int) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refused {
		return refusedWait
	}
	return reconnectWait + rand.N(reconnectWait)
}

// interrupt makes every waiting request start again.
func (c *natsTransport) interrupt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cutLink()
	c.link, c.cutLink = context.WithCancel(context.Background())
}

func (c *natsTransport) currentLink() (context.Context, error) {
	if c.conn.IsClosed() {
		return nil, ErrClosed
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refused {
		return nil, c.tokenRefused()
	}
	return c.link, nil
}

func isAuthError(err error) bool {
	return errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrAuthRevoked) || errors.Is(err, nats.ErrAuthExpired)
}

func (c *natsTransport) tokenRefused() error {
	return readback.Problemf(http.StatusUnauthorized, "the token of %q was refused: it is wrong, revoked, or belongs to another name", c.name)
}

func (c *natsTransport) attempt(ctx context.Context, m message) ([]byte, error) {
	subject, body := m.subject.For(c.name), m.body
	reply, err := c.conn.RequestWithContext(ctx, subject, body)
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		return nil, backoff.Permanent(readback.Problemf(http.StatusRequestEntityTooLarge,
			"the request has %d bytes, and the server takes %d", len(body), c.conn.MaxPayload()))
	case errors.Is(err, nats.ErrReconnectBufExceeded):
		return nil, nats.ErrConnectionReconnecting
	case err != nil:
		return nil, err
	}
	status, err := strconv.Atoi(reply.Header.Get(rpc.HeaderStatus))
	if err != nil {
		return nil, backoff.Permanent(fmt.Errorf("the reply on %s has no %s header, so it is not from Readback", subject, rpc.HeaderStatus))
	}
	if status < http.StatusBadRequest {
		return reply.Data, nil
	}
	problem := refusal(status, reply.Data, fmt.Sprintf("refused with status %d and no reason", status))
	if problem.Temporary() {
		return nil, problem
	}
	return nil, backoff.Permanent(problem)
}
