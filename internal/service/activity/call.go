package activity

import (
	"context"
	"sync"

	"github.com/readback/readback"
)

// A Call collects who made a request and why it was refused, from wherever that is found out.
// Its methods do nothing on nil.
type Call struct {
	mu      sync.Mutex
	token   string
	problem *readback.Problem
	listed  bool
}

type callKey struct{}

// Begin gives a context that carries a new call.
func Begin(ctx context.Context) (context.Context, *Call) {
	call := new(Call)
	return context.WithValue(ctx, callKey{}, call), call
}

// CallOf gives the context's call, or nil.
func CallOf(ctx context.Context) *Call {
	call, _ := ctx.Value(callKey{}).(*Call)
	return call
}

// From names the token whose secret the sender had.
func (c *Call) From(token string) {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.token = token
	}
}

// Refuse notes the answer that the sender gets.
func (c *Call) Refuse(problem *readback.Problem) {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.problem = problem
	}
}

// List notes that the call's refusal has been recorded, by what knew more of it than the transport does.
func (c *Call) List() {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.listed = true
	}
}

// Listed reports whether List was called.
func (c *Call) Listed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.listed
}

// Outcome gives what was noted.
func (c *Call) Outcome() (token string, problem *readback.Problem) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.token, c.problem
}
