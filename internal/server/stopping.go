package server

import (
	"cmp"
	"context"
	"sync"
	"time"
)

const (
	// DefaultShutdownGrace leaves time for the rest of the stop within the ten seconds that Docker allows.
	DefaultShutdownGrace = 5 * time.Second
	// lastReplies is how long the requests that outlast the grace get to say so.
	lastReplies = time.Second
	// lastProjection bounds the wait for a store that is away. What it misses stays in the journal.
	lastProjection = 2 * time.Second
)

// drainOnClose is the start's last step, so it is the stop's first: every part is still there for the work in hand.
func (s *Server) drainOnClose() error {
	s.onClose(func() {
		ctx, cancel := context.WithTimeout(s.ctx, cmp.Or(s.config.ShutdownGrace, DefaultShutdownGrace))
		defer cancel()
		var parts sync.WaitGroup
		parts.Go(func() { s.API.Drain(ctx) })
		if own := s.queue.Own; own != nil {
			parts.Go(func() { own.Drain(ctx) })
		}
		s.Service.Ledger.WindDown(ctx)
		parts.Wait()
		// Waits may have been ended only just now.
		ctx, cancel = context.WithTimeout(s.ctx, lastReplies)
		defer cancel()
		s.API.Drain(ctx)
	})
	return nil
}

// projectAll spares the next writer a replay, and leaves a stopped server's store whole.
func (s *Server) projectAll() {
	if !s.Service.Ledger.Writing() {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, lastProjection)
	defer cancel()
	if err := s.Service.Ledger.Sync(ctx); err != nil && s.ctx.Err() == nil {
		s.config.Log.Warn("the journal's end is left for the next writer to project", "cause", err)
	}
}
