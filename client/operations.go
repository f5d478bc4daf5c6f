package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
)

// Apply adds or changes a contract.
func (a API) Apply(ctx context.Context, text []byte) (readback.Contract, error) {
	return Post[readback.Contract](ctx, a, "/v1/contracts", text)
}

// CreateToken makes a token.
func (a API) CreateToken(ctx context.Context, name string, role readback.Role) (rpc.NewToken, error) {
	return Post[rpc.NewToken](ctx, a, "/v1/tokens", rpc.TokenRequest{Name: name, Role: role})
}

// Open opens a run.
func (a API) Open(ctx context.Context, opening readback.Opening) (readback.Run, error) {
	return Post[readback.Run](ctx, a, "/v1/runs", opening)
}

// Claim sends a claim, and waits up to wait for its verdict.
func (a API) Claim(ctx context.Context, claim readback.ClaimRequest, wait time.Duration) (readback.Run, error) {
	end := time.Now().Add(wait)
	run, err := Post[readback.Run](ctx, a, "/v1/claims"+waitQuery(wait), claim)
	if err != nil {
		return run, err
	}
	return a.await(ctx, run, end)
}

// Run reads a run, and waits up to wait for its verdict.
func (a API) Run(ctx context.Context, id readback.RunID, wait time.Duration) (readback.Run, error) {
	end := time.Now().Add(wait)
	run, err := Get[readback.Run](ctx, a, RunPath(id, waitQuery(wait)))
	if err != nil {
		return run, err
	}
	return a.await(ctx, run, end)
}

// await outlasts a server's restart. The run is kept, so a server that is away only means no verdict yet.
func (a API) await(ctx context.Context, run readback.Run, end time.Time) (readback.Run, error) {
	for run.Verdict == nil && time.Now().Before(end) {
		newer, err := Get[readback.Run](ctx, a, RunPath(run.ID, waitQuery(time.Until(end))))
		if err == nil {
			run = newer
			continue
		}
		if problem, ok := errors.AsType[*readback.Problem](err); ok && problem.Final() {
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

// SendSpans sends an OTLP export request in protobuf, again while the server is busy, and gives the response.
func (a API) SendSpans(ctx context.Context, batch []byte) ([]byte, error) {
	return a.sendWhile(ctx, (*readback.Problem).Temporary, http.MethodPost, "/v1/traces", protobuf, batch)
}

// RereadAll has every run that rests on something read again, a batch at a time, and adds up what came of it.
func (a API) RereadAll(ctx context.Context, request rpc.RereadRequest) (rpc.Rereads, error) {
	total := rpc.Rereads{Skipped: map[string]int{}}
	for {
		some, err := Post[rpc.Rereads](ctx, a, "/v1/lineage/rereads", request)
		if err != nil {
			return total, err
		}
		total.Asked, total.Since, total.Complete = total.Asked+some.Asked, some.Since, some.Complete
		for cause, n := range some.Skipped {
			total.Skipped[cause] += n
		}
		if request.Since, request.Before = some.Since, some.Next; some.Left == 0 {
			return total, nil
		}
	}
}
