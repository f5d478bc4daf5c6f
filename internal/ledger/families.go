package ledger

import (
	"context"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
	"github.com/readback/readback/promotion"
)

// families owns promotion's state: what is registered, what has been counted, and what was decided.
// The arithmetic is in package promotion.
type families struct {
	registrations writer.Table[registrationEntry] // by RegistrationKey
	progress      writer.Table[progress]          // by RegistrationKey
	trust         writer.Table[trust]             // by RegistrationKey, for those from before a restore
	pairs         writer.Table[pairLabels]        // by pairKey
	inForce       writer.Table[int]               // tupleKey → the number of its newest registration
	tallies       writer.Table[tally]             // by tupleKey, for runs under no registration

	tokens       *tokens
	contracts    *contracts
	log          *signedLog
	calibrations *calibrations
	announcer    announcer
	warn         func(message string, args ...any)
}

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
	return opRegister.Call(ctx, l.node, registerRequest{by.Name, req})
}

var opRegister = define("register", func(ctx context.Context, w *term, req registerRequest) (readback.Standing, error) {
	s, err := submit(ctx, w, nil, func(t *tx) (readback.Standing, error) {
		r, err := t.families.draftRegistration(req)
		if err != nil {
			return readback.Standing{}, err
		}
		// Slots that are missed already belong to the registration before this one.
		if err := t.monitors.recordMissed(t.Tx, t.contracts.named(r.Contract), slotGrace); err != nil {
			return readback.Standing{}, err
		}
		return t.families.register(t.Tx, req, r)
	})
	if err == nil {
		s.Earliest = w.earliest(s)
	}
	return s, err
})

// register gives a draft its place among the family's registrations, unless it is a resend.
func (f *families) register(t *writer.Tx, req registerRequest, r readback.Registration) (readback.Standing, error) {
	c, _ := f.contracts.versions.Get(r.ContractDigest)
	asked, current := req.Replaces, record.RegistrationKey(r.Family, r.Replaces)
	if old, has := f.registrations.Get(current); has && (asked == 0 || asked == old.Asked) && f.retirementOf(old) == "" && sameTerms(old.Registration, r) {
		if p, _ := f.progress.Get(current); len(req.Agents) == 0 || slices.Equal(r.Agents, p.Agents) {
			return f.standing(t, current)
		}
	}
	if asked != 0 && asked != r.Replaces {
		return readback.Standing{}, readback.Conflictf(
			"registration %d of %s is not the one in force for this contract and these versions; see `readback families`", asked, r.Family)
	}
	round, err := f.round(t, r.Family)
	if err != nil {
		return readback.Standing{}, err
	}
	r.Number, r.Attempt = len(round)+1, round.Next()
	r.Spend, r.After, r.RegisteredAt, r.Leaf = promotion.TermsOf(&r).Spend(), f.log.count().Runs, t.Now, f.log.count().Leaves
	bundle, statement, err := f.log.signer().SignRegistration(r)
	if err != nil {
		return readback.Standing{}, err
	}
	key := record.RegistrationKey(r.Family, r.Number)
	p := progress{Account: promotion.NewAccount(&r), Statement: statement, Stale: true}
	if earlier, ran := f.tallies.Get(tupleKey(r.Tuple)); ran && r.Replaces == 0 {
		p.LeaveOut(earlier.Counts)
	}
	f.log.append(t, record.Leaf{Kind: record.LeafRegistration, Registration: key, Bundle: bundle})
	f.registrations.Put(key, registrationEntry{r, asked, c.Reverts})
	f.inForce.Put(tupleKey(r.Tuple), r.Number)
	f.progress.Put(key, p)
	return f.standing(t, key)
}

// draftRegistration gives all of a registration but its place among the others.
func (f *families) draftRegistration(req registerRequest) (r readback.Registration, err error) {
	c := f.contracts.named(req.Contract)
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
	r.Replaces, _ = f.inForce.Get(tupleKey(r.Tuple))
	for _, name := range r.Agents {
		if !f.tokens.mayWork(name, c.Name) {
			return r, readback.Invalidf("agents must name live tokens that may claim runs of %s, and %.100q is not one", c.Name, name)
		}
	}
	if len(r.Agents) == 0 {
		r.Agents = f.tokens.ableToWork(f.agentsOf(r.Tuple, r.Replaces), c.Name)
	}
	if slots && c.Schedule.Agent != "" {
		r.Agents = withAgent(r.Agents, c.Schedule.Agent)
	}
	return r, nil
}

// agentsOf gives those that have run a tuple. Tokens that its last registration kept apart stay so.
func (f *families) agentsOf(tuple readback.Tuple, last int) []string {
	if last == 0 {
		earlier, _ := f.tallies.Get(tupleKey(tuple))
		return earlier.Agents
	}
	c, _ := f.contracts.versions.Get(tuple.ContractDigest)
	p, _ := f.progress.Get(record.RegistrationKey(c.Family, last))
	return p.Agents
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
func (f *families) round(t *writer.Tx, family string) (round promotion.Round, _ error) {
	for {
		key := record.RegistrationKey(family, len(round)+1)
		r, exists := f.registrations.Get(key)
		if !exists {
			return round, nil
		}
		p, err := f.decide(t, key)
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

var opRegistration = defineQuery("registration", func(w *term, key string) (readback.Registration, error) {
	e, known := w.families.registrations.Committed()[key]
	if !known {
		return e.Registration, readback.NotFoundf("there is no registration %.200q; see `readback families`", key)
	}
	return e.Registration, nil
})

// Registration gives a family's registration by its number.
func (l *Ledger) Registration(ctx context.Context, family string, number int) (readback.Registration, error) {
	return opRegistration.Call(ctx, l.node, record.RegistrationKey(family, number))
}
