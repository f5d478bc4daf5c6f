package client

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
)

// verdictHold is how long the server may hold one request for a verdict.
const verdictHold = time.Minute

// Opening asks for a run. Its fields are those of [readback.Opening].
type Opening struct {
	Contract string
	// Key names one logical run of the contract. Opening it again gives the same run.
	Key string
	// Params is any value that encoding/json writes as an object.
	Params   any
	Versions readback.Versions
	TraceID  string
	Parent   readback.RunID
	Agent    string
	Negative bool
}

func (o Opening) encode() (readback.Opening, error) {
	params, err := encodeObject("params", o.Params)
	return readback.Opening{
		Contract: o.Contract, Key: o.Key, Params: params, Versions: o.Versions,
		TraceID: o.TraceID, Parent: o.Parent, Agent: o.Agent, Negative: o.Negative,
	}, err
}

func encodeObject(what string, value any) (json.RawMessage, error) {
	raw, err := json.Marshal(value)
	switch {
	case err != nil:
		return nil, fmt.Errorf("encode %s: %w", what, err)
	case string(raw) == "null":
		return nil, nil
	case raw[0] != '{':
		return nil, fmt.Errorf("%s must be a struct, a map or a json.RawMessage that holds an object, not a %T", what, value)
	}
	return raw, nil
}

// Run is a handle on one run. It is safe for concurrent use.
type Run struct {
	client *Client
	// seen is the run as the server gave it when the handle was made.
	seen *readback.Run
	// attempt numbers the handle's claims. It moves on only when Wait gives a verdict, so a claim can be sent again.
	attempt atomic.Int64
}

func (c *Client) handle(run *readback.Run, attempt int) *Run {
	r := &Run{client: c, seen: run}
	r.attempt.Store(int64(attempt))
	return r
}

// Open opens a run. Spans that start under the returned context belong to it.
// On an error, the context is ctx itself.
func (c *Client) Open(ctx context.Context, opening Opening) (context.Context, *Run, error) {
	request, err := opening.encode()
	if err != nil {
		return ctx, nil, err
	}
	return c.enter(ctx, message{subject: rpc.SubjectOpen}, request)
}

// Resume is like [Client.Open], for a run that is open already, such as one that a scheduler opened for this agent.
func (c *Client) Resume(ctx context.Context, id readback.RunID) (context.Context, *Run, error) {
	return c.enter(ctx, message{subject: rpc.SubjectRuns, run: id}, rpc.RunRequest{Run: id})
}

type runKey struct{}

func (c *Client) enter(ctx context.Context, m message, request any) (context.Context, *Run, error) {
	run, err := c.requestRun(ctx, m, request)
	if err != nil {
		return ctx, nil, fmt.Errorf("open the run: %w", err)
	}
	carrier := propagation.MapCarrier{"traceparent": run.Traceparent}
	parent := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
	if !parent.IsValid() {
		return ctx, nil, fmt.Errorf("run %s came with the traceparent %q, under which no span can start", run.ID, run.Traceparent)
	}
	// A span that is sampled out could be the one with a forbidden effect.
	parent = parent.WithTraceFlags(parent.TraceFlags().WithSampled(true))
	ctx = context.WithValue(ctx, runKey{}, runTrace{run.ID, parent.TraceID()})
	return trace.ContextWithRemoteSpanContext(ctx, parent), c.handle(run, run.NextAttempt()), nil
}

// Claim opens a run and claims it in one request, for work that is over already.
// The receipt then says that the objective was chosen afterwards.
// Set the opening's TraceID to join the work's spans.
func (c *Client) Claim(ctx context.Context, opening Opening, status readback.Status, output any) (*Run, error) {
	fields, err := opening.encode()
	if err != nil {
		return nil, err
	}
	run, err := c.claim(ctx, readback.ClaimRequest{Opening: fields, Status: status}, output)
	if err != nil {
		return nil, err
	}
	return c.handle(run, 0), nil
}

func (c *Client) claim(ctx context.Context, request readback.ClaimRequest, output any) (run *readback.Run, err error) {
	if request.Output, err = encodeObject("output", output); err != nil {
		return nil, err
	}
	if err := c.flushSpans(ctx); err != nil {
		return nil, fmt.Errorf("the claim was not sent: %w", err)
	}
	if run, err = c.requestRun(ctx, message{subject: rpc.SubjectClaims}, request); err != nil {
		return nil, fmt.Errorf("claim: %w", err)
	}
	return run, nil
}

// ID gives the run's id.
func (r *Run) ID() readback.RunID { return r.seen.ID }

// Traceparent gives the W3C context under which another process can add spans to the run.
func (r *Run) Traceparent() string { return r.seen.Traceparent }

// Done claims that the work is done. Output is nil, or any value that encoding/json writes as an object.
// The spans that have ended are delivered first. It returns once the claim is kept.
func (r *Run) Done(ctx context.Context, output any) error {
	return r.Claim(ctx, readback.StatusDone, output)
}

// Failed is like [Run.Done], and claims that the work failed.
func (r *Run) Failed(ctx context.Context, output any) error {
	return r.Claim(ctx, readback.StatusFailed, output)
}

// Unknown is like [Run.Done], and claims that the agent cannot tell how the work ended.
func (r *Run) Unknown(ctx context.Context, output any) error {
	return r.Claim(ctx, readback.StatusUnknown, output)
}

// Claim is like [Run.Done], with any status.
func (r *Run) Claim(ctx context.Context, status readback.Status, output any) error {
	_, err := r.client.claim(ctx, readback.ClaimRequest{Run: r.ID(), Status: status, Attempt: int(r.attempt.Load())}, output)
	return err
}

// Wait gives the run once it has a verdict, so its Verdict is never nil.
// If [readback.Run.MayRetry] holds of it, the handle's next claim is a new attempt.
func (r *Run) Wait(ctx context.Context) (*readback.Run, error) {
	request := rpc.RunRequest{Run: r.ID(), Wait: verdictHold.String()}
	for {
		run, err := r.client.requestRun(ctx, message{subject: rpc.SubjectRuns, run: r.ID(), hold: verdictHold}, request)
		if err != nil {
			return nil, fmt.Errorf("wait for the verdict of run %s: %w", r.ID(), err)
		}
		if run.Verdict != nil {
			r.attempt.Store(int64(run.NextAttempt()))
			return run, nil
		}
		// A server that is stopping answers at once.
		select {
		case <-time.After(firstPause):
		case <-ctx.Done():
		}
	}
}
