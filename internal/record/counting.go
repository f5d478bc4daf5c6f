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
	return promotion.OutcomeOf(r.Counting, cmp.Or(r.Claim, &noClaim).Status, verdict)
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

// Class is the worst of the run's receipts. It is nil before the first.
func (r *Record) Class() *promotion.Class {
	if len(r.Receipts) == 0 {
		return nil
	}
	worst := promotion.Clean
	for _, receipt := range r.Receipts {
		worst = promotion.Worse(worst, r.outcomeOf(receipt.Verdict).Class)
	}
	return &worst
}

// CountsAs gives the ordinal at which the run counts, and as what.
// The verdict is nil if the run does not count, or has no receipt.
func (r *Record) CountsAs() (ordinal int, _ *readback.Verdict) {
	if class := r.Class(); class != nil {
		if ordinal = promotion.CountsAt(r.Counting, *class); ordinal != 0 {
			return ordinal, new(class.Verdict())
		}
	}
	return r.Counting.Ordinal, nil
}
