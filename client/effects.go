package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/present/say"
)

// reportTimeout is how long an outcome is sent again, even after the caller's context has ended.
const reportTimeout = 10 * time.Second

var (
	// ErrDenied is the error of [Run.Act] for an effect that has no grant.
	ErrDenied = errors.New("the effect is denied")
	// ErrRepeat is the error of [Run.Act] for a key that had its grant before, and is not known to be done.
	ErrRepeat = errors.New("the effect was granted before")
	// ErrNoEffect is for an action to wrap when it is sure that nothing changed.
	ErrNoEffect = errors.New("the action had no effect")
)

// ConnectCapability logs in with nothing but a run's capability. Pass the id to [Client.Resume].
func ConnectCapability(url, capability string, options ...nats.Option) (*Client, readback.RunID, error) {
	parts := strings.Split(strings.TrimSpace(capability), "_")
	if len(parts) == 3 {
		if id, ok := readback.CapabilityRun(parts[1]); ok {
			c, err := Connect(url, parts[1], capability, options...)
			return c, id, err
		}
	}
	return nil, "", errors.New("that is not a run's capability, which looks like rb_run~ID_…")
}

// Capability gives the token to hand to whoever does the work. It is empty unless the handle is from [Client.Open].
func (r *Run) Capability() string { return r.seen.Capability }

// Allow lists what the run may do.
func (r *Run) Allow() []readback.Allowance { return r.seen.Allow }

// Act asks permission for an effect, calls act if it is granted, and reports how that ended. For one key,
// act is called at most once among all processes. The error is nil only if the effect is recorded as done.
//
// An error from act, such as a time-out, leaves the outcome unknown, unless it wraps [ErrNoEffect].
// After an unknown outcome, read the state back; do not try again under a new key.
func (r *Run) Act(ctx context.Context, key string, action readback.Action, act func(context.Context) error) (readback.EffectAnswer, error) {
	// The attempt lives only in this call, so it can recover a lost reply but never a grant that was acted on.
	request := readback.EffectRequest{Run: r.ID(), Key: key, Action: action, Attempt: rand.Text()}
	answer, err := r.client.effect(ctx, request)
	switch {
	case err != nil:
		return answer, fmt.Errorf("ask for the effect %q: %w", key, err)
	case answer.Decision == readback.PermissionRepeat && answer.Outcome == readback.StatusDone:
		return answer, nil
	case answer.Decision == readback.PermissionRepeat:
		return answer, fmt.Errorf("%w, and its outcome is %s", ErrRepeat, answer.Outcome)
	case answer.Decision != readback.PermissionAllow:
		return answer, fmt.Errorf("%w: %s", ErrDenied, say.Meaning(answer.Reason))
	}
	answer.Outcome = readback.StatusUnknown
	if err = act(ctx); err == nil {
		answer.Outcome = readback.StatusDone
	} else if errors.Is(err, ErrNoEffect) {
		answer.Outcome = readback.StatusFailed
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportTimeout)
	defer cancel()
	return answer, errors.Join(err, r.Report(ctx, key, action, answer.Outcome))
}

// Report records an effect's outcome, as when reading back has settled an unknown one.
// Reporting an effect that had no grant refutes the run.
func (r *Run) Report(ctx context.Context, key string, action readback.Action, outcome readback.Status) error {
	if outcome == "" { // the request would be an ask
		return errors.New("an outcome must be done, failed or unknown")
	}
	if _, err := r.client.effect(ctx, readback.EffectRequest{Run: r.ID(), Key: key, Action: action, Outcome: outcome}); err != nil {
		return fmt.Errorf("report the effect %q as %s: %w", key, outcome, err)
	}
	return nil
}

func (c *Client) effect(ctx context.Context, request readback.EffectRequest) (answer readback.EffectAnswer, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return answer, err
	}
	if body, err = c.request(ctx, message{subject: rpc.SubjectEffects, run: request.Run, body: body}); err == nil {
		err = json.Unmarshal(body, &answer)
	}
	return answer, err
}
