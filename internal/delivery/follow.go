// Package delivery carries leaves of the log to destinations outside: in order, and at least once.
//
// A [Destination] says which leaves it wants and how one is sent. A [Follower] keeps
// its cursor in the ledger and reads from the store, so a backlog costs no memory,
// and the next writer goes on where this one stopped. See notification.go for a destination.
package delivery

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/lineage/store"
)

const (
	// pollEvery is also how often the store gets new leaves.
	pollEvery = 500 * time.Millisecond
	// A cursor is saved after each page, or sooner if the destination is slow, which bounds what a crash repeats.
	pageSize    = 256
	saveEvery   = time.Second
	saveTimeout = 2 * time.Second
	readTimeout = 30 * time.Second

	maxBackoff = time.Minute
)

// errNothingToSend, from Deliver, passes a leaf over and keeps the state that came with it.
var errNothingToSend = errors.New("nothing to send")

// Destination is somewhere that leaves are sent.
type Destination struct {
	// Name keys the cursor. It is stored, logged and shown; see [Name].
	Name  string
	Kinds []record.LeafKind
	// FromStart has a new destination begin at the log's first leaf, and not at its end.
	FromStart bool
	// After names an earlier destination. This one gets a leaf only once that one's saved cursor is past it.
	After string
	// GivesUp has a leaf that the receiver keeps rejecting recorded and passed over, with the state that came with the error.
	GivesUp bool
	// Deliver sends one leaf. It gets the state that it returned for the leaf before, nil at
	// first, and must not change those bytes. After an error it gets the same leaf and state again.
	// The error is stored and shown, so it must hold no address or secret; those of [Endpoint.Post] do not.
	Deliver func(ctx context.Context, leaf record.Leaf, state []byte) ([]byte, error)
}

// Name names a destination by its kind and address, without giving the address away.
func Name(kind, address string) string {
	sum := sha256.Sum256([]byte(address))
	return fmt.Sprintf("%s-%x", kind, sum[:6])
}

// MessageID is the same on every try and every server, and differs between leaves and between installations.
func MessageID(leaf record.Leaf) string {
	sum := sha256.Sum256(leaf.Bundle)
	return fmt.Sprintf("msg_%d_%x", leaf.Index, sum[:12])
}

// Cursors keeps each follower's place in the log. The ledger does.
type Cursors interface {
	// Writing reports whether this server is the writer.
	Writing() bool
	Cursor(ctx context.Context, name string) (record.Cursor, error)
	Advance(ctx context.Context, p record.Progress) error
}

// Follower serves one destination, and shares nothing with other followers that it could hold up.
type Follower struct {
	Destination
	Ledger Cursors
	Store  *store.Store
	Log    *slog.Logger

	strikes *strikes
}

// Run delivers whenever this server is the writer, until ctx ends. The cursor must exist already.
func (f Follower) Run(ctx context.Context) error {
	retry := backoff.NewExponentialBackOff()
	retry.MaxInterval = maxBackoff
	failing := false
	f.strikes = new(strikes)
	for {
		delivered, err := f.step(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil && !failing {
			f.Log.Warn("delivery is failing; it will be tried until it succeeds", "destination", f.Name, "cause", err)
		}
		if failing = err != nil; delivered || !failing {
			retry.Reset()
		}
		wait := pollEvery
		if failing {
			wait = max(retry.NextBackOff(), retryAfter(err))
		} else if delivered {
			continue
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil
		}
	}
}

// step delivers up to a page and saves the cursor. It reports whether it got anywhere.
func (f Follower) step(ctx context.Context) (delivered bool, err error) {
	if !f.Ledger.Writing() {
		return false, nil
	}
	cursor, err := f.Ledger.Cursor(ctx, f.Name)
	if err != nil || cursor.Lag == 0 {
		return false, err
	}
	end := uint64(math.MaxUint64)
	if f.After != "" {
		ahead, err := f.Ledger.Cursor(ctx, f.After)
		if err != nil || ahead.Next <= cursor.Next {
			return false, err
		}
		end = ahead.Next
	}
	progress := record.Progress{Name: f.Name, From: cursor.Next, To: cursor.Next, State: cursor.State}
	if err = f.deliverPage(ctx, &progress, end); err != nil {
		progress.Failure = err.Error()
	}
	if ctx.Err() != nil {
		progress.Failure = cursor.LastError // stopping is no fault of the destination's
	}
	// Saved even while stopping, so that a clean restart repeats only the message in flight.
	saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	if saveErr := f.Ledger.Advance(saving, progress); saveErr != nil {
		return false, fmt.Errorf("saving the cursor: %w", saveErr)
	}
	// After a whole page that was passed over, more is likely to be waiting.
	return progress.Delivered || progress.Rejection != "" || progress.To-progress.From >= pageSize, err
}

func (f Follower) deliverPage(ctx context.Context, progress *record.Progress, end uint64) error {
	reading, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	leaves, next, err := f.Store.LeavesFrom(reading, progress.From, f.Kinds, pageSize)
	if err != nil {
		return fmt.Errorf("reading the log: %w", err)
	}
	began := time.Now()
	for _, leaf := range leaves {
		progress.To = leaf.Index
		if leaf.Index >= end || time.Since(began) > saveEvery || !f.Ledger.Writing() {
			return nil
		}
		state, err := f.Deliver(ctx, leaf, progress.State)
		if errors.Is(err, errNothingToSend) {
			progress.State = state
			continue
		}
		if err != nil && f.GivesUp && f.strikes.out(leaf.Index, err, time.Now()) {
			f.Log.Error("a message was rejected and is given up", "destination", f.Name, "leaf", leaf.Index, "cause", err)
			progress.To, progress.State, progress.Rejection = leaf.Index+1, state, err.Error()
			return nil
		}
		if err != nil {
			return err
		}
		progress.State, progress.Delivered = state, true
	}
	progress.To = next
	return nil
}
