package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
)

// waiting gives the names of the suspended tokens, and the keys of the unconfirmed registrations.
func (t *tx) waiting() (tokens, registrations []string) {
	for _, name := range slices.Sorted(maps.Keys(t.tokens.Committed())) {
		if e, _ := t.tokens.Get(name); e.Suspended() {
			tokens = append(tokens, name)
		}
	}
	return tokens, slices.DeleteFunc(slices.Sorted(maps.Keys(t.families.trust.Committed())), func(key string) bool { return !t.families.unconfirmed(key) })
}

// describe leaves out the registrations that are retired, which nothing can promote.
func (t *tx) describe(tokens, registrations []string) (u rpc.Unconfirmed, _ error) {
	for _, name := range tokens {
		e, _ := t.tokens.Get(name)
		u.Tokens = append(u.Tokens, e.Token)
	}
	for _, key := range registrations {
		s, err := t.families.standing(t.Tx, key)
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
	return opUnconfirmed.Call(ctx, l.node, none{})
}

var opConfirm = defineCommand("confirm", func(t *tx, c rpc.Confirmation) (rpc.Confirmed, error) {
	// A misspelt exception must confirm nothing.
	for _, name := range c.Revoke {
		if e, _ := t.tokens.Get(name); e.Name == "" {
			return rpc.Confirmed{}, readback.NotFoundf("there is no token named %.100q, so nothing was confirmed", name)
		}
	}
	for _, key := range c.Retire {
		if _, restored := t.families.trust.Get(key); !restored {
			return rpc.Confirmed{}, readback.NotFoundf(
				"no registration from before the restore is named %.200q, so nothing was confirmed; write FAMILY/NUMBER, as `readback confirm` lists them", key)
		}
	}
	for _, name := range c.Revoke {
		t.revoke(name)
	}
	for _, key := range c.Retire {
		t.families.trust.Put(key, trustWithdrawn)
	}
	tokens, registrations := t.waiting()
	for _, name := range tokens {
		e, _ := t.tokens.Get(name)
		e.SuspendedAt = time.Time{}
		t.tokens.Put(name, e)
	}
	for _, key := range registrations {
		t.families.trust.Put(key, trustConfirmed)
	}
	confirmed, err := t.describe(tokens, registrations)
	return rpc.Confirmed(confirmed), err
})

// Confirm ends every suspension and hold, except for the tokens that it revokes and the registrations that it retires.
func (l *Ledger) Confirm(ctx context.Context, c rpc.Confirmation) (rpc.Confirmed, error) {
	return opConfirm.Call(ctx, l.node, c)
}
