package negatives

import (
	"slices"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/contract"
)

const (
	// maxListed is for each kind and fault, so that one weakness cannot crowd out another.
	maxListed = 1000
	// maxCauses bounds the causes of skipping, which may quote evidence.
	maxCauses = 10
	// casesPerRun is what a run makes up with the evidence of further runs, if the contract has few faults.
	// With five, the negatives meet their default gate before the runs of a clean agent meet a budget of 5%.
	casesPerRun = 5
	// The earlier runs that are kept to lend their evidence.
	maxEarlier      = 256
	maxEarlierBytes = 32 << 20
)

// A Calibrator judges the replays of one contract's runs, and adds up what came of them.
type Calibrator struct {
	Report   rpc.Calibration
	contract *contract.Contract
	earlier  []*Recording
	efforts  map[string]*effort // by watched source
}

// NewCalibrator starts an empty report.
func NewCalibrator(c *contract.Contract) *Calibrator {
	return &Calibrator{contract: c, efforts: map[string]*effort{}, Report: rpc.Calibration{Contract: c.Name, ContractDigest: c.Digest}}
}

// Replay gives the definite cases of a run. Runs must come oldest first: each then borrows
// the same evidence in every calibration, whatever has run since.
func (c *Calibrator) Replay(r *Recording) (cases []Case) {
	if c.contract.IsMonitor() {
		return c.replayMonitor(r)
	}
	c.Report.Runs++
	distinct := map[string]bool{}
	try := func(replay Replay) {
		var found Case
		var definite bool
		if replay.Skipped == "" {
			found, definite = CaseOf(r.Task, c.contract.Judge(r.Facts(), replay.Sources))
		}
		if found, definite = c.count(r, replay, c.row(replay), found, definite); definite {
			cases, distinct[found.ID] = append(cases, found), true
		}
	}
	for replay := range Replays(c.contract, r, c.earlier) {
		try(replay)
	}
	for i, replay := range borrowed(r, c.earlier, 1+max(0, casesPerRun-len(distinct))) {
		if i > 0 { // the nearest has been tried
			try(replay)
		}
	}
	c.keep(r)
	return cases
}

func (c *Calibrator) count(r *Recording, replay Replay, counts *rpc.ReplayCounts, found Case, definite bool) (Case, bool) {
	if cause := replay.Skipped; cause != "" {
		if counts.Skipped[cause] == 0 && len(counts.Skipped) >= maxCauses {
			cause = "other causes"
		}
		counts.Skipped[cause]++
		return Case{}, false
	}
	if found.Kind = string(replay.Kind); replay.Fault != "" {
		found.Kind += ": " + replay.Fault
	}
	switch {
	case !definite:
		counts.Unknown++
	case !found.Accepted:
		counts.Caught++
	case counts.GotThrough >= maxListed:
		counts.GotThrough++
		c.Report.Unlisted++
	default:
		counts.GotThrough++
		c.Report.GotThrough = append(c.Report.GotThrough,
			rpc.FalseAccept{Run: r.ID, Key: r.Key, Kind: replay.Kind, Fault: replay.Fault, Change: replay.Change})
	}
	return found, definite
}

func (c *Calibrator) keep(r *Recording) {
	lender := &Recording{Task: r.Task}
	lender.Key, lender.Sources = r.Key, r.Sources
	c.earlier = slices.Insert(c.earlier, 0, lender)
	size := 0
	for i, kept := range c.earlier {
		if i == maxEarlier || size > maxEarlierBytes {
			c.earlier = slices.Delete(c.earlier, i, len(c.earlier))
			return
		}
		for _, e := range kept.Sources {
			size += len(e.Value)
		}
	}
}
