package audit

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math"

	"github.com/readback/readback"
	"github.com/readback/readback/ledger"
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

// A fingerprint stands for a run id or a digest, so that millions of runs fit in memory.
type fingerprint [16]byte

func fingerprintOf(text string) fingerprint {
	sum := sha256.Sum256([]byte(text))
	return fingerprint(sum[:])
}

// A chain is where a run's receipts have got to.
type chain struct {
	newest, part fingerprint
	class        promotion.Class
}

// A trial is a registration, followed through the log.
type trial struct {
	*readback.Registration
	tally promotion.Tally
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
	key := ledger.RegistrationKey(family, number)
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
	key := ledger.RegistrationKey(r.Family, r.Number)
	// A number that is used again would spend the same part of α twice.
	if h.trials[key] != nil || r.Number != 1 && h.trials[ledger.RegistrationKey(r.Family, r.Number-1)] == nil {
		return fmt.Errorf("registration %q is not its family's next", key)
	}
	h.trials[key] = &trial{Registration: r, tally: ledger.TermsOf(r).NewTally(), statement: digest}
	h.order = append(h.order, h.trials[key])
	return nil
}

func classOf(p *receipts.Predicate) promotion.Class {
	switch {
	case p.Verdict == readback.Refuted:
		return promotion.Failed
	case p.Counting.NeedsDone && (p.Claim == nil || p.Claim.Status != readback.StatusDone):
		return promotion.Unknown
	case p.Verdict == readback.Verified && !p.Counting.StartUnknown:
		return promotion.Clean
	}
	return promotion.Unknown
}

func (h *history) receipt(st *receipts.Statement) error {
	p := &st.Predicate
	run := fingerprintOf(string(p.Run))
	was, seen := h.chains[run]
	now := chain{fingerprintOf(st.Digest), fingerprintOf(fmt.Sprintf("%q %q %v", p.Family, p.Contract.Digest, p.Counting)), classOf(p)}
	switch {
	case seen && p.Supersedes == "":
		return fmt.Errorf("run %s has a second first receipt", p.Run)
	case p.Supersedes != "" && was.newest != fingerprintOf(p.Supersedes):
		return fmt.Errorf("run %s: it supersedes %s, which is not the run's previous receipt in the log, so one was dropped or moved", p.Run, p.Supersedes)
	case seen && was.part != now.part:
		return fmt.Errorf("run %s changed its contract or its part in promotion", p.Run)
	}
	if ordinal := p.Counting.Ordinal; ordinal != 0 {
		t, err := h.trial(p.Family, p.Counting.Registration, readback.Tuple{ContractDigest: p.Contract.Digest, Versions: p.Versions, Semantics: cmp.Or(p.OpenedUnder, p.Semantics)})
		switch {
		case err != nil:
		case p.Negative || p.OpenedByClaim:
			err = errors.New("it is counted, though it is a negative or its own claim opened it")
		case seen:
			now.class = t.tally.Worsen(ordinal, was.class, now.class)
		default:
			err = t.finish(ordinal, now.class)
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
	if t.tally.Opened >= m.Counting.Ordinal {
		return fmt.Errorf("a missed slot and a run were both counted as number %d", m.Counting.Ordinal)
	}
	t.tally.Miss(m.Count)
	return nil
}

// openTo catches up with openings, which are not in the log.
func (t *trial) openTo(opened int) error {
	if opened-t.tally.Opened > maxOpen {
		return fmt.Errorf("it speaks of %d counted runs, and the log has shown only %d", opened, t.tally.Opened)
	}
	for t.tally.Opened < opened {
		t.tally.Open()
	}
	return nil
}

func (t *trial) finish(ordinal int, class promotion.Class) error {
	if err := t.openTo(ordinal); err != nil {
		return err
	}
	if !t.tally.IsOpen(ordinal) {
		return fmt.Errorf("another run was counted as number %d", ordinal)
	}
	t.tally.Finish(ordinal, class)
	return nil
}

// decision holds a decision's inputs against the log. That they give the decision was checked with its signature.
func (h *history) decision(d *receipts.Decision, digest string) error {
	t, err := h.trial(d.Family, d.Registration, d.Tuple)
	if err != nil {
		return err
	}
	stated := d.Evidence.Counts
	if err := t.openTo(stated.Runs + stated.Ahead.Runs + stated.Open - t.tally.Unplaced); err != nil {
		return err
	}
	name := fmt.Sprintf("the %s of %q", d.Decision, ledger.RegistrationKey(d.Family, d.Registration))
	switch counts, bounds := t.tally.Counts().WithConvicted(stated.Ahead), d.Terms.Assess(d.Evidence); {
	case d.Follows != t.statement || d.Previous != t.last.Decision:
		return fmt.Errorf("%s does not follow the registration's previous leaf, so one was dropped or moved", name)
	case d.Terms != ledger.TermsOf(t.Registration) || d.Budget != t.Budget:
		return fmt.Errorf("%s was made on other terms than those registered", name)
	case counts != stated || d.Runs != counts.Runs || d.Failures != counts.Failures || d.Unknown != counts.Unknown:
		return fmt.Errorf("%s does not follow from the receipts: it rests on %+v, and they give %+v", name, stated, counts)
	case math.Abs(bounds.Upper-d.Upper) > boundTolerance || math.Abs(bounds.Lower-d.Lower) > boundTolerance:
		return fmt.Errorf("%s states bounds of %v to %v, and its inputs give %v to %v", name, d.Lower, d.Upper, bounds.Lower, bounds.Upper)
	}
	t.statement, t.last = digest, *d
	return nil
}

func (h *history) standings() (all []Standing) {
	for _, t := range h.order {
		s := Standing{Family: t.Family, Number: t.Number, Decision: t.last.Decision, Counts: t.tally.Counts()}
		evidence := t.last.Evidence
		evidence.Counts = s.Counts
		// The other inputs may have changed unlogged, so the receipts alone never make PROMOTE due.
		if due := ledger.TermsOf(t.Registration).Decide(evidence); due != readback.Promote && due.String() != s.Decision.String() {
			s.Due = due.String()
		}
		all = append(all, s)
	}
	return all
}
