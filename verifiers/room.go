package verifiers

import (
	"context"
	"errors"
	"sync"

	"github.com/readback/readback/contract"
)

// A reading is large once one of its sources is past reading.SmallBytes. These bound the memory of evidence.
const (
	// largeReadings is how many a process has at once.
	largeReadings = 8
	// largeReadingsOfContract leaves room for the others when one contract's sources are slow.
	largeReadingsOfContract = 4
)

var errNoRoom = errors.New("there is no room for another large reading")

type roomKey struct{}

// A room is one reading's right to be large.
type room struct {
	verifier *Verifier
	key      laneKey
	giveUp   context.CancelCauseFunc

	mu            sync.Mutex
	lane          *lane // the contract's, once room was asked for
	held, refused bool
}

// WithRoom runs work, which reads a contract's sources and uses what it read. If that turns out to be large
// while there is no room, work is stopped, and run again from the start when there is. A reading that waits
// thus holds no bytes, slots or connections, and none of its time-outs run.
//
// Large readings keep the processors busy too. While other contracts are being read, a contract's are held to a pace.
func (v *Verifier) WithRoom(ctx context.Context, c *contract.Contract, work func(context.Context) error) error {
	if ctx.Value(roomKey{}) != nil {
		return work(ctx)
	}
	r := &room{verifier: v, key: laneKey{contractDigest: c.Digest}}
	defer r.leave()
	v.pace.Note(c.Digest)
	ctx = context.WithValue(ctx, roomKey{}, r)
	first, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	r.giveUp = giveUp
	if err := work(first); !errors.Is(context.Cause(first), errNoRoom) {
		return err
	}
	if err := r.await(ctx); err != nil {
		return err
	}
	return work(ctx)
}

// NeedRoom is for work under [Verifier.WithRoom] that is about to hold much. After an error it must stop.
func NeedRoom(ctx context.Context) error {
	r, bounded := ctx.Value(roomKey{}).(*room)
	if !bounded {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lane == nil && !r.refused {
		r.lane = r.verifier.lanes.join(r.key)
		if r.verifier.pace.Delay(r.key.contractDigest) == 0 && r.lane.large.TryAcquire(1) {
			if r.held = r.verifier.large.TryAcquire(1); !r.held {
				r.lane.large.Release(1)
			}
		}
	}
	if !r.held {
		r.refused = true
		r.giveUp(errNoRoom)
		return errNoRoom
	}
	return nil
}

func (r *room) await(ctx context.Context) error {
	if err := r.lane.large.Acquire(ctx, 1); err != nil {
		return err
	}
	err := r.verifier.pace.Await(ctx, r.key.contractDigest)
	if err == nil {
		err = r.verifier.large.Acquire(ctx, 1)
	}
	if err != nil {
		r.lane.large.Release(1)
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.held = true
	return nil
}

// leave also refuses a read that is still winding down, which would otherwise take room for good.
func (r *room) leave() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held {
		r.verifier.large.Release(1)
		r.lane.large.Release(1)
	}
	if r.lane != nil {
		r.verifier.lanes.part(r.key, r.lane)
	}
	r.held, r.refused = false, true
}
