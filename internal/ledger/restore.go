package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/record"
)

// trust is how far a registration's counts are believed, once the records have gone back in time. Later registrations have none.
type trust string

const (
	trustUnconfirmed trust = "unconfirmed"
	trustConfirmed   trust = "confirmed"
	trustWithdrawn   trust = "withdrawn"
)

// unconfirmed reports whether a registration's PROMOTE waits for an admin.
func (t *tx) unconfirmed(key string) bool {
	state, _ := t.trust.get(key)
	return state == trustUnconfirmed
}

// withdrawn reports whether an admin declined to vouch for a registration.
func (t *tx) withdrawn(key string) bool {
	state, _ := t.trust.get(key)
	return state == trustWithdrawn
}

// distrust suspends the tokens and holds the promotions of a store whose journal is not at hand. That journal
// may have had revocations and failures which the store lacks. No writer may be using the store.
func distrust(ctx context.Context, store Store, now time.Time) error {
	stored, err := loadState(ctx, store)
	if err != nil {
		return err
	}
	var changed state
	for name, e := range stored.tokens.staged {
		if e.RevokedAt.IsZero() {
			e.SuspendedAt = now.UTC()
			changed.tokens.put(name, e)
		}
	}
	for key := range stored.registrations.staged {
		if stored.trust.staged[key] != trustWithdrawn {
			changed.trust.put(key, trustUnconfirmed)
		}
	}
	entries, err := changed.stagedEntries()
	if err != nil {
		return err
	}
	return amend(ctx, store, record.Events{Entries: entries})
}

// waiting gives the names of the suspended tokens, and the keys of the unconfirmed registrations.
func (t *tx) waiting() (tokens, registrations []string) {
	for _, name := range slices.Sorted(maps.Keys(t.tokens.committed)) {
		if e, _ := t.tokens.get(name); e.Suspended() {
			tokens = append(tokens, name)
		}
	}
	return tokens, slices.DeleteFunc(slices.Sorted(maps.Keys(t.trust.committed)), func(key string) bool { return !t.unconfirmed(key) })
}

// describe leaves out the registrations that are retired, which nothing can promote.
func (t *tx) describe(tokens, registrations []string) (u rpc.Unconfirmed, _ error) {
	for _, name := range tokens {
		e, _ := t.tokens.get(name)
		u.Tokens = append(u.Tokens, e.Token)
	}
	for _, key := range registrations {
		s, err := t.standing(key)
		if err != nil {
			return u, err
		}
		if s.Retired == "" {
			u.Registrations = append(u.Registrations, s)
		}
	}
	return u, nil
}

var opUnconfirmed = defineCommand("unconfirmed", func(t *tx, _ none) (rpc.Unconfirmed, error) { return t.describe(t.waiting()) })

// Unconfirmed gives what waits for [Ledger.Confirm].
func (l *Ledger) Unconfirmed(ctx context.Context) (rpc.Unconfirmed, error) {
	return opUnconfirmed.call(ctx, l, none{})
}

var opConfirm = defineCommand("confirm", func(t *tx, c rpc.Confirmation) (rpc.Confirmed, error) {
	// A misspelt exception must confirm nothing.
	for _, name := range c.Revoke {
		if e, _ := t.tokens.get(name); e.Name == "" {
			return rpc.Confirmed{}, readback.NotFoundf("there is no token named %.100q, so nothing was confirmed", name)
		}
	}
	for _, key := range c.Retire {
		if _, restored := t.trust.get(key); !restored {
			return rpc.Confirmed{}, readback.NotFoundf(
				"no registration from before the restore is named %.200q, so nothing was confirmed; write FAMILY/NUMBER, as `readback confirm` lists them", key)
		}
	}
	for _, name := range c.Revoke {
		t.revoke(name)
	}
	for _, key := range c.Retire {
		t.trust.put(key, trustWithdrawn)
	}
	tokens, registrations := t.waiting()
	for _, name := range tokens {
		e, _ := t.tokens.get(name)
		e.SuspendedAt = time.Time{}
		t.tokens.put(name, e)
	}
	for _, key := range registrations {
		t.trust.put(key, trustConfirmed)
	}
	confirmed, err := t.describe(tokens, registrations)
	return rpc.Confirmed(confirmed), err
})

// Confirm ends every suspension and hold, except for the tokens that it revokes and the registrations that it retires.
func (l *Ledger) Confirm(ctx context.Context, c rpc.Confirmation) (rpc.Confirmed, error) {
	return opConfirm.call(ctx, l, c)
}
