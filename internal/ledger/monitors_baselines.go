package ledger

import (
	"context"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
)

// baselineKey names the entry that holds the last slot to have read a watched source whole.
// The entry is only that run's id, so sealing and erasure have nothing to reach in it.
func baselineKey(monitor, source string) string { return monitor + "/" + source }

// takeBaselines waits for the monitor's earlier slots, and then finds what this run is compared with. It fails only when ctx ends.
func (v *verification) takeBaselines(ctx context.Context) error {
	if !v.contract.IsMonitor() {
		return nil
	}
	for _, id := range v.earlierSlots() {
		if finished := v.WhenFinished(id); finished != nil {
			select {
			case <-finished:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	// Its only failure is a store that is away, which the lookup logs.
	for v.loadBaselines(ctx) != nil {
		if !writer.Pause(ctx, retryAfter) {
			return ctx.Err()
		}
	}
	return nil
}

func (v *verification) earlierSlots() (ids []readback.RunID) {
	if v.run.Slot == nil {
		return nil
	}
	v.RLock()
	defer v.RUnlock()
	for r := range v.Runs() {
		if r.Slot != nil && r.Contract == v.run.Contract && r.Position < v.run.Position && len(r.Receipts) == 0 {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

func (v *verification) loadBaselines(ctx context.Context) (err error) {
	v.comparedWith, v.salts = nil, map[readback.RunID]string{}
	var r *record.Record
	for _, source := range v.contract.Watched() {
		v.RLock()
		id, has := v.monitors.baselines.Committed()[baselineKey(v.run.Contract, source)]
		v.RUnlock()
		if !has {
			continue
		}
		if r == nil || r.ID != id {
			if r, err = v.Record(ctx, id); err != nil {
				return err
			}
		}
		b := contract.Baseline{Source: source, Baseline: readback.Baseline{Run: id}}
		if r != nil {
			if !v.contract.Continues(v.committedContract(r), source, v.run.Params, r.Params) {
				b.Redefined = true
				v.comparedWith = append(v.comparedWith, b)
				continue
			}
			e := r.Sources[slices.IndexFunc(r.Sources, func(e readback.Evidence) bool { return e.Name == source })]
			b.ReadAt, b.Fallback, b.Digest, b.Value = e.ReadAt.UTC(), len(e.Tried), e.Digest, e.Value
			b.OutOfStep = movedUnreported(r, source) || v.agentWorkedSince(id)
			if !r.Erased {
				v.salts[id] = r.Salt
			}
		}
		v.comparedWith = append(v.comparedWith, b)
	}
	return nil
}

// movedUnreported reports whether a slot leaves a source's baseline ahead of what its agent last reported on.
func movedUnreported(r *record.Record, source string) bool {
	if r.Unattended() || r.Change == nil {
		return false
	}
	reported := r.Claim != nil && r.Claim.Status == readback.StatusDone
	return slices.ContainsFunc(r.Checks, moved) || slices.ContainsFunc(r.Change.Sources, func(c readback.Comparison) bool {
		switch {
		case c.Name != source:
			return false
		case !reported:
			return c.Result != readback.Unchanged || c.Baseline.OutOfStep
		}
		// A report that could not be judged may be of either reading.
		return c.Result != readback.Unchanged && r.Receipts[0].Verdict == readback.Unknown && changedSinceOpening(r, source)
	})
}

func moved(c readback.Check) bool { return c.Doubt == readback.DoubtMoved }

func changedSinceOpening(r *record.Record, source string) bool {
	named := func(e readback.Evidence) bool { return e.Name == source }
	i := slices.IndexFunc(r.Start, named)
	return i >= 0 && r.Start[i].Digest != r.Sources[slices.IndexFunc(r.Sources, named)].Digest
}

// agentWorkedSince reports whether a slot lies between a baseline and this one. That slot could not
// read the source, but its agent may have, and will not report the same change again.
func (v *verification) agentWorkedSince(baseline readback.RunID) bool {
	if v.run.Slot == nil || v.run.Agent == readback.Scheduler {
		return false
	}
	v.RLock()
	defer v.RUnlock()
	passed := false
	for _, s := range v.monitors.entries.Committed()[v.run.Contract].Recent {
		if passed && s.Run != "" {
			return s.Run != baseline
		}
		passed = passed || s.Run == v.run.ID
	}
	return true // the slot before is no longer at hand
}

// moveBaselines is staged with a slot's first receipt, so no crash can report a change twice or never.
func (ms *monitors) moveBaselines(r *record.Record) {
	if r.Slot == nil || r.Change == nil || len(r.Receipts) != 1 {
		return
	}
	for _, c := range r.Change.Sources {
		if c.Advances() {
			ms.baselines.Put(baselineKey(r.Contract, c.Name), r.ID)
		}
	}
}

// isBaseline reports whether the monitor's next slot will be compared with the run.
func (ms *monitors) isBaseline(r *record.Record) bool {
	if r.Slot == nil || r.Change == nil {
		return false
	}
	c := ms.contracts.named(r.Contract)
	return c != nil && slices.ContainsFunc(c.Watched(), func(source string) bool {
		id, _ := ms.baselines.Get(baselineKey(r.Contract, source))
		return id == r.ID && c.Continues(ms.contracts.of(r), source, nil, nil)
	})
}

// worthRereading reports whether reading again could tell more than an UNKNOWN does.
func worthRereading(j readback.Judgement) bool {
	if j.Cause != "" || slices.ContainsFunc(j.Checks, moved) {
		return false
	}
	return j.Change == nil ||
		slices.ContainsFunc(j.Sources, func(e readback.Evidence) bool { return !e.Resolved }) ||
		slices.ContainsFunc(j.Checks, func(c readback.Check) bool { return c.Doubt != "" && c.Doubt != readback.DoubtBaseline })
}
