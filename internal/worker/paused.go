package worker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/worker/reading"
)

// A process can stand still and come back: it is stopped, swapped out, or its machine is moved.
// Nothing that follows from that may be held against a source or a run.

const (
	pulseEvery = 500 * time.Millisecond
	// standstill is a gap between beats that no mere load explains.
	standstill = 3 * time.Second
)

var errStoodStill = errors.New("the verifier stood still during the reading")

// A pulse finds out when this process did not run.
type pulse struct {
	clock clockwork.Clock
	stop  func()

	mu            sync.Mutex
	last, resumed time.Time
}

func startPulse(ctx context.Context, clock clockwork.Clock) *pulse {
	ctx, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	p := &pulse{clock: clock, last: clock.Now(), stop: func() { cancel(); beating.Wait() }}
	tick := clock.NewTicker(pulseEvery)
	beating.Go(func() {
		defer tick.Stop()
		for {
			select {
			case <-tick.Chan():
				p.beat()
			case <-ctx.Done():
				return
			}
		}
	})
	return p
}

// beat gives the end of the newest standstill.
func (p *pulse) beat() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.clock.Now()
	if now.Sub(p.last) > standstill {
		p.resumed = now
	}
	p.last = now
	return p.resumed
}

// excuse fails a reading whose time-outs may have run while the process did not, so that it is made again.
func (p *pulse) excuse(reading readback.Judgement, began time.Time) error {
	if slices.ContainsFunc(reading.Sources, unresolved) && p.beat().After(began) {
		return errStoodStill
	}
	return nil
}

// blame tells a verifier that was lost with a task from one that is paused, and swallows every task unread.
func blame(task reading.Task, err error) error {
	if errors.Is(err, bus.ErrSilent) && (!task.Suspect || !errors.Is(err, bus.ErrUnheard)) {
		return reading.ErrVerifierLost
	}
	return err
}

// waitUntilHeard lets the ledger learn that a suspect task was taken, before it can take this process down.
func waitUntilHeard(ctx context.Context, task reading.Task) error {
	if !task.Suspect {
		return nil
	}
	select {
	case <-time.After(bus.UntilHeard):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
