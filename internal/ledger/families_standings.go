package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
	"github.com/readback/readback/promotion"
)

// decided decides afresh, so what it gives is never behind the counts, and is in the log before anyone sees it.
func (f *families) decided(t *writer.Tx, key string) (readback.Standing, progress, error) {
	p, err := f.decide(t, key)
	r, _ := f.registrations.Get(key)
	s := p.Standing(&r.Registration, p.evidence())
	s.Assessment, s.Retired = p.Assessment, p.Setting.Retired
	return s, p, err
}

// standing is decided for a person, who needs to know what to do about it.
func (f *families) standing(t *writer.Tx, key string) (readback.Standing, error) {
	s, p, err := f.decided(t, key)
	if s.Ahead > 0 {
		s.WaitingFor = openRun(t, s.Registration, p.Abandoned().Tally.Next())
	}
	return f.advise(s.Registration.Family, s), err
}

// openRun finds a counted run by its ordinal. Memory has all that are unfinished.
func openRun(t *writer.Tx, of *readback.Registration, ordinal int) *readback.OpenRun {
	r := t.FindRun(func(r *record.Record) bool {
		return r.Counting.Ordinal == ordinal && r.Counting.Registration == of.Number && r.Family == of.Family
	})
	if r == nil {
		return nil
	}
	return &readback.OpenRun{Run: r.ID, Ordinal: ordinal, OpenedAt: r.OpenedAt, Deadline: r.Deadline}
}

func (f *families) advise(family string, s readback.Standing) readback.Standing {
	if s.Decision == readback.Promote {
		return s
	}
	c := f.contracts.named(s.Contract)
	now := promotion.Situation{
		Family: family, Scheduled: scheduledAs(c, s.Versions), NoStart: !c.CanShowWorkLeft(), OneTask: c.HasOneTask(), Agents: f.tokens.ableToWork(s.Agents, c.Name),
	}
	if s.Retired != "" {
		number, _ := f.inForce.Get(tupleKey(readback.Tuple{ContractDigest: c.Digest, Versions: s.Versions, Semantics: contract.Semantics}))
		if r, known := f.registrations.Get(record.RegistrationKey(c.Family, number)); known && f.retirementOf(r) == "" {
			now.Family, now.Successor = c.Family, number
		}
	}
	return promotion.Advise(s, now)
}

// standingOf gives the standing of the registration that a run was opened under. If there was none, it is HOLD with no Registration.
func (f *families) standingOf(t *writer.Tx, r *record.Record) (readback.Standing, error) {
	if r.Counting.Registration == 0 {
		return readback.Standing{Tuple: r.Tuple(), Assessment: promotion.Unregistered()}, nil
	}
	s, _, err := f.decided(t, r.RegistrationKey())
	return s, err
}

func (f *families) unregistered(counts tally) readback.Standing {
	negatives, _ := f.calibrations.totals.Get(verifierKey(counts.ContractDigest, counts.Semantics))
	retired := f.retirement(counts.Tuple, 0)
	return f.advise(counts.Family, readback.Standing{
		Tuple: counts.Tuple, Counts: counts.Counts, Since: counts.Since, Retired: retired, Agents: counts.Agents,
		Assessment: promotion.Retire(promotion.Unregistered(), retired), Rates: counts.Outcomes.Rates(),
		Progress: readback.Gates{Negatives: negatives.Negatives - negatives.Overturned}, FalseAccepts: negatives.Accepted,
	})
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
	for _, c := range t.contracts.versions.Committed() {
		if wanted(c.Family) {
			byName[c.Family] = nil
		}
	}
	for key, counts := range t.families.tallies.Committed() {
		if _, registered := t.families.inForce.Committed()[key]; !registered && wanted(counts.Family) {
			byName[counts.Family] = append(byName[counts.Family], placed{t.families.unregistered(counts), counts.First, 0})
		}
	}
	for key, r := range t.families.registrations.Committed() {
		if !wanted(r.Family) {
			continue
		}
		s, err := t.families.standing(t.Tx, key)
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
	return opFamilies.Call(ctx, l.node, only)
}
