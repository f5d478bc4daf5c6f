package bus

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
)

const drainPoll = 5 * time.Millisecond

// Drain has NATS send no more to the subscriptions, and waits until they have handed on all that it had
// sent and idle is true, or ctx ends. Unsubscribing would drop those messages, and their senders would wait in vain.
func Drain(ctx context.Context, subs []*nats.Subscription, idle func() bool) {
	for _, sub := range subs {
		_ = sub.Drain() // fails only if it is closed already
	}
	tick := time.NewTicker(drainPoll)
	defer tick.Stop()
	for slices.ContainsFunc(subs, (*nats.Subscription).IsValid) || !idle() {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
	}
}

// Drain takes no more calls, and waits for those in progress until ctx ends.
func (s *Server) Drain(ctx context.Context) {
	Drain(ctx, s.subs, func() bool { return s.unanswered.Load() == 0 })
}
