package receipts

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/readback/readback"
)

// Finding is what one receipt is made from.
type Finding struct {
	// Run has its Verdict, Checks, Sources, Before and Effects set, and only the earlier Receipts.
	// Evidence digests are taken from it as they stand.
	Run  *readback.Run
	Salt string
	// SubjectDigest, in hex, stands in for the salt and the content of a run that was erased.
	SubjectDigest string
	// Semantics names the rules by which the contract was judged, and OpenedUnder those in force at opening.
	Semantics, OpenedUnder string
	// Addresses are those that the contract was applied with.
	Addresses map[string]string
	// Start is the sources as they were at opening.
	Start    []readback.Evidence
	Effects  readback.EffectsKnown
	IssuedAt time.Time
}

// Sign makes a receipt. The digest is that of its statement, by which a later receipt supersedes it.
// It refuses to sign VERIFIED over a finding that says otherwise.
func (s *Signer) Sign(f Finding) (bundle []byte, digest string, err error) {
	switch {
	case f.Run == nil || f.Run.Verdict == nil:
		return nil, "", errors.New("cannot sign a run that has no verdict")
	case f.Salt == "" && f.SubjectDigest == "":
		return nil, "", errors.New("cannot sign without a salt: the subject could be guessed")
	}
	predicate := f.predicate()
	if err := predicate.validate(); err != nil {
		return nil, "", fmt.Errorf("cannot sign run %s: %w", f.Run.ID, err)
	}
	if f.SubjectDigest != "" {
		return s.attestDigest(subjectName(f.Run), f.SubjectDigest, PredicateType, predicate)
	}
	subject, err := encodeSubject(f.Run, f.Salt)
	if err != nil {
		return nil, "", fmt.Errorf("encode the subject of run %s: %w", f.Run.ID, err)
	}
	return s.attest(subjectName(f.Run), subject, PredicateType, predicate)
}

func (f Finding) predicate() *Predicate {
	run := f.Run
	p := &Predicate{
		Run:           run.ID,
		Verdict:       *run.Verdict,
		Semantics:     f.Semantics,
		Contract:      Contract{Name: run.Contract, Digest: run.ContractDigest},
		Family:        run.Family,
		Versions:      run.Versions,
		Negative:      run.Negative,
		OpenedBy:      run.OpenedBy,
		OpenedAt:      run.OpenedAt.UTC(),
		OpenedByClaim: run.OpenedByClaim,
		Deadline:      run.Deadline.UTC(),
		Counting:      run.Counting,
		Attempt:       attemptsOf(run),
		Checks:        make([]Check, len(run.Checks)),
		Sources:       sources(run.Sources),
		Before:        sources(run.Before),
		Effects: Effects{
			Known:         cmp.Or(f.Effects, readback.EffectsUnobserved),
			Account:       run.Account,
			ForbiddenSeen: slices.ContainsFunc(run.Effects, func(e readback.Effect) bool { return e.Forbidden }),
		},
		IssuedAt: f.IssuedAt.UTC(),
		Review:   f.review(),
		Change:   ChangeOf(run.Change),
	}
	if !run.Sensitive {
		p.Contract.Addresses = f.Addresses
		for i, e := range run.Sources {
			p.Sources[i].Tree = e.Tree
		}
	}
	p.Cause, p.New = run.Cause, run.New
	if run.New != "" {
		p.Start = sources(f.Start)
	}
	if f.OpenedUnder != f.Semantics {
		p.OpenedUnder = f.OpenedUnder
	}
	if l := run.Lasts; l != nil && (run.AwaitsLasting() || l.Issued == len(run.Receipts)+1) {
		p.LastsUntil = l.DueAt.UTC()
	}
	if c := run.Claim; c != nil {
		p.Claim = &Claim{Status: c.Status, By: c.By, At: c.At.UTC(), Inferred: c.Inferred}
	}
	for i, c := range run.Checks {
		p.Checks[i] = Check{Name: c.Name, Result: c.Result}
	}
	if n := len(run.Receipts); n > 0 {
		p.Supersedes = run.Receipts[n-1].Digest
	}
	return p
}

func sources(evidence []readback.Evidence) []Source {
	out := make([]Source, len(evidence))
	for i, e := range evidence {
		out[i] = Source{Name: e.Name, Rung: e.Rung, Resolved: e.Resolved, Reason: e.Reason, ReadAt: e.ReadAt.UTC(), Whole: e.Whole, Fresh: e.Fresh, Digest: e.Digest}
		for _, a := range e.Tried {
			out[i].Tried = append(out[i].Tried, Attempt{Rung: a.Rung, Reason: a.Reason})
		}
		for _, a := range e.Attachments {
			out[i].Attachments = append(out[i].Attachments, Attachment{Name: a.Name, Digest: a.Digest})
		}
	}
	return out
}

// validate is the last guard against a wrong VERIFIED, on signing and on checking.
func (p *Predicate) validate() error {
	if p.Run == "" {
		return errors.New("it names no run")
	}
	if err := cmp.Or(p.validateChange(), p.validateAttempt()); err != nil {
		return err
	}
	if p.Verdict != readback.Verified {
		return nil
	}
	if p.Review != nil && p.Review.Action == readback.ReviewOverturn {
		return errors.New("it says VERIFIED on a reviewer's word")
	}
	if p.Cause != "" || p.New == readback.NewAlreadyTrue {
		return fmt.Errorf("it says VERIFIED though it states %s", cmp.Or(p.Cause, readback.CauseAlreadyTrue))
	}
	if p.Effects.Account.Gap() {
		return fmt.Errorf("it says VERIFIED though the agent's account is %s", p.Effects.Account)
	}
	if p.Effects.ForbiddenSeen {
		return errors.New("it says VERIFIED though a forbidden effect was seen")
	}
	for _, c := range p.Checks {
		if c.Result != readback.Pass {
			return fmt.Errorf("it says VERIFIED though check %q ended %s", c.Name, c.Result)
		}
	}
	for _, s := range p.Sources {
		if !s.Resolved {
			return fmt.Errorf("it says VERIFIED though source %q is unresolved", s.Name)
		}
	}
	return nil
}
