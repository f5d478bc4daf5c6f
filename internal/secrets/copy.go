package secrets

import (
	"context"
	"errors"
	"strings"
)

// Each visits every secret. Locks are not secrets: they belong to running processes.
func Each(ctx context.Context, s Store, visit func(name string, data []byte) error) error {
	names, err := s.Names(ctx, "")
	if err != nil {
		return err
	}
	for _, name := range names {
		if strings.HasPrefix(name, "lock/") {
			continue
		}
		data, _, err := s.Get(ctx, name)
		if err == nil {
			err = visit(name, data)
		}
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	return nil
}

// Copy gives one vault the secrets of another. Where both have a secret, its own stands.
func Copy(ctx context.Context, from Store, to Vault) error {
	return Each(ctx, from, func(name string, data []byte) error {
		if _, err := to.Put(ctx, name, data, 0); !errors.Is(err, ErrConflict) {
			return err
		}
		return nil
	})
}
