package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
)

const (
	// replyTimeout is how long a reply may take before its request is sent again. By then a dead writer has a successor.
	// It doubles each time, since an opening may have slow sources to read.
	replyTimeout    = 4 * time.Second
	maxReplyTimeout = 5 * time.Minute
	firstPause      = 25 * time.Millisecond
	longestPause    = time.Second
)

// requestRun sends a request whose reply is a run. The server may hold the reply back for hold.
func (c *Client) requestRun(ctx context.Context, subject rpc.Subject, request any, hold time.Duration) (*readback.Run, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, fmt.Errorf("encode the request: %w", err)
	}
	reply, err := c.request(ctx, subject, body, hold)
	if err != nil {
		return nil, err
	}
	var run readback.Run
	if err := json.Unmarshal(reply, &run); err != nil {
		return nil, fmt.Errorf("the reply is not a run: %w", err)
	}
	return &run, nil
}

// request sends body until the server accepts or refuses it, or ctx ends.
func (c *Client) request(ctx context.Context, kind rpc.Subject, body []byte, hold time.Duration) ([]byte, error) {
	subject := kind.For(c.name)
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = firstPause, longestPause
	timeout := replyTimeout
	var setback error
	reply, err := backoff.Retry(ctx, func() ([]byte, error) {
		link, err := c.currentLink()
		if err != nil {
			return nil, backoff.Permanent(err)
		}
		attempt, cancel := context.WithTimeout(ctx, hold+timeout)
		defer cancel()
		defer context.AfterFunc(link, cancel)()
		reply, err := c.attempt(attempt, subject, body)
		if errors.Is(err, context.DeadlineExceeded) {
			timeout = min(2*timeout, maxReplyTimeout)
		}
		if ctx.Err() == nil {
			setback = err
		}
		return reply, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	if err != nil && ctx.Err() != nil && setback != nil {
		return nil, fmt.Errorf("%w; the last try met: %w", ctx.Err(), setback)
	}
	return reply, err
}

func (c *Client) attempt(ctx context.Context, subject string, body []byte) ([]byte, error) {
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

// refusal reads a refusal's body, and says otherwise if that gives no reason.
func refusal(status int, body []byte, otherwise string) *readback.Problem {
	problem := &readback.Problem{}
	if json.Unmarshal(body, problem) != nil || problem.Detail == "" {
		return readback.Problemf(status, "%s", otherwise)
	}
	problem.Status = status
	return problem
}
