package ledger

import (
	"context"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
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

type registerRequest struct {
	By string
	rpc.RegistrationRequest
}

// Register keeps a registration of the contract's current version, and gives its standing.
func (l *Ledger) Register(ctx context.Context, by readback.Token, req rpc.RegistrationRequest) (readback.Standing, error) {
	return opRegister.call(ctx, l, registerRequest{by.Name, req})
}

var opRegister = define("register", func(ctx context.Context, w *writer, req registerRequest) (readback.Standing, error) {
	s, err := submit(ctx, w, nil, func(t *tx) (readback.Standing, error) { return t.register(req) })
	if err == nil {
		s.Earliest = w.earliest(s)
	}
	return s, err
})

func (t *tx) register(req registerRequest) (readback.Standing, error) {
	r, err := t.draftRegistration(req)
	if err != nil {
		return readback.Standing{}, err
	}
	c, _ := t.contracts.get(r.ContractDigest)
	// Slots that are missed already belong to the registration before this one.
	if err := t.recordMissed(c.Body.Contract(), slotGrace); err != nil {
		return readback.Standing{}, err
	}
	asked, current := req.Replaces, record.RegistrationKey(r.Family, r.Replaces)
	if old, has := t.registrations.get(current); has && (asked == 0 || asked == old.Asked) && t.retirementOf(old) == "" && sameTerms(old.Registration, r) {
		if p, _ := t.progress.get(current); len(req.Agents) == 0 || slices.Equal(r.Agents, p.Agents) {
			return t.standing(current)
		}
	}
	if asked != 0 && asked != r.Replaces {
		return readback.Standing{}, readback.Conflictf(
			"registration %d of %s is not the one in force for this contract and these versions; see `readback families`", asked, r.Family)
	}
	round, err := t.round(r.Family)
	if err != nil {
		return readback.Standing{}, err
	}
	r.Number, r.Attempt = len(round)+1, round.Next()
	r.Spend, r.After, r.RegisteredAt, r.Leaf = promotion.TermsOf(&r).Spend(), t.next().Runs, t.now, t.next().Leaves
	bundle, statement, err := t.signer().SignRegistration(r)
	if err != nil {
		return readback.Standing{}, err
	}
	key := record.RegistrationKey(r.Family, r.Number)
	p := progress{Account: promotion.NewAccount(&r), Statement: statement, Stale: true}
	if earlier, ran := t.tallies.get(tupleKey(r.Tuple)); ran && r.Replaces == 0 {
		p.LeaveOut(earlier.Counts)
	}
	t.appendLeaf(record.Leaf{Kind: record.LeafRegistration, Registration: key, Bundle: bundle})
	t.registrations.put(key, registrationEntry{r, asked, c.Reverts})
	t.inForce.put(tupleKey(r.Tuple), r.Number)
	t.progress.put(key, p)
	return t.standing(key)
}

// draftRegistration gives all of a registration but its place among the others.
func (t *tx) draftRegistration(req registerRequest) (r readback.Registration, err error) {
	c := t.currentContract(req.Contract)
	if c == nil {
		return r, noSuchContract(req.Contract)
	}
	if c.Unloadable != nil {
		return r, errUnloadable(c.Name, c.Unloadable)
	}
	slots := scheduledAs(c, req.Versions)
	if r, err = promotion.Draft(req.RegistrationRequest, slots); err != nil {
		return r, readback.Invalidf("%v", err)
	}
	r.Family, r.ContractDigest, r.Semantics, r.RegisteredBy = c.Family, c.Digest, contract.Semantics, req.By
	r.Replaces, _ = t.inForce.get(tupleKey(r.Tuple))
	for _, name := range r.Agents {
		if !t.mayWork(name, c.Name) {
			return r, readback.Invalidf("agents must name live tokens that may claim runs of %s, and %.100q is not one", c.Name, name)
		}
	}
	if len(r.Agents) == 0 {
		r.Agents = t.ableToWork(t.agentsOf(r.Tuple, r.Replaces), c.Name)
	}
	if slots && c.Schedule.Agent != "" {
		r.Agents = withAgent(r.Agents, c.Schedule.Agent)
	}
	return r, nil
}

// agentsOf gives those that have run a tuple. Tokens that its last registration kept apart stay so.
func (t *tx) agentsOf(tuple readback.Tuple, last int) []string {
	if last == 0 {
		earlier, _ := t.tallies.get(tupleKey(tuple))
		return earlier.Agents
	}
	c, _ := t.contracts.get(tuple.ContractDigest)
	p, _ := t.progress.get(record.RegistrationKey(c.Family, last))
	return p.Agents
}

func (t *tx) mayWork(name, contract string) bool {
	agent, live := t.liveAgent(name)
	return live && authority.Covers(agent, contract)
}

func (t *tx) ableToWork(agents []string, contract string) []string {
	return slices.DeleteFunc(slices.Clone(agents), func(name string) bool { return !t.mayWork(name, contract) })
}

// withAgent adds a name to a sorted list, which it leaves as it was.
func withAgent(agents []string, name string) []string {
	i, found := slices.BinarySearch(agents, name)
	if found || len(agents) >= promotion.MaxAgents {
		return agents
	}
	return slices.Insert(slices.Clone(agents), i, name)
}

// round gives a family's registrations so far. It decides each, as a PROMOTE that is due ends the round.
func (t *tx) round(family string) (round promotion.Round, _ error) {
	for {
		key := record.RegistrationKey(family, len(round)+1)
		r, exists := t.registrations.get(key)
		if !exists {
			return round, nil
		}
		p, err := t.decide(key)
		if err != nil {
			return nil, err
		}
		round = append(round, promotion.Attempt{Registered: r.Leaf, Promoted: p.Promoted})
	}
}

// sameTerms compares two registrations of one tuple, whichever attempts they are.
func sameTerms(a, b readback.Registration) bool {
	b.Number, b.Attempt = a.Number, a.Attempt
	return promotion.TermsOf(&a) == promotion.TermsOf(&b) && slices.Equal(a.Pairs, b.Pairs) && a.ActionBudget == b.ActionBudget
}

var opRegistration = defineQuery("registration", func(w *writer, key string) (readback.Registration, error) {
	e, known := w.registrations.committed[key]
	if !known {
		return e.Registration, readback.NotFoundf("there is no registration %.200q; see `readback families`", key)
	}
	return e.Registration, nil
})

// Registration gives a family's registration by its number.
func (l *Ledger) Registration(ctx context.Context, family string, number int) (readback.Registration, error) {
	return opRegistration.call(ctx, l, record.RegistrationKey(family, number))
}
