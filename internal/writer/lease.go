package writer

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback/internal/bus"
)

const (
	leaseBucket = "readback"
	leaseKey    = "writer"
	leaseTerm   = 3 * time.Second
	leaseRenew  = leaseTerm / 4
	leasePoll   = 200 * time.Millisecond
)

// A lease elects the writer. It lapses when a rival has watched its revision
// stand still for leaseTerm, so no two machines' clocks are ever compared. It
// only keeps writers from getting in each other's way; the journal's fence is
// what keeps the record right.
type lease struct {
	kv       jetstream.KeyValue
	holder   string
	revision uint64
	renewed  atomic.Pointer[time.Time]
}

func acquireLease(ctx context.Context, js jetstream.JetStream, holder string, replicas int) (*lease, error) {
	kv, err := bus.OpenBucket(ctx, js, jetstream.KeyValueConfig{Bucket: leaseBucket, Replicas: replicas})
	if err != nil {
		return nil, err
	}
	l := &lease{kv: kv, holder: holder}
	var since time.Time
	for {
		entry, err := bus.Briskly(ctx, func(ctx context.Context) (jetstream.KeyValueEntry, error) { return kv.Get(ctx, leaseKey) })
		free := errors.Is(err, jetstream.ErrKeyNotFound)
		if !free {
			if err != nil {
				return nil, err
			}
			if entry.Revision() != l.revision {
				l.revision, since = entry.Revision(), time.Now()
			}
			current := string(entry.Value())
			free = current == "" || current == holder || time.Since(since) > leaseTerm
		}
		if free {
			if err := l.write(ctx, holder); !errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
				return l, err
			}
		}
		if !Pause(ctx, leasePoll) {
			return nil, ctx.Err()
		}
	}
}

func (l *lease) write(ctx context.Context, holder string) error {
	ctx, cancel := context.WithTimeout(ctx, leaseTerm)
	defer cancel()
	began := time.Now()
	revision, err := l.kv.Update(ctx, leaseKey, []byte(holder), l.revision)
	if err == nil {
		l.revision = revision
		l.renewed.Store(&began)
	}
	return err
}

// keep renews the lease until ctx ends or a renewal fails.
func (l *lease) keep(ctx context.Context) error {
	for Pause(ctx, leaseRenew) {
		// A renewal that was cut short would leave release with a stale revision.
		if err := l.write(context.WithoutCancel(ctx), l.holder); err != nil {
			return fmt.Errorf("renewing the lease: %w", err)
		}
	}
	return nil
}

// held reports whether no rival can have taken over yet. A process that was
// paused must not answer reads from its old memory.
func (l *lease) held() bool { return time.Since(*l.renewed.Load()) < leaseTerm }

// release spares the next writer the wait. If it fails, the lease lapses.
func (l *lease) release(ctx context.Context) { _ = l.write(ctx, "") }
