package login

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/wire"
)

// A Session is a login as one reader loaded it. It does not change, and its state must not be edited.
type Session struct {
	Name  string
	State State
	// Generation changes when someone signs in again, and Revision with any write.
	Generation string
	Revision   uint64

	vault   secrets.Vault
	expired bool
}

// Load gives the login with that name. If there is none, the error is [vault.ErrNotFound] and says how to make one.
func Load(ctx context.Context, v secrets.Vault, name string) (*Session, error) {
	if v == nil {
		return nil, missing{name: name}
	}
	r, revision, err := read(ctx, v, name)
	if err != nil {
		return nil, err
	}
	return &Session{Name: name, State: r.State, Generation: r.Generation, Revision: revision, vault: v, expired: !r.ExpiredAt.IsZero()}, nil
}

// Renewal says what to do about a login that is missing or has expired.
func Renewal(name string) string { return fmt.Sprintf("sign in with `readback login %s URL`", name) }

// Refresh records that a read got in, and keeps what the site changed between s.State and seen.
// It does not touch the vault if nothing changed. A login that was renewed or removed meanwhile is left as it is.
func (s *Session) Refresh(ctx context.Context, seen State, now time.Time) error {
	if !s.expired && same(merge(s.State, seen, s.State), s.State) {
		return nil
	}
	return s.update(ctx, func(r *record) {
		if merged := merge(s.State, seen, r.State); !same(merged, r.State) {
			r.State, r.RefreshedAt = merged, now.UTC()
		}
		r.ExpiredAt = time.Time{}
	})
}

// Expire records that a read met a sign-in screen, unless the login has changed since it was loaded.
func (s *Session) Expire(ctx context.Context, now time.Time) error {
	if s.expired {
		return nil
	}
	return s.update(ctx, func(r *record) {
		if r.ExpiredAt.IsZero() && same(r.State, s.State) {
			r.ExpiredAt = now.UTC()
		}
	})
}

// writeBackTimeout bounds a write-back, which outlives its read: the site may already have dropped the old cookie.
const writeBackTimeout = 10 * time.Second

func (s *Session) update(ctx context.Context, change func(*record)) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeBackTimeout)
	defer cancel()
	return secrets.Update(ctx, s.vault, prefix+s.Name, func(old []byte) ([]byte, error) {
		if old == nil {
			return nil, nil
		}
		var r record
		if err := wire.Unmarshal(old, &r); err != nil || r.Generation != s.Generation {
			return nil, err
		}
		change(&r)
		data, err := wire.Marshal(r)
		if bytes.Equal(data, old) {
			return nil, err
		}
		return data, err
	})
}

func same(a, b State) bool {
	x, errA := wire.Marshal(a)
	y, errB := wire.Marshal(b)
	return errors.Join(errA, errB) == nil && bytes.Equal(x, y)
}
