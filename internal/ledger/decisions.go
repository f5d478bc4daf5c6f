package ledger

import (
	"slices"
	"strings"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/promotion"
	"github.com/readback/readback/receipts"
)

// decideEvery is how far the log's decisions may lag the counts. Nobody is shown one that lags: see [tx.standing].
const decideEvery = 200 * time.Millisecond

// progress is the part of a registration that changes.
type progress struct {
	promotion.Account
	Scheduled int `json:"scheduled"`
	Labels    int `json:"labels"`
	// Verified counts the runs that calibration could replay, whether or not they count.
	Verified int `json:"verified,omitzero"`

	// Assessment was made from the above, unless Stale, and from Setting.
	Assessment readback.Assessment `json:"assessment"`
	Stale      bool                `json:"stale,omitzero"`
	Setting    setting             `json:"setting"`
	// Statement is the digest of the registration's newest leaf.
	Statement string `json:"statement"`
	// Promoted is the leaf of its first PROMOTE, if it has had one.
	Promoted uint64 `json:"promoted,omitzero"`
}

// A setting is what a decision takes from outside its registration.
type setting struct {
	Negatives   Calibrated           `json:"negatives"`
	Leaks       []promotion.Replayed `json:"leaks,omitempty"`
	Retired     readback.Retirement  `json:"retired,omitempty"`
	Unconfirmed bool                 `json:"unconfirmed,omitzero"`
}

func (s setting) equal(other setting) bool {
	return s.Negatives == other.Negatives && s.Retired == other.Retired && s.Unconfirmed == other.Unconfirmed && slices.Equal(s.Leaks, other.Leaks)
}

func verifierKey(digest, semantics string) string { return digest + " " + semantics }

// countLabels adds newly labelled choices to a registration's gate.
func (t *tx) countLabels(key string, n int) {
	if p, known := t.progress.get(key); known {
		p.Labels, p.Stale = p.Labels+n, true
		t.progress.put(key, p)
	}
}

// retirement is for a registration of the tuple, or for number 0 if it has none.
func (t *tx) retirement(tuple readback.Tuple, number int) readback.Retirement {
	digest, _ := t.current.get(tuple.Contract)
	switch inForce, _ := t.inForce.get(tupleKey(tuple)); {
	case inForce != number:
		return readback.RetiredReplaced
	case digest != tuple.ContractDigest:
		return readback.RetiredEdited
	case tuple.Semantics != contract.Semantics:
		return readback.RetiredSemantics
	}
	return ""
}

// retirementOf outlasts a revert of the contract: nothing was measured while the other version was in use.
func (t *tx) retirementOf(r registrationEntry) readback.Retirement {
	retired := t.retirement(r.Tuple, r.Number)
	if c, _ := t.contracts.get(r.ContractDigest); retired == "" && c.Reverts != r.Reverts {
		return readback.RetiredEdited
	}
	if retired == "" && t.withdrawn(record.RegistrationKey(r.Family, r.Number)) {
		return readback.RetiredRestored
	}
	return retired
}

func (p *progress) evidence() promotion.Evidence {
	e, negatives := p.Evidence(), p.Setting.Negatives
	e.Negatives, e.FalseAccepts, e.Overturned, e.Leaks = negatives.Negatives, negatives.Accepted, negatives.Overturned, p.Setting.Leaks
	e.Scheduled, e.Labels, e.Unconfirmed = p.Scheduled, p.Labels, p.Setting.Unconfirmed
	return e
}

// decide brings a registration's decision up to date, and logs it if it has changed.
func (t *tx) decide(key string) (progress, error) {
	r, _ := t.registrations.get(key)
	p, _ := t.progress.get(key)
	verifier := verifierKey(r.ContractDigest, r.Semantics)
	now := setting{Retired: t.retirementOf(r), Leaks: t.leaks(verifier), Unconfirmed: t.unconfirmed(key)}
	now.Negatives, _ = t.calibrated.get(verifier)
	if !p.Stale && p.Setting.equal(now) {
		return p, nil
	}
	p.Stale, p.Setting = false, now
	previous, terms, evidence := p.Assessment.Decision, promotion.TermsOf(&r.Registration), p.evidence()
	p.Assessment = promotion.Retire(terms.Assess(evidence), now.Retired)
	switch {
	case p.Promoted != 0:
	case r.Attempt == 0 && (previous == readback.Promote || p.Assessment.Decision == readback.Promote):
		p.Promoted = r.Leaf + 1 // it was stored before this was noted, and can have come no sooner
	case p.Assessment.Decision == readback.Promote:
		p.Promoted = t.next().Leaves
	}
	if p.Assessment.Decision != previous {
		change := readback.DecisionChange{
			Family: r.Family, Registration: r.Number, Tuple: r.Tuple, Previous: previous, Assessment: p.Assessment, Budget: r.Budget,
			Runs: evidence.Runs, Failures: evidence.Failures, Unknown: evidence.Unknown, Retired: now.Retired, DecidedAt: t.now, Leaf: t.next().Leaves,
		}
		bundle, statement, err := t.signer().SignDecision(receipts.Decision{DecisionChange: change, Terms: terms, Evidence: evidence, Follows: p.Statement})
		if err != nil {
			return p, err
		}
		p.Statement = statement
		t.appendLeaf(record.Leaf{Kind: record.LeafDecision, Registration: key, Bundle: bundle})
		t.afterCommit = append(t.afterCommit, func() { t.announceDecision(rpc.SignedDecision{DecisionChange: change, Bundle: bundle}) })
	}
	t.progress.put(key, p)
	return p, nil
}

// announceDecision is best effort. Whoever must not miss a change follows the log.
func (w *writer) announceDecision(d rpc.SignedDecision) {
	// A family's name may have two dots in a row or end in one, and a subject may not.
	name := strings.Join(strings.FieldsFunc(d.Family, func(r rune) bool { return r == '.' }), ".")
	data, err := wire.Marshal(d)
	if err == nil {
		err = w.NATS.Publish(rpc.SubjectDecisions.For(name), data)
	}
	if err != nil {
		w.Log.Warn("announcing a decision", "family", d.Family, "cause", err)
	}
}

// keepDeciding runs until the term ends. A round in which nothing has changed writes nothing.
func (w *writer) keepDeciding() error {
	for sleep(w.ctx, clockwork.NewRealClock(), decideEvery) {
		_, err := submit(w.ctx, w, nil, func(t *tx) (none, error) {
			for key := range t.registrations.committed {
				if _, err := t.decide(key); err != nil || t.full() {
					return none{}, err
				}
			}
			return none{}, nil
		})
		if err != nil && w.ctx.Err() == nil {
			w.Log.Warn("working out decisions", "cause", err)
		}
	}
	return nil
}
