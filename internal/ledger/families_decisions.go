package ledger

import (
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
	"github.com/readback/readback/promotion"
	"github.com/readback/readback/receipts"
)

// decideEvery is how far the log's decisions may lag the counts. Nobody is shown one that lags: see [families.standing].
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

// countLabels adds newly labelled choices to a registration's gate.
func (f *families) countLabels(key string, n int) {
	if p, known := f.progress.Get(key); known {
		p.Labels, p.Stale = p.Labels+n, true
		f.progress.Put(key, p)
	}
}

// retirement is for a registration of the tuple, or for number 0 if it has none.
func (f *families) retirement(tuple readback.Tuple, number int) readback.Retirement {
	digest, _ := f.contracts.current.Get(tuple.Contract)
	switch inForce, _ := f.inForce.Get(tupleKey(tuple)); {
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
func (f *families) retirementOf(r registrationEntry) readback.Retirement {
	retired := f.retirement(r.Tuple, r.Number)
	if c, _ := f.contracts.versions.Get(r.ContractDigest); retired == "" && c.Reverts != r.Reverts {
		return readback.RetiredEdited
	}
	if retired == "" && f.withdrawn(record.RegistrationKey(r.Family, r.Number)) {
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
func (f *families) decide(t *writer.Tx, key string) (progress, error) {
	r, _ := f.registrations.Get(key)
	p, _ := f.progress.Get(key)
	verifier := verifierKey(r.ContractDigest, r.Semantics)
	now := setting{Retired: f.retirementOf(r), Leaks: f.calibrations.leaks(verifier), Unconfirmed: f.unconfirmed(key)}
	now.Negatives, _ = f.calibrations.totals.Get(verifier)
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
		p.Promoted = f.log.count().Leaves
	}
	if p.Assessment.Decision != previous {
		change := readback.DecisionChange{
			Family: r.Family, Registration: r.Number, Tuple: r.Tuple, Previous: previous, Assessment: p.Assessment, Budget: r.Budget,
			Runs: evidence.Runs, Failures: evidence.Failures, Unknown: evidence.Unknown, Retired: now.Retired, DecidedAt: t.Now, Leaf: f.log.count().Leaves,
		}
		bundle, statement, err := f.log.signer().SignDecision(receipts.Decision{DecisionChange: change, Terms: terms, Evidence: evidence, Follows: p.Statement})
		if err != nil {
			return p, err
		}
		p.Statement = statement
		f.log.append(t, record.Leaf{Kind: record.LeafDecision, Registration: key, Bundle: bundle})
		t.AfterCommit(func() { f.announcer.decision(rpc.SignedDecision{DecisionChange: change, Bundle: bundle}) })
	}
	f.progress.Put(key, p)
	return p, nil
}

// keepDeciding runs until the term ends. A round in which nothing has changed writes nothing.
func (w *term) keepDeciding() error {
	for writer.Pause(w.Context(), decideEvery) {
		_, err := submit(w.Context(), w, nil, func(t *tx) (none, error) {
			for key := range t.families.registrations.Committed() {
				if _, err := t.families.decide(t.Tx, key); err != nil || t.Full() {
					return none{}, err
				}
			}
			return none{}, nil
		})
		if err != nil && w.Context().Err() == nil {
			w.Log.Warn("working out decisions", "cause", err)
		}
	}
	return nil
}

// trust is how far a registration's counts are believed, once the records have gone back in time. Later registrations have none.
type trust string

const (
	trustUnconfirmed trust = "unconfirmed"
	trustConfirmed   trust = "confirmed"
	trustWithdrawn   trust = "withdrawn"
)

// unconfirmed reports whether a registration's PROMOTE waits for an admin.
func (f *families) unconfirmed(key string) bool {
	state, _ := f.trust.Get(key)
	return state == trustUnconfirmed
}

// withdrawn reports whether an admin declined to vouch for a registration.
func (f *families) withdrawn(key string) bool {
	state, _ := f.trust.Get(key)
	return state == trustWithdrawn
}
