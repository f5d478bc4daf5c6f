package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/promotion"
)

// standing decides afresh, so what it gives is never behind the counts, and is in the log before anyone sees it.
func (t *tx) standing(key string) (readback.Standing, error) {
	p, err := t.decide(key)
	r, _ := t.registrations.get(key)
	e := p.evidence()
	return readback.Standing{
		Tuple: r.Tuple, Since: r.RegisteredAt, Registration: &r.Registration, Retired: p.Setting.Retired, Assessment: p.Assessment,
		Counts: readback.Counts{
			Runs: e.Runs, Verified: e.Runs - e.Failures - e.Unknown, Failures: e.Failures, Unknown: e.Unknown,
			FalseDone: p.Outcomes.FalseDone, Unfinished: e.Open,
		},
		Ahead: e.Ahead.Runs, Rates: p.Outcomes.rates(), Uncounted: p.Uncounted, UncountedFailures: p.UncountedFailures,
		Convicted: e.Ahead.Convicted, FalseAccepts: e.FalseAccepts, Missed: p.Outcomes.UnknownBy[causeMissed],
		Progress: readback.Gates{ScheduledRuns: e.Scheduled, Negatives: e.GateNegatives(), Labels: e.Labels},
		Alarms:   readback.Alarms{Failure: e.FailureAlarm, Blind: e.BlindAlarm || e.Ahead.Alarm},
	}, err
}

// standingOf gives the standing of the registration that a run was opened under. If there was none, it is HOLD with no Registration.
func (t *tx) standingOf(r *Record) (readback.Standing, error) {
	if r.Counting.Registration == 0 {
		return t.unregistered(tally{Tuple: r.tuple()}), nil
	}
	return t.standing(r.registrationKey())
}

// Unregistered is the assessment of a tuple that has no registration.
func Unregistered() readback.Assessment { return published(promotion.Unregistered(), "") }

func (t *tx) unregistered(counts tally) readback.Standing {
	negatives, _ := t.calibrated.get(verifierKey(counts.ContractDigest, counts.Semantics))
	retired := t.retirement(counts.Tuple, 0)
	return readback.Standing{
		Tuple: counts.Tuple, Counts: counts.Counts, Since: counts.Since, Retired: retired,
		Assessment: published(promotion.Unregistered(), retired), Rates: counts.Outcomes.rates(),
		Progress: readback.Gates{Negatives: negatives.Negatives - negatives.Overturned}, FalseAccepts: negatives.Accepted,
	}
}

func (o outcomes) rates() readback.Rates {
	finished := float64(max(1, o.Finished))
	rates := readback.Rates{FalseDoneRate: float64(o.FalseDone) / finished, UnknownRates: map[string]float64{}}
	for reason, n := range o.UnknownBy {
		rates.UnknownRates[reason] = float64(n) / finished
	}
	return rates
}

var opFamilies = defineCommand("families", func(t *tx, only string) ([]readback.Family, error) {
	// A registration comes after the run at its position, and registrations at one position go by number.
	type placed struct {
		readback.Standing
		position uint64
		number   int
	}
	byName := map[string][]placed{}
	wanted := func(family string) bool { return only == "" || family == only }
	for _, c := range t.contracts.committed {
		if wanted(c.Family) {
			byName[c.Family] = nil
		}
	}
	for key, counts := range t.tallies.committed {
		if _, registered := t.inForce.committed[key]; !registered && wanted(counts.Family) {
			byName[counts.Family] = append(byName[counts.Family], placed{t.unregistered(counts), counts.First, 0})
		}
	}
	for key, r := range t.registrations.committed {
		if !wanted(r.Family) {
			continue
		}
		s, err := t.standing(key)
		if err != nil {
			return nil, err
		}
		byName[r.Family] = append(byName[r.Family], placed{s, r.After, r.Number})
	}
	var families []readback.Family
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		family := readback.Family{Name: name}
		slices.SortFunc(byName[name], func(a, b placed) int { return cmp.Or(cmp.Compare(b.position, a.position), b.number-a.number) })
		for _, s := range byName[name] {
			family.Registrations = append(family.Registrations, s.Standing)
		}
		families = append(families, family)
	}
	return families, nil
})

// Families gives each family's standings: all families, or only the one named.
func (l *Ledger) Families(ctx context.Context, only string) ([]readback.Family, error) {
	return opFamilies.call(ctx, l, only)
}
