// Package secrets has the cipher, and the vault of secrets that change: browser logins and rotated OAuth tokens. Each is encrypted,
// and is replaced only by someone who has seen its latest revision. [Files] keeps them in a data folder, [Bucket] in NATS,
// and [Remote] asks a server. [Update] and [Lock] work on any of them.
package secrets

import (
	"context"
	"errors"
)

// MaxSize is the most bytes that a secret may have. After base64 it still fits a NATS message.
const MaxSize = 4 << 20

var (
	// ErrNotFound means that the vault has no secret of that name.
	ErrNotFound = errors.New("there is no such secret")
	// ErrConflict means that the secret has changed since it was read. Read it again.
	ErrConflict = errors.New("the secret has changed since it was read")
)

// Vault is what verifiers need. A name is any text; start it with its kind, as in "login/" or "oauth2/".
type Vault interface {
	// Get gives a secret and its revision, or [ErrNotFound] and revision 0.
	Get(ctx context.Context, name string) (data []byte, revision uint64, err error)
	// Put replaces that revision, where 0 stands for no secret, and gives the new one, or [ErrConflict].
	// Revisions have no order, and do not come back after a secret is deleted.
	Put(ctx context.Context, name string, data []byte, revision uint64) (uint64, error)
}

// Store is a vault as its operator has it.
type Store interface {
	Vault
	// Names lists the secrets whose names start with prefix, in order.
	Names(ctx context.Context, prefix string) ([]string, error)
	// Delete removes a secret, or gives [ErrNotFound].
	Delete(ctx context.Context, name string) error
}

// Update replaces a secret with what change makes of it, trying again on a conflict.
// For a missing secret change gets nil, and by returning nil it leaves the vault as it is.
func Update(ctx context.Context, v Vault, name string, change func(old []byte) ([]byte, error)) error {
	for ctx.Err() == nil {
		old, revision, err := v.Get(ctx, name)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		data, err := change(old)
		if err != nil || data == nil {
			return err
		}
		if _, err := v.Put(ctx, name, data, revision); !errors.Is(err, ErrConflict) {
			return err
		}
	}
	return ctx.Err()
}
