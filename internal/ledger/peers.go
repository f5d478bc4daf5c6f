package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/readback/readback/internal/writer"
)

// ErrOtherKeys refuses a server that could not stand in for the writer.
var ErrOtherKeys = errors.New("this server's keys are not those of the running servers")

// identity is what every server of an installation must agree on.
type identity struct {
	Server string
	Origin writer.Origin
	Keys   map[string]string
}

func (l *Ledger) keyIDs() map[string]string {
	ids := map[string]string{"keys/signing.pem": l.Signer.KeyID(), "keys/content.key": l.ContentKey.ID()}
	maps.Copy(ids, l.Fingerprints)
	return ids
}

var opIdentity = defineQuery("identity", func(w *term, _ none) (identity, error) {
	return identity{w.Server, w.Origin(), w.ledger.keyIDs()}, nil
})

// CheckWriter refuses a server whose keys or store are not the writer's. Left to run, it
// would answer from the wrong records, and fail only on the day that it had to take over.
func (l *Ledger) CheckWriter(ctx context.Context) error {
	theirs, err := opIdentity.Call(ctx, l.node, none{})
	if err != nil || theirs.Server == l.Server {
		return err
	}
	var differing []string
	for name, own := range l.keyIDs() {
		if id, used := theirs.Keys[name]; used && id != own {
			differing = append(differing, name)
		}
	}
	if slices.Sort(differing); len(differing) > 0 {
		return fmt.Errorf("%w: %s has another %s", ErrOtherKeys, theirs.Server, strings.Join(differing, ", "))
	}
	stored, err := writer.StoredOrigin(ctx, l.Store)
	if err == nil && stored != theirs.Origin {
		return fmt.Errorf("this server's ClickHouse is not the one that %s writes to; give every server the same --clickhouse", theirs.Server)
	}
	return err
}

var opContentKey = defineQuery("content_key", func(w *term, _ none) (string, error) { return w.SealedWith(), nil })

// CheckContentKey reports whether this server could take over the sensitive runs.
func (l *Ledger) CheckContentKey(ctx context.Context) error {
	used, err := opContentKey.Call(ctx, l.node, none{})
	if err != nil {
		return err
	}
	return writer.CheckContentKey(l.ContentKey, used)
}
