package audit

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/promotion"
	"github.com/readback/readback/receipts"
)

const (
	// maxOpen is far more open runs than a writer can hold. It bounds the work that one false ordinal can cause.
	maxOpen = 1 << 24
	// boundTolerance allows for processors that round differently.
	boundTolerance = 1e-9
)

// Standing is a registration as the receipts leave it.
type Standing struct {
	Family string `json:"family"`
	Number int    `json:"number"`
	// Decision is the newest in the log.
	Decision readback.Decision `json:"decision"`
	// Due is set when the receipts since then give another, with that decision's other inputs.
	Due string `json:"due,omitempty"`
	promotion.Counts
}

// A fingerprint stands for a run id, so that millions of runs fit in memory.
type fingerprint [16]byte

func fingerprintOf(text string) fingerprint {
	sum := sha256.Sum256([]byte(text))
	return fingerprint(sum[:])
}

// A chain is where a run's receipts have got to.
type chain struct {
	link  receipts.Link
	class promotion.Class
}

// A trial is a registration, followed through the log.
type trial struct {
	*readback.Registration
	account promotion.Account
	// promoted is the leaf of its first PROMOTE, if it has had one.
	promoted uint64
	// statement is the digest of its newest leaf, and last its newest decision.
	statement string
	last      receipts.Decision
}

// history works out again, from the leaves in order, what the writer worked out from the runs.
type history struct {
	chains map[fingerprint]chain
	trials map[string]*trial
	order  []*trial
}

func newHistory() history {
	return history{chains: map[fingerprint]chain{}, trials: map[string]*trial{}}
}

func (h *history) trial(family string, number int, tuple readback.Tuple) (*trial, error) {
	key := record.RegistrationKey(family, number)
	t := h.trials[key]
	switch {
	case t == nil:
		return nil, fmt.Errorf("registration %q is not in the log before it", key)
	case t.ContractDigest != tuple.ContractDigest || t.Semantics != tuple.Semantics || !maps.Equal(t.Versions, tuple.Versions):
		return nil, fmt.Errorf("registration %q is of another contract or other versions", key)
	}
	return t, nil
}

func (h *history) register(r *readback.Registration, digest string) error {
	key := record.RegistrationKey(r.Family, r.Number)
	round := h.round(r.Family)
	switch terms := promotion.TermsOf(r); {
	case r.Number != len(round)+1:
		return fmt.Errorf("registration %q is not its family's next", key)
	case terms.Attempt < round.Next(): // it would spend a part of α that is spent already
		return fmt.Errorf("registration %q calls itself attempt %d, and the log makes it attempt %d", key, terms.Attempt, round.Next())
	case math.Abs(r.Spend-terms.Spend()) > boundTolerance*r.Spend:
		return fmt.Errorf("registration %q spends %v of alpha, and its terms give %v", key, r.Spend, terms.Spend())
	}
	h.trials[key] = &trial{Registration: r, account: promotion.NewAccount(r), statement: digest}
	h.order = append(h.order, h.trials[key])
	return nil
}

func (h *history) round(family string) (round promotion.Round) {
	for {
		t := h.trials[record.RegistrationKey(family, len(round)+1)]
		if t == nil {
			return round
		}
		round = append(round, promotion.Attempt{Registered: t.Leaf, Promoted: t.promoted})
	}
}

func (h *history) receipt(st *receipts.Statement, leaf uint64) error {
	p := &st.Predicate
	run := fingerprintOf(string(p.Run))
	was, seen := h.chains[run]
	link, err := was.link.Next(st, leaf)
	if err != nil {
		return fmt.Errorf("run %s: %w", p.Run, err)
	}
	now := chain{link: link}
	if p.Counting.Registration != 0 || p.Counting.Ordinal != 0 {
		t, err := h.trial(p.Family, p.Counting.Registration, readback.Tuple{ContractDigest: p.Contract.Digest, Versions: p.Versions, Semantics: cmp.Or(p.OpenedUnder, p.Semantics)})
		verdict := p.Verdict
		if was.link.Retry() && was.link.SameAttempt(link) {
			verdict = readback.Refuted // the attempt turns out to be the last, and counts as the worst of its receipts
		}
		switch {
		case err != nil:
		case seen && !was.link.Retry():
			now.class, err = t.record(p, verdict, &was.class)
		default:
			t.account.Retry(p.Counting, was.link.Retry(), link.Retry())
			now.class, err = t.record(p, verdict, nil)
		}
		if err != nil {
			return fmt.Errorf("run %s: %w", p.Run, err)
		}
	}
	h.chains[run] = now
	return nil
}

func (h *history) missed(m *readback.MissedSlots) error {
	if m.Count < 1 {
		return fmt.Errorf("it records %d missed slots", m.Count)
	}
	if m.Counting.Registration == 0 {
		return nil
	}
	t, err := h.trial(m.Family, m.Counting.Registration, m.Tuple)
	if err != nil {
		return err
	}
	if err := t.openTo(m.Counting.Ordinal - 1); err != nil {
		return err
	}
	if t.account.Tally.Opened >= m.Counting.Ordinal {
		return fmt.Errorf("a missed slot and a run were both counted as number %d", m.Counting.Ordinal)
	}
	t.account.Miss(m.Count)
	return nil
}

// openTo catches up with openings, which are not in the log.
func (t *trial) openTo(opened int) error {
	if opened-t.account.Tally.Opened > maxOpen {
		return fmt.Errorf("it speaks of %d counted runs, and the log has shown only %d", opened, t.account.Tally.Opened)
	}
	for t.account.Tally.Opened < opened {
		t.account.Tally.Open()
	}
	return nil
}

// record takes in a receipt, as [promotion.Account.Record] does.
func (t *trial) record(p *receipts.Predicate, verdict readback.Verdict, was *promotion.Class) (promotion.Class, error) {
	c := p.Counting
	if c.Ordinal != 0 && (p.Negative || p.OpenedByClaim) {
		return 0, errors.New("it is counted, though it is a negative or its own claim opened it")
	}
	if err := t.openTo(max(c.Ordinal, c.Repeats)); err != nil {
		return 0, err
	}
	if c.Ordinal != 0 && was == nil && !t.account.Tally.IsOpen(c.Ordinal) {
		return 0, fmt.Errorf("another run was counted as number %d", c.Ordinal)
	}
	if p.Attempt.Retry {
		return promotion.Failed, nil
	}
	claim := cmp.Or(p.Claim, &receipts.Claim{})
	return t.account.Record(c, claim.By, was, promotion.OutcomeOf(c, claim.Status, verdict).From(claim.Inferred)), nil
}

// decision holds a decision's inputs against the log. That they give the decision was checked with its signature.
func (h *history) decision(d *receipts.Decision, digest string) error {
	t, err := h.trial(d.Family, d.Registration, d.Tuple)
	if err != nil {
		return err
	}
	stated := d.Evidence.Counts
	if err := t.openTo(stated.Runs + stated.Ahead.Runs + stated.Open - t.account.Tally.Unplaced); err != nil {
		return err
	}
	name := fmt.Sprintf("the %s of %q", d.Decision, record.RegistrationKey(d.Family, d.Registration))
	switch counts, bounds := t.account.Evidence().WithConvicted(stated.Ahead), d.Terms.Assess(d.Evidence); {
	case d.Follows != t.statement || d.Previous != t.last.Decision:
		return fmt.Errorf("%s does not follow the registration's previous leaf, so one was dropped or moved", name)
	case d.Terms != promotion.TermsOf(t.Registration) || d.Budget != t.Budget:
		return fmt.Errorf("%s was made on other terms than those registered", name)
	case counts != stated || d.Runs != counts.Runs || d.Failures != counts.Failures || d.Unknown != counts.Unknown:
		return fmt.Errorf("%s does not follow from the receipts: it rests on %+v, and they give %+v", name, stated, counts)
	case d.Evidence.Others != t.account.Evidence().Others:
		return fmt.Errorf("%s does not follow from the receipts of the other runs: it rests on %+v, and they give %+v", name, d.Evidence.Others, t.account.Evidence().Others)
	case math.Abs(bounds.Upper-d.Upper) > boundTolerance || math.Abs(bounds.Lower-d.Lower) > boundTolerance:
		return fmt.Errorf("%s states bounds of %v to %v, and its inputs give %v to %v", name, d.Lower, d.Upper, bounds.Lower, bounds.Upper)
	}
	if d.Decision == readback.Promote && t.promoted == 0 {
		t.promoted = d.Leaf
	}
	t.statement, t.last = digest, *d
	return nil
}

func (h *history) standings() (all []Standing) {
	for _, t := range h.order {
		s := Standing{Family: t.Family, Number: t.Number, Decision: t.last.Decision, Counts: t.account.Evidence().Counts}
		evidence := t.last.Evidence
		evidence.Counts, evidence.Others = s.Counts, t.account.Evidence().Others
		// The other inputs may have changed unlogged, so the receipts alone never make PROMOTE due.
		if due := promotion.TermsOf(t.Registration).Decide(evidence); due != readback.Promote && due.String() != s.Decision.String() {
			s.Due = due.String()
		}
		all = append(all, s)
	}
	return all
}
