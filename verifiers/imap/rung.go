// Package imap is the imap rung: it searches one folder of a mailbox, and gives every message that matches or none. It changes no flag.
package imap

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/emersion/go-imap/v2"
	"golang.org/x/sync/semaphore"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
)

// maxSessions is how many connections one account gets at once. Servers allow about ten, and its owner needs some.
const maxSessions = 4

// Rung declares the rung.
var Rung = reading.Rung{
	Rung: contract.Rung{Name: "imap", About: "Search a folder of a mailbox.", Keys: (*imapSpec)(nil), AllOrNothing: true, Recognised: true},
	Open: func(env *reading.Env) reading.Reader { return &reader{env: env} },
}

type reader struct {
	env *reading.Env
	// sessions has a *semaphore.Weighted for each host and user.
	sessions sync.Map
}

// Close does nothing: each read has a connection of its own.
func (*reader) Close() {}

// Read gives the messages, in the order in which the folder got them.
func (r *reader) Read(ctx context.Context, job reading.Job) (expr.Value, error) {
	q, err := job.Source.Compiled.(*source).queryFor(job.Read, job.Secrets)
	if err != nil {
		return expr.Value{}, err
	}
	job.Meter.Visit(q.server.String() + "/" + q.folder)
	account, _ := r.sessions.LoadOrStore([2]string{q.server.Host, q.user}, semaphore.NewWeighted(maxSessions))
	if err := account.(*semaphore.Weighted).Acquire(ctx, 1); err != nil {
		return expr.Value{}, err
	}
	defer account.(*semaphore.Weighted).Release(1)
	done, err := job.Network.Enter(ctx, q.server)
	if err != nil {
		return expr.Value{}, err
	}
	defer done()
	ctx, cancel := context.WithTimeoutCause(ctx, r.env.Timeout, fmt.Errorf("it took more than %s; check the url, or narrow the search", r.env.Timeout))
	defer cancel()
	messages, err := q.run(ctx, job.Meter)
	if err != nil && ctx.Err() != nil {
		return expr.Value{}, reading.Unresolvedf(readback.ReasonUnreachable, "the search was stopped: %v", context.Cause(ctx))
	} else if err != nil {
		return expr.Value{}, explain(err, readback.ReasonBadStatus, "check the folder and the search")
	}
	return job.Whole(messages, "messages", r.env.Clock.Now())
}

// explain gives a refusal the reason and the advice, unless its code says more.
func explain(err error, reason readback.Reason, advice string) error {
	if _, ours := errors.AsType[*contract.Unresolved](err); ours {
		return err
	}
	refusal, ok := errors.AsType[*imap.Error](err)
	switch {
	case !ok:
		return reading.Unresolvedf(readback.ReasonUnreachable, "the mail server could not be read; check the url and the network: %v", err)
	case refusal.Code == imap.ResponseCodeUnavailable || refusal.Code == imap.ResponseCodeLimit || refusal.Code == imap.ResponseCodeInUse:
		reason, advice = readback.ReasonThrottled, "it is busy"
	}
	return reading.Unresolvedf(reason, "the mail server refused; %s. It said: %s", advice, refusal.Text)
}
