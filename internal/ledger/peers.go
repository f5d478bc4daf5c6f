package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ErrOtherKeys refuses a server that could not stand in for the writer.
var ErrOtherKeys = errors.New("this server's keys are not those of the running servers")

// identity is what every server of an installation must agree on.
type identity struct {
	Server string
	Origin origin
	Keys   map[string]string
}

func (l *Ledger) keyIDs() map[string]string {
	ids := map[string]string{"keys/signing.pem": l.Signer.KeyID(), "keys/content.key": l.ContentKey.ID()}
	maps.Copy(ids, l.Fingerprints)
	return ids
}

var opIdentity = defineQuery("identity", func(w *writer, _ none) (identity, error) {
	return identity{w.Server, w.journal.origin, w.keyIDs()}, nil
})

// CheckWriter refuses a server whose keys or store are not the writer's. Left to run, it
// would answer from the wrong records, and fail only on the day that it had to take over.
func (l *Ledger) CheckWriter(ctx context.Context) error {
	writer, err := opIdentity.call(ctx, l, none{})
	if err != nil || writer.Server == l.Server {
		return err
	}
	var differing []string
	for name, own := range l.keyIDs() {
		if theirs, used := writer.Keys[name]; used && theirs != own {
			differing = append(differing, name)
		}
	}
	if slices.Sort(differing); len(differing) > 0 {
		return fmt.Errorf("%w: %s has another %s", ErrOtherKeys, writer.Server, strings.Join(differing, ", "))
	}
	stored, err := storedOrigin(ctx, l.Store)
	if err == nil && stored != writer.Origin {
		return fmt.Errorf("this server's ClickHouse is not the one that %s writes to; give every server the same --clickhouse", writer.Server)
	}
	return err
}
