package secrets

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"

	"github.com/readback/readback/internal/bus"
)

const (
	subjectGet = bus.SubjectVault + "get"
	subjectPut = bus.SubjectVault + "put"
	queue      = "readback"

	// remotePatience outlasts a reconnection or a server's restart, as a rotated token has no other copy.
	remotePatience = 30 * time.Second
)

// Serve lets workers use the vault. In its replies, revision 0 stands for a missing secret or a conflict.
func Serve(server *bus.Server, v Vault) error {
	return errors.Join(
		server.Serve(subjectGet, queue, bus.Handle(func(ctx context.Context, e entry) (_ entry, err error) {
			if e.Data, e.Revision, err = v.Get(ctx, e.Name); errors.Is(err, ErrNotFound) {
				return entry{}, nil
			}
			return e, err
		})),
		server.Serve(subjectPut, queue, bus.Handle(func(ctx context.Context, e entry) (entry, error) {
			revision, err := v.Put(ctx, e.Name, e.Data, e.Revision)
			if errors.Is(err, ErrConflict) {
				return entry{}, nil
			}
			return entry{Revision: revision}, err
		})))
}

// Remote is the vault that some server serves.
type Remote struct{ NATS *nats.Conn }

// Get implements [Vault].
func (r Remote) Get(ctx context.Context, name string) ([]byte, uint64, error) {
	e, _, err := r.call(ctx, subjectGet, entry{Name: name})
	if err == nil && e.Revision == 0 {
		err = ErrNotFound
	}
	return e.Data, e.Revision, err
}

// Put implements [Vault].
func (r Remote) Put(ctx context.Context, name string, data []byte, revision uint64) (uint64, error) {
	e, repeated, err := r.call(ctx, subjectPut, entry{Name: name, Data: data, Revision: revision})
	if err != nil || e.Revision != 0 {
		return e.Revision, err
	}
	return conflict(ctx, r, name, data, repeated)
}

// conflict ends a Put that was refused. If it was repeated, the rival may be its own first try, whose reply was lost.
func conflict(ctx context.Context, v Vault, name string, data []byte, repeated bool) (uint64, error) {
	if repeated {
		if stored, revision, err := v.Get(ctx, name); err == nil && bytes.Equal(stored, data) {
			return revision, nil
		}
	}
	return 0, ErrConflict
}

func (r Remote) call(ctx context.Context, subject string, request entry) (reply entry, repeated bool, err error) {
	reply, err = backoff.Retry(ctx, func() (entry, error) {
		reply, err := bus.Call[entry](ctx, r.NATS, subject, request)
		repeated = repeated || errors.Is(err, bus.ErrSilent)
		if err != nil && !errors.Is(err, bus.ErrSilent) && !errors.Is(err, nats.ErrNoResponders) {
			err = backoff.Permanent(err)
		}
		return reply, err
	}, backoff.WithMaxElapsedTime(remotePatience))
	return reply, repeated, err
}
