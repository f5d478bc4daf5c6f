package record

import (
	"cmp"
	"strconv"

	"github.com/readback/readback"
	"github.com/readback/readback/promotion"
)

// RegistrationKey names a registration among those of all families.
func RegistrationKey(family string, number int) string { return family + "/" + strconv.Itoa(number) }

// RegistrationKey names the registration that the run was opened under.
func (r *Record) RegistrationKey() string { return RegistrationKey(r.Family, r.Counting.Registration) }

// Tuple is the versions under which the run counts.
func (r *Record) Tuple() readback.Tuple {
	return readback.Tuple{Contract: r.Contract, ContractDigest: r.ContractDigest, Versions: r.Versions, Semantics: r.Semantics}
}

func (r *Record) outcomeOf(verdict readback.Verdict) promotion.Outcome {
	claim := cmp.Or(r.Claim, &noClaim)
	return promotion.OutcomeOf(r.Counting, claim.Status, verdict).From(claim.Inferred)
}

var noClaim readback.Claim

// NewestOutcome is that of the newest receipt, which the run must have.
func (r *Record) NewestOutcome() promotion.Outcome {
	o := r.outcomeOf(*r.Verdict)
	if *r.Verdict == readback.Unknown {
		o.Cause = cmp.Or(r.FirstDoubt(), "review")
	}
	return o
}

// CountedOutcome is what a final receipt brings to a registration. A REFUTED that left the agent
// another attempt was not recorded, and counts from now on if the same attempt ends the run.
func (r *Record) CountedOutcome() promotion.Outcome {
	if *r.Class() == promotion.Failed {
		return r.outcomeOf(readback.Refuted)
	}
	return r.NewestOutcome()
}

// Class is the worst of the last attempt's receipts. It is nil until one of them is final.
func (r *Record) Class() *promotion.Class {
	if r.Verdict == nil || r.MayRetry() {
		return nil
	}
	worst := promotion.Clean
	for _, receipt := range r.AttemptReceipts() {
		worst = promotion.Worse(worst, r.outcomeOf(receipt.Verdict).Class)
	}
	return &worst
}

// CountsAs gives the ordinal at which the run counts, and as what.
// The verdict is nil if the run does not count, or has no receipt.
func (r *Record) CountsAs() (ordinal int, _ *readback.Verdict) {
	class := r.Class()
	if r.Retrying() {
		class = new(promotion.Failed)
	}
	if class != nil {
		if ordinal = promotion.CountsAt(r.Counting, *class); ordinal != 0 {
			return ordinal, new(class.Verdict())
		}
	}
	return r.Counting.Ordinal, nil
}
