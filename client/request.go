package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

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

// A message is one request, in a form that either transport can send.
type message struct {
	subject rpc.Subject
	body    []byte
	// run is set where HTTP has it in the path.
	run readback.RunID
	// hold is how long the server may hold the reply back.
	hold time.Duration
}

// requestRun sends request as the body of a message whose reply is a run.
func (c *Client) requestRun(ctx context.Context, m message, request any) (_ *readback.Run, err error) {
	if m.body, err = json.Marshal(request); err != nil {
		return nil, fmt.Errorf("encode the request: %w", err)
	}
	reply, err := c.request(ctx, m)
	if err != nil {
		return nil, err
	}
	var run readback.Run
	if err := json.Unmarshal(reply, &run); err != nil {
		return nil, fmt.Errorf("the reply is not a run: %w", err)
	}
	return &run, nil
}

// request sends a message until the server accepts or refuses it, or ctx ends.
func (c *Client) request(ctx context.Context, m message) ([]byte, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = firstPause, longestPause
	timeout := replyTimeout
	var setback error
	reply, err := backoff.Retry(ctx, func() ([]byte, error) {
		link, err := c.transport.currentLink()
		if err != nil {
			return nil, backoff.Permanent(err)
		}
		attempt, cancel := context.WithTimeout(ctx, m.hold+timeout)
		defer cancel()
		defer context.AfterFunc(link, cancel)()
		reply, err := c.transport.attempt(attempt, m)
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

// refusal reads a refusal's body, and says otherwise if that gives no reason.
func refusal(status int, body []byte, otherwise string) *readback.Problem {
	problem := &readback.Problem{}
	if json.Unmarshal(body, problem) != nil || problem.Detail == "" {
		return readback.Problemf(status, "%s", otherwise)
	}
	problem.Status = status
	return problem
}
