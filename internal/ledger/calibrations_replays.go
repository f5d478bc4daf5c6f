package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/writer"
	"github.com/readback/readback/promotion/negatives"
	"github.com/readback/readback/verifiers/rungs"
)

const (
	calibrationPoll = 500 * time.Millisecond
	// After a calibration, the writer rests so many times as long as it took.
	calibrationRest  = 5
	calibrationRetry = 30 * time.Second
)

// Calibrate replays a contract's newest VERIFIED runs with their outcomes made false, and counts the cases.
// The report may quote the evidence of sensitive runs.
func (l *Ledger) Calibrate(ctx context.Context, c *contract.Contract, runs int) (rpc.Calibration, error) {
	if err := l.Sync(ctx); err != nil {
		return rpc.Calibration{}, err
	}
	calibrator := negatives.NewCalibrator(c)
	var cases []negatives.Case
	err := l.Store.EachVerified(ctx, c.Digest, runs, func(records []*record.Record) error {
		records, err := l.ContentKey.Unseal(records, nil)
		for _, r := range records {
			if r.Erased {
				calibrator.Report.Erased++
				continue
			}
			recording, err := l.recording(ctx, c, r)
			if err != nil {
				return err
			}
			if recording != nil {
				cases = append(cases, calibrator.Replay(recording)...)
			}
		}
		return err
	})
	if err != nil {
		return rpc.Calibration{}, err
	}
	added, total, err := l.CountCases(ctx, c.Digest, contract.Semantics, cases)
	report := calibrator.Report
	report.Added, report.Negatives, report.Accepted = added, total.Negatives, total.Accepted
	return report, err
}

// recording is nil for a run that cannot serve as an example of work that was done.
func (l *Ledger) recording(ctx context.Context, c *contract.Contract, r *record.Record) (_ *negatives.Recording, err error) {
	if r.Negative || r.Verdict == nil || *r.Verdict != readback.Verified {
		return nil, ctx.Err()
	}
	recording := &negatives.Recording{Run: r.Run, Task: taskUnder(r, c)}
	if recording.Start = r.Start; r.Start == nil {
		recording.Start = r.Before
	}
	for _, evidence := range []*[]readback.Evidence{&recording.Sources, &recording.Before, &recording.Start} {
		if *evidence, err = r.WithValues(ctx, l.Store, *evidence); err != nil {
			break
		}
	}
	if errors.Is(err, blob.ErrDamaged) {
		return nil, readback.Gonef("the stored evidence of run %s: %v; replay only newer runs, with --runs", r.ID, err)
	}
	if err == nil && c.IsMonitor() {
		return recording, ctx.Err()
	}
	facts := recording.Facts()
	// If the run's own evidence does not pass, as when a reviewer overruled the checks, catching a change to it shows nothing.
	if err != nil || c.Judge(facts, recording.Sources).Verdict != readback.Verified {
		return nil, err
	}
	facts.Claim = nil
	recording.AlreadyTrue = r.Counting.StartUnknown || r.Counting.Excluded == readback.ExcludedRepeat || r.Counting.Repeats != 0 ||
		c.Start(c.Judge(facts, recording.Start)) == contract.StartDone
	return recording, ctx.Err()
}

// A calibrand is a contract with a live registration, and how many VERIFIED runs it has had.
type calibrand struct {
	contract *contract.Stored
	verified int
	// short is set while some registration's gate of negatives is unmet.
	short bool
}

// due has every new run replayed while negatives are short, and after that each doubling of the runs.
func (c calibrand) due(last int) bool { return c.verified > last && (c.short || c.verified >= 2*last) }

// calibrands gives them by digest.
func (w *term) calibrands() map[string]calibrand {
	w.RLock()
	defer w.RUnlock()
	all := map[string]calibrand{}
	for key, r := range w.families.registrations.Committed() {
		if p := w.families.progress.Committed()[key]; p.Setting.Retired == "" {
			short := p.Setting.Negatives.Negatives-p.Setting.Negatives.Overturned < r.Gates.Negatives
			all[r.ContractDigest] = calibrand{contract: w.contracts.versions.Committed()[r.ContractDigest].Body, short: short || all[r.ContractDigest].short}
		}
	}
	count := func(digest string, verified int) {
		if c, registered := all[digest]; registered {
			c.verified += verified
			all[digest] = c
		}
	}
	for key, r := range w.families.registrations.Committed() {
		count(r.ContractDigest, w.families.progress.Committed()[key].Verified)
	}
	for _, counts := range w.families.tallies.Committed() {
		count(counts.ContractDigest, counts.Verified)
	}
	return all
}

// keepCalibrating gives registered contracts their negatives, until the term ends. A case counts
// once however often it is replayed, so a new writer needs to know nothing of what the last one did.
func (w *term) keepCalibrating() error {
	replayed := map[string]int{} // by digest, the VERIFIED runs that there were at its last calibration
	failed := map[string]time.Time{}
	for rest := time.Duration(0); writer.Pause(w.Context(), calibrationPoll+rest); {
		rest = 0
		for digest, c := range w.calibrands() {
			if !c.due(replayed[digest]) || time.Since(failed[digest]) < calibrationRetry || c.contract.Contract(rungs.Format).Unloadable != nil {
				continue
			}
			began := time.Now()
			_, err := w.ledger.Calibrate(w.Context(), c.contract.Contract(rungs.Format), negatives.CalibrationRuns)
			if rest += calibrationRest * time.Since(began); err == nil {
				replayed[digest] = c.verified
			} else if w.Context().Err() == nil {
				w.Log.Warn("calibrating a contract; trying again later", "contract", c.contract.Contract(rungs.Format).Name, "cause", err)
				failed[digest] = time.Now()
			}
		}
	}
	return nil
}
