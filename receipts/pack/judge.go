package pack

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/receipts"
	"github.com/readback/readback/verifiers/rungs"
)

var errUnloadable = errors.New("this build cannot load the contract")

// A retrial holds a run's receipts against the subject, contract and evidence in its pack.
type retrial struct {
	*reader
	run  *readback.Run
	salt string
	// claims is by attempt. The run has none.
	claims map[int]*readback.Claim
	// contract is nil until a receipt needs it, as one judged by other rules may not parse.
	contract *contract.Contract
	text     []byte
}

// retry takes the contract and the subjects, which may differ only in their claims.
func (r *reader) retry() (t *retrial, err error) {
	t = &retrial{reader: r, claims: map[int]*readback.Claim{}}
	var objective []byte
	for _, receipt := range r.Receipts {
		p := &receipt.Predicate
		name := subjectNameOf(p.Attempt.Number, r.Newest().Predicate.Attempt.Number)
		subject, err := r.take(name)
		if err != nil {
			return nil, err
		}
		if err := receipt.CheckSubject(subject); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if t.run, t.salt, err = receipts.ReadSubject(subject); err != nil {
			return nil, err
		}
		if t.run.ID != p.Run || t.run.ContractDigest != p.Contract.Digest || status(t.run.Claim) != statedStatus(p.Claim) {
			return nil, errors.New("the subject and the receipts name another run, contract or claim status")
		}
		t.claims[p.Attempt.Number], t.run.Claim = t.run.Claim, nil
		unclaimed := receipts.Subject(t.run, t.salt)
		if objective != nil && !bytes.Equal(unclaimed, objective) {
			return nil, fmt.Errorf("%s has another objective than the attempt before it", name)
		}
		objective = unclaimed
	}
	if t.text, err = r.take(contractName); err != nil {
		return nil, err
	}
	if got := digestOf(t.text); got != t.run.ContractDigest {
		return nil, fmt.Errorf("%s is %s, and the run was bound to %s", contractName, got, t.run.ContractDigest)
	}
	return t, nil
}

func status(c *readback.Claim) readback.Status {
	if c == nil {
		return ""
	}
	return c.Status
}

func statedStatus(c *receipts.Claim) readback.Status {
	if c == nil {
		return ""
	}
	return c.Status
}

// judge checks a receipt's digests and gives the verdict of its evidence, which is nil
// if the receipt was judged by rules that this build does not have.
func (t *retrial) judge(p *receipts.Predicate) (*readback.Verdict, error) {
	before, err := t.evidence(p.Before)
	if err != nil {
		return nil, err
	}
	sources, err := t.evidence(p.Sources)
	if err != nil {
		return nil, err
	}
	start, err := t.evidence(p.Start)
	if err != nil {
		return nil, err
	}
	baselines, err := t.baselines(p.Change)
	if err != nil || p.Semantics != contract.Semantics {
		return nil, err
	}
	if p.Cause == readback.CauseUnloadable {
		return new(readback.Unknown), nil
	}
	if t.contract == nil {
		if t.contract, err = rungs.Format.Load(t.text); err != nil {
			return nil, fmt.Errorf("%w: %w", errUnloadable, err)
		}
	}
	if allowed := max(p.Attempt.Allowed, 1); allowed != t.contract.Attempts {
		return nil, fmt.Errorf("it allows %d attempts, and the contract %d", allowed, t.contract.Attempts)
	}
	if stated := p.Contract.Addresses; stated != nil && !maps.Equal(stated, t.contract.Deployment) {
		return nil, errors.New("its addresses are not those of the contract")
	}
	facts := contract.Facts{Key: t.run.Key, OpenedAt: t.run.OpenedAt, Params: t.run.Params, Claim: t.claims[p.Attempt.Number], Before: before, Baselines: baselines}
	j := t.contract.JudgeRun(facts, contract.Opening{ByClaim: p.OpenedByClaim, Sources: start}, sources)
	if !slices.EqualFunc(j.Checks, p.Checks, func(c readback.Check, stated receipts.Check) bool { return c.Name == stated.Name }) ||
		!slices.EqualFunc(j.Sources, p.Sources, func(e readback.Evidence, stated receipts.Source) bool { return e.Name == stated.Name }) {
		return nil, errors.New("its checks and sources are not those of the contract")
	}
	for i, c := range j.Checks {
		if stated := p.Checks[i].Result; c.Result != stated {
			return nil, fmt.Errorf("it says that check %q ended %s, but the evidence gives %s: %s", c.Name, stated, c.Result, c.Detail)
		}
	}
	for i, e := range j.Sources {
		if stated := p.Sources[i].Resolved; e.Resolved != stated {
			return nil, fmt.Errorf("it says resolved: %t of source %q, but the evidence gives %t", stated, e.Name, e.Resolved)
		}
	}
	// A receipt states nothing of the start if no verifier lived to report.
	if p.New != "" && j.New != p.New {
		return nil, fmt.Errorf("it says new: %q, but the evidence of the start gives %q", p.New, j.New)
	}
	if p.Cause == readback.CauseAlreadyTrue && j.Cause != p.Cause {
		return nil, fmt.Errorf("it states the cause %s, which the evidence does not give", p.Cause)
	}
	if err := sameChange(p.Change, j.Change); err != nil {
		return nil, err
	}
	if p.Cause == readback.CauseIdle {
		if !j.Idle {
			return nil, errors.New("it says that nothing was done, which the evidence does not show")
		}
		return new(readback.Unknown), nil
	}
	return &j.Verdict, nil
}

// evidence gives sources as the judge saw them, from nothing but what a receipt states and digests.
func (t *retrial) evidence(sources []receipts.Source) (all []readback.Evidence, err error) {
	for _, s := range sources {
		e := readback.Evidence{Name: s.Name, Resolved: s.Resolved, Reason: s.Reason, Rung: s.Rung, ReadAt: s.ReadAt, Whole: s.Whole, Fresh: s.Fresh}
		for _, a := range s.Tried {
			e.Tried = append(e.Tried, readback.Attempt{Rung: a.Rung, Reason: a.Reason})
		}
		if s.Digest != "" {
			if e.Value, err = t.digested(valueName(s.Name, s.Digest), s.Digest); err != nil {
				return nil, err
			}
		}
		for _, a := range s.Attachments {
			if _, err := t.digested(attachmentName(s.Name, a.Name, a.Digest), a.Digest); err != nil {
				return nil, err
			}
		}
		all = append(all, e)
	}
	return all, nil
}

func (t *retrial) digested(name, digest string) ([]byte, error) {
	data, err := t.take(name)
	if err == nil && receipts.Digest(t.salt, data) != digest {
		return nil, fmt.Errorf("%s does not have the digest that the receipt states", name)
	}
	return data, err
}

// account holds a receipt's verdict against that of its evidence, if it was judged. Only what
// the receipt itself states can excuse a difference, and nothing excuses a VERIFIED.
func account(p, previous *receipts.Predicate, judged *readback.Verdict) (because string, _ error) {
	want := judged
	switch review := p.Review; {
	case review != nil && previous == nil:
		return "", errors.New("it states a review, and there was no receipt to review")
	case p.Effects.ForbiddenSeen:
		want, because = new(readback.Refuted), "a forbidden effect was seen"
	case previous != nil && previous.Effects.ForbiddenSeen:
		return "", errors.New("it leaves out the forbidden effect that the receipt before it states")
	case p.Cause == readback.CauseUnobserved && p.Effects.Account.Gap() && (judged == nil || *judged == readback.Verified):
		want, because = new(readback.Unknown), "the agent's account is "+string(p.Effects.Account)
	case review == nil || review.Action == readback.ReviewReread:
	case review.Action == readback.ReviewConfirm:
		want, because = &previous.Verdict, review.By+" confirmed the verdict before it"
	case review.Action == readback.ReviewOverturn && previous.Verdict == readback.Verified:
		want, because = new(readback.Refuted), review.By+" overturned VERIFIED"
	case review.Action == readback.ReviewOverturn && previous.Verdict == readback.Refuted:
		want, because = new(readback.Unknown), review.By+" overturned REFUTED"
	default:
		return "", fmt.Errorf("it states the review %q, which cannot follow %s", review.Action, previous.Verdict)
	}
	switch {
	case judged != nil && p.Verdict != *judged && (because == "" || p.Verdict == readback.Verified):
		return "", fmt.Errorf("it says %s, but the evidence gives %s", p.Verdict, judged)
	case want != nil && p.Verdict != *want:
		return "", fmt.Errorf("it says %s, but %s, which gives %s", p.Verdict, because, want)
	case judged != nil && p.Verdict == *judged:
		return "", nil
	}
	return because, nil
}
