package login

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/wire"
)

const prefix = "login/"

// A record is a login in the vault.
type record struct {
	State       State     `json:"state"`
	Generation  string    `json:"generation"`
	SavedAt     time.Time `json:"saved_at"`
	RefreshedAt time.Time `json:"refreshed_at,omitzero"`
	ExpiredAt   time.Time `json:"expired_at,omitzero"`
}

func (r record) describe(name string) rpc.Login {
	return rpc.Login{Name: name, Sites: r.State.sites(), SavedAt: r.SavedAt, RefreshedAt: r.RefreshedAt, ExpiredAt: r.ExpiredAt}
}

type missing struct {
	name  string
	vault secrets.Vault
}

func (m missing) Error() string {
	where := "on the server"
	switch v := m.vault.(type) {
	case nil:
		where = "here, as no data folder was given"
	case secrets.Files:
		where = "in the data folder " + string(v) + " (--data names another)"
	}
	return fmt.Sprintf("there is no login named %q %s; %s", m.name, where, Renewal(m.name))
}

func (missing) Unwrap() error { return secrets.ErrNotFound }

func read(ctx context.Context, v secrets.Vault, name string) (r record, revision uint64, _ error) {
	data, revision, err := v.Get(ctx, prefix+name)
	if errors.Is(err, secrets.ErrNotFound) {
		return r, 0, missing{name, v}
	}
	if err == nil {
		err = wire.Unmarshal(data, &r)
	}
	if err != nil {
		return r, 0, fmt.Errorf("loading the login %q: %w", name, err)
	}
	return r, revision, nil
}

// Save adds or renews a login. Readers that still hold the old one can no longer write to it.
func Save(ctx context.Context, v secrets.Vault, name string, state State, now time.Time) (rpc.Login, error) {
	r := record{State: state, Generation: rand.Text(), SavedAt: now.UTC()}
	return r.describe(name), secrets.Update(ctx, v, prefix+name, func([]byte) ([]byte, error) { return wire.Marshal(r) })
}

// List describes every login.
func List(ctx context.Context, store secrets.Store) (list rpc.LoginList, _ error) {
	names, err := store.Names(ctx, prefix)
	if err != nil {
		return list, err
	}
	for _, name := range names {
		name = strings.TrimPrefix(name, prefix)
		if r, _, err := read(ctx, store, name); err == nil {
			list.Logins = append(list.Logins, r.describe(name))
		} else if !errors.Is(err, secrets.ErrNotFound) {
			return list, err
		}
	}
	return list, nil
}

// Remove deletes a login, or gives [vault.ErrNotFound].
func Remove(ctx context.Context, store secrets.Store, name string) error {
	err := store.Delete(ctx, prefix+name)
	if errors.Is(err, secrets.ErrNotFound) {
		return missing{name, store}
	}
	return err
}
