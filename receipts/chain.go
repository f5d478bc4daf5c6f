package receipts

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/readback/readback"
)

// A Link is where a run's chain of receipts has got to. The zero Link comes before the first receipt.
// It holds only fingerprints, so that an audit can keep one for each of millions of runs.
type Link struct {
	digest, subject, part fingerprint
	leaf                  uint64
	attempt               int32
	retry                 bool
}

// Retry reports whether the receipt left the agent another attempt.
func (l Link) Retry() bool { return l.retry }

// SameAttempt reports whether two links of a chain judge one claim.
func (l Link) SameAttempt(other Link) bool { return l.attempt == other.attempt }

type fingerprint [16]byte

func fingerprintOf(format string, args ...any) fingerprint {
	sum := sha256.Sum256(fmt.Appendf(nil, format, args...))
	return fingerprint(sum[:])
}

// LinkOf begins in the middle of a chain, at the receipt in that leaf of the log. It checks nothing.
func LinkOf(st *Statement, leaf uint64) Link {
	p := &st.Predicate
	claim := cmp.Or(p.Claim, &Claim{})
	// A model may come to light after the first receipt. All else about a run's part is settled when it opens.
	part := p.Counting
	part.UndeclaredModel = ""
	return Link{
		digest:  fingerprintOf("%s", st.Digest),
		subject: fingerprintOf("%q %q %q %q %q", p.Run, st.SubjectDigest, p.Contract, claim.Status, claim.Inferred),
		part:    fingerprintOf("%q %q %d %q %#v", p.Run, p.Contract, p.Attempt.Allowed, p.Family, part),
		leaf:    leaf,
		attempt: int32(min(p.Attempt.Number, math.MaxInt32)), //nolint:gosec // a receipt that verifies has no negative number
		retry:   p.Attempt.Retry,
	}
}

// Next checks that the receipt in that leaf of the log may come after l. These are the only rules of a chain:
// a pack, the audit, the dashboard and `readback verify` all go by them.
func (l Link) Next(st *Statement, leaf uint64) (Link, error) {
	next, supersedes := LinkOf(st, leaf), st.Predicate.Supersedes
	switch first := l == (Link{}); {
	case first && supersedes == "" && next.attempt > 1:
		return l, fmt.Errorf("it is a first receipt, and judges attempt %d", next.attempt)
	case first && supersedes == "":
	case first:
		return l, fmt.Errorf("it supersedes %s, which was dropped or is not the run's previous receipt", supersedes)
	case supersedes == "":
		return l, errors.New("it is a second first receipt")
	case fingerprintOf("%s", supersedes) != l.digest || leaf <= l.leaf:
		return l, fmt.Errorf("it supersedes %s, which is not the run's previous receipt in the log, so one was dropped or moved", supersedes)
	case !l.SameAttempt(next) && (!l.retry || next.attempt != l.attempt+1):
		return l, fmt.Errorf("it judges attempt %d, which the receipt before it does not allow", next.attempt)
	case l.SameAttempt(next) && next.retry:
		return l, errors.New("it gives the agent another attempt without judging a new one")
	case l.SameAttempt(next) && next.subject != l.subject:
		return l, errors.New("it is about another run, claim or contract than the one before it")
	case next.part != l.part:
		return l, errors.New("it gives the run another part in promotion than the one before it")
	}
	return next, nil
}

// checkListed holds a receipt against entry i of a run's list of receipts, which is not signed.
func (st *Statement) checkListed(run *readback.Run, i int) error {
	previous := ""
	if i > 0 {
		previous = run.Receipts[i-1].Digest
	}
	switch p := &st.Predicate; {
	case p.Run != run.ID || st.Digest != run.Receipts[i].Digest:
		return errors.New("the log holds another receipt than the one on record")
	case p.Supersedes != previous:
		return errors.New("it does not supersede the receipt before it")
	case p.Verdict != run.Receipts[i].Verdict, isCurrent(run, i) && (run.Verdict == nil || *run.Verdict != p.Verdict):
		return fmt.Errorf("the signed verdict is %s", p.Verdict)
	case max(p.Attempt.Number, 1) != run.AttemptOf(i+1), isCurrent(run, i) && p.Attempt != attemptsOf(run):
		return errors.New("it states other attempts than the run has")
	}
	return nil
}

// isCurrent reports whether the run's verdict, checks and sources are those of entry i of its receipts.
func isCurrent(run *readback.Run, i int) bool {
	return i == len(run.Receipts)-1 && i >= len(run.EarlierAttempts())
}

// SupersededBy gives the run's newest receipt, or nil if that is st. It believes none of the run's list:
// open must fetch receipt n, counted from 1, and check its signature, and each must continue the chain.
func (st *Statement) SupersededBy(run *readback.Run, open func(n int) (*Statement, error)) (newest *readback.Receipt, _ error) {
	at := slices.IndexFunc(run.Receipts, func(r readback.Receipt) bool { return r.Digest == st.Digest })
	if at < 0 {
		return nil, fmt.Errorf("the signature holds, but the server has no such receipt for run %s", run.ID)
	}
	if err := st.checkListed(run, at); err != nil {
		return nil, fmt.Errorf("the signature holds, but the server's record of run %s differs: %w", run.ID, err)
	}
	link := LinkOf(st, run.Receipts[at].Leaf)
	for i := at + 1; i < len(run.Receipts); i++ {
		newest = &run.Receipts[i]
		later, err := open(i + 1)
		if err == nil {
			link, err = link.Next(later, newest.Leaf)
		}
		if err == nil {
			err = later.checkListed(run, i)
		}
		if err != nil {
			return nil, fmt.Errorf("the server lists a later receipt, number %d: %w", i+1, err)
		}
	}
	return newest, nil
}

// A Head is a log's keys and its newest signed checkpoint.
type Head struct {
	Keys       *Keyring
	Checkpoint []byte
}

// A Logged is a bundle, with the proof of its place in the log.
type Logged struct {
	Bundle []byte
	Proof  Inclusion
}

// Prove checks that the bundle is that leaf of the log.
func (h Head) Prove(l Logged, leaf uint64) error {
	log, err := h.Keys.OpenLatest(h.Checkpoint)
	if err != nil {
		return err
	}
	if l.Proof.Leaf != leaf {
		return fmt.Errorf("the proof is of leaf %d, and the record names leaf %d", l.Proof.Leaf, leaf)
	}
	return l.Proof.Check(log, l.Bundle)
}

// A Chain is what a stored run is checked against.
type Chain struct {
	Head
	// Receipts are the run's newest few, oldest first.
	Receipts []Logged
	// Subject is that of the newest receipt. It is nil if the claim is withheld, and is then not compared.
	Subject []byte
}

// Checked is what came of checking one receipt. If Signature fails, Record is not checked, and is nil.
type Checked struct{ Signature, Log, Record error }

// Check holds a run against its chain, and gives a result for each of c.Receipts. The run must list at least as many.
func (c Chain) Check(run *readback.Run) []Checked {
	checked := make([]Checked, len(c.Receipts))
	var link Link
	for j, logged := range c.Receipts {
		i := len(run.Receipts) - len(c.Receipts) + j
		leaf := run.Receipts[i].Leaf
		st, err := Verify(logged.Bundle, c.Keys.At(leaf))
		checked[j] = Checked{Signature: err, Log: c.Prove(logged, leaf)}
		if err != nil {
			link = Link{}
			continue
		}
		checked[j].Record = c.checkRecord(run, i, st, link)
		link = LinkOf(st, leaf)
	}
	return checked
}

// checkRecord takes the zero Link for a previous receipt that is not at hand.
func (c Chain) checkRecord(run *readback.Run, i int, st *Statement, previous Link) error {
	if err := st.checkListed(run, i); err != nil {
		return err
	}
	if previous != (Link{}) {
		if _, err := previous.Next(st, run.Receipts[i].Leaf); err != nil {
			return err
		}
	}
	sameCheck := func(a Check, b readback.Check) bool { return a.Name == b.Name && a.Result == b.Result }
	sameSource := func(a Source, b readback.Evidence) bool {
		return a.Name == b.Name && a.Resolved == b.Resolved && a.Digest == b.Digest
	}
	p := &st.Predicate
	states := func(checks []readback.Check, sources []readback.Evidence) bool {
		return slices.EqualFunc(p.Checks, checks, sameCheck) && slices.EqualFunc(p.Sources, sources, sameSource)
	}
	if earlier := run.EarlierAttempts(); isCurrent(run, i) && !states(run.Checks, run.Sources) || i < len(earlier) && !states(earlier[i].Checks, earlier[i].Sources) {
		return errors.New("it states other checks or sources than the run has")
	}
	if c.Subject == nil || run.AttemptOf(i+1) != run.AttemptOf(len(run.Receipts)) {
		return nil
	}
	return st.CheckSubject(c.Subject)
}
