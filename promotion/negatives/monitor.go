package negatives

import (
	"fmt"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/contract"
)

const (
	// maxAlterations is for each watched source, over a whole calibration.
	maxAlterations = 1000
	// alterationBytes bounds the evidence that is judged for each watched source, once it has had minAlterations.
	alterationBytes = 128 << 20
	minAlterations  = 30
)

// effort is what a calibration has spent on one watched source.
type effort struct {
	made  map[string]bool
	bytes int
}

func (e *effort) spent() bool {
	return len(e.made) >= maxAlterations || len(e.made) >= minAlterations && e.bytes > alterationBytes
}

// replayMonitor compares a run's evidence with altered copies of itself.
func (c *Calibrator) replayMonitor(r *Recording) (cases []Case) {
	facts, size := r.Facts(), 0
	for _, e := range r.Sources {
		facts.Baselines = append(facts.Baselines, contract.Baseline{Source: e.Name, Value: e.Value, Baseline: readback.Baseline{Fallback: len(e.Tried)}})
		size += len(e.Value)
	}
	// If the evidence differs even from itself, catching a change to it shows nothing.
	control := c.contract.Judge(facts, r.Sources)
	if control.Change.Result != readback.Unchanged {
		return nil
	}
	c.Report.Runs++
	try := func(facts contract.Facts, replay Replay, id string) {
		var j readback.Judgement
		if replay.Skipped == "" {
			j = c.contract.Judge(facts, replay.Sources)
		}
		if found, counted := c.count(r, replay, c.row(replay), Case{ID: id, Accepted: !noticed(control, j, replay.Kind)}, settled(j)); counted {
			cases = append(cases, found)
		}
	}
	for _, source := range c.contract.Watched() {
		if c.efforts[source] == nil {
			c.efforts[source] = &effort{made: map[string]bool{}}
		}
		e, i := c.efforts[source], index(r.Sources, source)
		for a := range c.contract.Alterations(source, r.Sources[i].Value) {
			if e.spent() {
				break
			}
			// The same change to the same item is one case, however many days it could be made on.
			if e.made[a.Change] {
				continue
			}
			e.made[a.Change], e.bytes = true, e.bytes+size
			altered, replay := facts, Replay{Kind: a.Kind, Fault: source, Change: a.Change, Sources: slices.Clone(r.Sources)}
			altered.Baselines = slices.Clone(facts.Baselines)
			altered.Baselines[i].Value, replay.Sources[i].Value = a.Values()
			try(altered, replay, identity(fmt.Sprintf("%s %s", a.Kind, a.Change), nil))
		}
	}
	for _, f := range c.contract.Faults() {
		replay := declared(r, f)
		try(facts, replay, identity("", replay.Sources))
	}
	return cases
}

// settled reports whether a monitor said either that something changed or that nothing did.
func settled(j readback.Judgement) bool {
	return j.Change != nil && (j.Change.Result == readback.Changed || j.Change.Result == readback.Unchanged)
}

// noticed lets a check catch a declared fault, if it passed without it. All else is the watch's to catch.
func noticed(control, j readback.Judgement, kind readback.NegativeKind) bool {
	for i, check := range j.Checks {
		if kind == readback.NegativeFault && check.Result == readback.Fail && control.Checks[i].Result == readback.Pass {
			return true
		}
	}
	return j.Change != nil && j.Change.Result == readback.Changed
}

func (c *Calibrator) row(replay Replay) *rpc.ReplayCounts {
	i := slices.IndexFunc(c.Report.Kinds, func(k rpc.ReplayCounts) bool { return k.Kind == replay.Kind && k.Fault == replay.Fault })
	if i < 0 {
		i = len(c.Report.Kinds)
		c.Report.Kinds = append(c.Report.Kinds, rpc.ReplayCounts{Kind: replay.Kind, Fault: replay.Fault, Skipped: map[string]int{}})
	}
	return &c.Report.Kinds[i]
}
