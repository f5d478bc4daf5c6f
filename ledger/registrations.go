package ledger

import (
	"context"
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
	// Reverts is that of the contract's version at the time.
	Reverts int `json:"reverts,omitzero"`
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

var opRegister = define("register", func(ctx context.Context, w *writer, r readback.Registration) (readback.Standing, error) {
	s, err := submit(ctx, w, nil, func(t *tx) (readback.Standing, error) { return t.register(r) })
	if err == nil {
		s.Earliest = w.earliest(s)
	}
	return s, err
})

func (t *tx) register(r readback.Registration) (readback.Standing, error) {
	digest, known := t.current.get(r.Contract)
	if !known {
		return readback.Standing{}, noSuchContract(r.Contract)
	}
	c, _ := t.contracts.get(digest)
	// Slots that are missed already belong to the registration before this one.
	if err := t.recordMissed(c.Body.Contract(), slotGrace); err != nil {
		return readback.Standing{}, err
	}
	r.Family, r.ContractDigest, r.Semantics = c.Family, digest, contract.Semantics
	asked := r.Replaces
	r.Replaces, _ = t.inForce.get(tupleKey(r.Tuple))
	current := RegistrationKey(r.Family, r.Replaces)
	if old, has := t.registrations.get(current); has && (asked == 0 || asked == old.Asked) && t.retirementOf(old) == "" && sameTerms(old.Registration, r) {
		return t.standing(current)
	}
	if asked != 0 && asked != r.Replaces {
		return readback.Standing{}, readback.Problemf(http.StatusConflict,
			"registration %d of %s is not the one in force for this contract and these versions; see `readback families`", asked, r.Family)
	}
	for r.Number = r.Replaces + 1; ; r.Number++ {
		if _, taken := t.registrations.get(RegistrationKey(r.Family, r.Number)); !taken {
			break
		}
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
		if earlier.Failures > 0 {
			p.UncountedFailures = added(p.UncountedFailures, readback.ExcludedUnregistered, earlier.Failures)
		}
	}
	t.appendLeaf(Leaf{Kind: LeafRegistration, Registration: key, Bundle: bundle})
	t.registrations.put(key, registrationEntry{r, asked, c.Reverts})
	t.inForce.put(tupleKey(r.Tuple), r.Number)
	t.progress.put(key, p)
	return t.standing(key)
}

// sameTerms compares two registrations of one tuple, whatever their numbers.
func sameTerms(a, b readback.Registration) bool {
	b.Number = a.Number
	return TermsOf(&a) == TermsOf(&b) && slices.Equal(a.Pairs, b.Pairs) && a.ActionBudget == b.ActionBudget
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
