package secrets

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"
)

const (
	// lease is how long a lock outlives a holder that has died. Each waiter times it, so no clocks need agree.
	lease    = 10 * time.Second
	lockPoll = 50 * time.Millisecond

	free = "free"
)

// Lock keeps every other goroutine and process that locks this name waiting, until unlock is called.
// It is for a secret that can be spent only once, such as a refresh token: lock, get, spend, put, unlock.
func Lock(ctx context.Context, v Vault, name string) (unlock func(), err error) {
	return lock(ctx, v, "lock/"+name, lease)
}

func lock(ctx context.Context, v Vault, name string, lease time.Duration) (unlock func(), err error) {
	held := rand.Text() // the holder's own, so that it can tell its write from a rival's
	revision, err := acquire(ctx, v, name, held, lease)
	if err != nil {
		return nil, err
	}
	// A write that fails leaves the lock to run out.
	write := func(state string) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lease)
		defer cancel()
		if next, err := v.Put(ctx, name, []byte(state), revision); err == nil {
			revision = next
		}
	}
	done := make(chan struct{})
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for {
			select {
			case <-time.After(lease / 4):
				write(held)
			case <-done:
				write(free)
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(done)
		renewing.Wait()
	}), nil
}

func acquire(ctx context.Context, v Vault, name, held string, lease time.Duration) (uint64, error) {
	var seen uint64
	var since time.Time
	for {
		asked := time.Now()
		state, revision, err := v.Get(ctx, name)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return 0, err
		}
		// While the vault was away, the holder could not renew either.
		if revision != seen || time.Since(asked) > lease/4 {
			seen, since = revision, time.Now()
		}
		if revision == 0 || string(state) == free || time.Since(since) > lease {
			if revision, err = v.Put(ctx, name, []byte(held), revision); !errors.Is(err, ErrConflict) {
				return revision, err
			}
		}
		select {
		case <-time.After(lockPoll):
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}
