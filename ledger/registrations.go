package ledger

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/promotion"
)

// registrationEntry is a registration as it was signed. What changes is in its [progress].
type registrationEntry struct {
	readback.Registration
	// Asked is the request's `replaces`, by which a resend is known.
	Asked int `json:"asked,omitzero"`
}

// RegistrationKey names a registration among those of all families.
func RegistrationKey(family string, number int) string { return family + "/" + strconv.Itoa(number) }

// TermsOf gives the terms on which a registration is decided.
func TermsOf(r *readback.Registration) promotion.Terms {
	return promotion.Terms{
		Budget: r.Budget, Alpha: r.Alpha, Families: r.Families, Attempt: r.Number,
		Gates: promotion.Gates{Scheduled: r.Gates.ScheduledRuns, Negatives: r.Gates.Negatives, Labels: r.Gates.Labels},
	}
}

// Register keeps a registration of the contract's current version, and gives its standing.
// Of the draft it takes the contract's name, the versions, the valid terms, Replaces and RegisteredBy.
func (l *Ledger) Register(ctx context.Context, draft readback.Registration) (readback.Standing, error) {
	return opRegister.call(ctx, l, draft)
}

var opRegister = defineCommand("register", func(t *tx, r readback.Registration) (readback.Standing, error) {
	digest, known := t.current.get(r.Contract)
	if !known {
		return readback.Standing{}, noSuchContract(r.Contract)
	}
	c, _ := t.contracts.get(digest)
	r.Family, r.ContractDigest, r.Semantics = c.Family, digest, contract.Semantics
	for r.Number = 1; ; r.Number++ {
		old, taken := t.registrations.get(RegistrationKey(r.Family, r.Number))
		if !taken {
			break
		}
		if old.Asked == r.Replaces && sameTerms(&old.Registration, &r) {
			return t.standing(RegistrationKey(r.Family, r.Number))
		}
	}
	asked := r.Replaces
	if r.Replaces, _ = t.inForce.get(tupleKey(r.Tuple)); asked != 0 && asked != r.Replaces {
		return readback.Standing{}, readback.Problemf(http.StatusConflict,
			"registration %d of %s is not the one in force for this contract and these versions; see `readback families`", asked, r.Family)
	}
	terms := TermsOf(&r)
	r.Spend, r.After, r.RegisteredAt, r.Leaf = terms.Spend(), t.next().Runs, t.now, t.next().Leaves
	bundle, statement, err := t.signer().SignRegistration(r)
	if err != nil {
		return readback.Standing{}, err
	}
	key := RegistrationKey(r.Family, r.Number)
	p := progress{Tally: terms.NewTally(), Statement: statement, Stale: true}
	if earlier, ran := t.tallies.get(tupleKey(r.Tuple)); ran && r.Replaces == 0 {
		p.Uncounted = added(p.Uncounted, readback.ExcludedUnregistered, earlier.Runs+earlier.Unfinished)
	}
	t.appendLeaf(Leaf{Kind: LeafRegistration, Registration: key, Bundle: bundle})
	t.registrations.put(key, registrationEntry{r, asked})
	t.inForce.put(tupleKey(r.Tuple), r.Number)
	t.progress.put(key, p)
	return t.standing(key)
})

func sameTerms(a, b *readback.Registration) bool {
	return a.ContractDigest == b.ContractDigest && a.Semantics == b.Semantics && maps.Equal(a.Versions, b.Versions) &&
		TermsOf(a) == TermsOf(b) && slices.Equal(a.Pairs, b.Pairs) && a.ActionBudget == b.ActionBudget
}

var opRegistration = defineQuery("registration", func(w *writer, key string) (readback.Registration, error) {
	e, known := w.registrations.committed[key]
	if !known {
		return e.Registration, readback.Problemf(http.StatusNotFound, "there is no registration %.200q; see `readback families`", key)
	}
	return e.Registration, nil
})

// Registration gives a family's registration by its number.
func (l *Ledger) Registration(ctx context.Context, family string, number int) (readback.Registration, error) {
	return opRegistration.call(ctx, l, RegistrationKey(family, number))
}
