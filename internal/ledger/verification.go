package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/admission"
	"github.com/readback/readback/internal/telemetry"
	"github.com/readback/readback/internal/worker/reading"
	"github.com/readback/readback/internal/writer"
)

const (
	firstRereadAfter = 200 * time.Millisecond
	longestReread    = 30 * time.Second
	// retryAfter paces retries of Readback's own faults, which use up none of a run's time.
	retryAfter = 250 * time.Millisecond
	// maxLostReadings ends a run whose reading keeps taking its verifier down with it.
	maxLostReadings = 10
	// suspectAfter so many, the loss must be proven, or a paused worker would use up the rest.
	suspectAfter = 3
)

// A verification takes one run from a deciding read to its receipt.
type verification struct {
	*term
	run      *record.Record
	contract *contract.Contract
	reads    *admission.Turns
	// comparedWith has the baselines of a monitor's run, and salts those of their runs.
	comparedWith []contract.Baseline
	salts        map[readback.RunID]string
	// accountBy is when the wait for the agent's account ends.
	accountBy time.Time
}

func newTask(c *contract.Contract, r *record.Record) reading.Task {
	return reading.Task{
		Run: r.ID, Salt: r.Salt, ContractDigest: c.Digest, Contract: c.Canonical(),
		Facts: contract.Facts{Key: r.Key, OpenedAt: r.OpenedAt, Params: r.Params, Claim: r.Claim, Before: r.Before},
		Start: contract.Opening{ByClaim: r.OpenedByClaim, Sources: r.Start},
	}
}

// finish returns when the run has its receipt, or ctx has ended.
func (v *verification) finish(ctx context.Context, resumed bool) {
	ctx, end := v.observe(ctx)
	defer end()
	defer v.unsettled.hold(v.run.ID)()
	if v.takeBaselines(ctx) != nil {
		return
	}
	v.accountBy = v.Now().Add(v.contract.Within)
	judgement, err := v.decide(ctx, resumed)
	if err != nil {
		return
	}
	for logged := false; ; {
		err := v.conclude(ctx, judgement)
		if errors.Is(err, errRevised) || errors.Is(err, errUnaccounted) && v.awaitAccount(ctx) {
			continue
		}
		if err == nil || !writer.Pause(ctx, retryAfter) {
			return
		}
		if !logged {
			v.Log.Warn("a receipt is held up; trying again", "run", v.run.ID, "cause", err)
			logged = true
		}
	}
}

// decide reads until the answer is definite or the contract's `within` is used up.
func (v *verification) decide(ctx context.Context, resumed bool) (readback.Judgement, error) {
	if v.contract.Unloadable != nil {
		return readback.Judgement{Cause: readback.CauseUnloadable}, nil
	}
	// An earlier writer may have seen the outcome pending a moment ago.
	wasPending := resumed && v.contract.HasPending()
	pause := backoff.ExponentialBackOff{InitialInterval: firstRereadAfter, Multiplier: 1.6, RandomizationFactor: 0.2, MaxInterval: longestReread}
	var end time.Time
	for {
		judgement, began, err := v.read(ctx)
		if err != nil {
			return judgement, err
		}
		if end.IsZero() {
			end = began.Add(v.contract.Within)
		}
		var wait time.Duration
		switch now, retryAt := v.Now(), retryAt(judgement); {
		// A hasty REFUTED makes an agent repeat its write. A later reading of a finished run has waited long enough.
		case judgement.Verdict == readback.Unknown, judgement.Lagging && v.run.Verdict == nil && !v.run.Unattended():
			if !now.Before(end) || retryAt.After(end) || v.convicted() || !worthRereading(judgement) {
				return judgement, nil
			}
			wasPending = wasPending || judgement.Pending() || judgement.Lagging
			wait = min(max(pause.NextBackOff(), retryAt.Sub(now)), end.Sub(now))
		case wasPending && !judgement.Pending() && v.contract.Settle > 0:
			// What was pending or lagging has only just landed, and a duplicate may be behind it.
			wasPending, wait = false, v.contract.Settle
		default:
			return judgement, nil
		}
		v.readings.remove(v)
		if !writer.Sleep(ctx, v.Clock, wait) {
			return judgement, ctx.Err()
		}
	}
}

// retryAt is the earliest time at which every source may be asked again.
func retryAt(j readback.Judgement) (at time.Time) {
	for _, s := range j.Sources {
		if s.RetryAt.After(at) {
			at = s.RetryAt
		}
	}
	return at
}

// convicted reports whether the run is refuted whatever its sources say.
func (v *verification) convicted() bool {
	r := v.InMemory(v.run.ID)
	return r != nil && slices.ContainsFunc(r.Effects, forbidden)
}

// read gets one reading from a verifier, and says when it began. It fails only when ctx ends.
func (v *verification) read(ctx context.Context) (readback.Judgement, time.Time, error) {
	v.readings.put(v, false)
	endTurn, err := v.reads.Take(ctx, v.run.OpenedBy)
	if err != nil {
		return readback.Judgement{}, time.Time{}, err
	}
	defer endTurn()
	task := newTask(v.contract, v.run)
	task.Facts.Baselines, task.BaselineSalts = v.comparedWith, v.salts
	for lost, logged := 0, false; ; {
		began := v.Now()
		judgement, err := v.ask(ctx, task)
		if err == nil {
			return judgement, began, nil
		}
		if !writer.Pause(ctx, retryAfter) {
			return readback.Judgement{}, began, ctx.Err()
		}
		if !logged && v.ledger.waits.Err() == nil { // a stopping server has no verifier, by design
			v.Log.Warn("a reading is held up; trying again", "run", v.run.ID, "cause", err)
			logged = true
		}
		if !errors.Is(err, reading.ErrVerifierLost) {
			continue
		}
		if lost++; lost == maxLostReadings {
			return v.unread(task, began), began, nil
		}
		task.Suspect = lost >= suspectAfter
	}
}

// unread is the judgement of a run that no verifier lived to report on.
func (v *verification) unread(task reading.Task, at time.Time) readback.Judgement {
	judgement := v.contract.Judge(task.Facts, nil)
	for i := range judgement.Sources {
		s := &judgement.Sources[i]
		s.Reason, s.Detail, s.ReadAt = readback.ReasonUnreachable, "every verifier that began to read it stopped answering", at
	}
	return judgement
}

// errRevised means that the run changed between signing and committing.
var errRevised = errors.New("the run was revised")

// conclude signs the judgement outside the loop, and commits it unless the run has changed meanwhile.
func (v *verification) conclude(ctx context.Context, judgement readback.Judgement) error {
	// The store is asked after the record is taken, so a span that it lacks revises the record later.
	base := v.InMemory(v.run.ID)
	if base == nil || base.Phase() != v.run.Phase() || base.Attempt() != v.run.Attempt() {
		return nil // a claim came in at the deadline, and has its own verification
	}
	next := base.Revise()
	judgement, err := v.withAccount(ctx, next, judgement)
	if err != nil {
		return err
	}
	judgement, now := withIdleness(next, judgement), v.Now()
	if !testingLasts(base) {
		endReread(next)
	} else if endLasting(next, judgement.Verdict, now) {
		return v.commitOver(ctx, base, func(t *tx) error { return t.putRun(next) })
	}
	next.SetReading(judgement)
	next.Cause, next.New = judgement.Cause, cmp.Or(judgement.New, next.New)
	if next.Semantics != contract.Semantics {
		next.JudgedUnder = contract.Semantics
	}
	if judgement.Verdict == readback.Verified && v.contract.Lasts > 0 && (next.Lasts == nil || next.Lasts.EndedAt.IsZero()) {
		next.Lasts = &readback.Lasting{DueAt: now.Add(v.contract.Lasts)}
	}
	signing := telemetry.Step(ctx, "signing")
	issued, err := v.log.sign(next, v.contract, judgement.Verdict, now)
	signing.End()
	if err != nil {
		return err
	}
	live, err := v.liveCaseOf(ctx, next)
	if err != nil {
		return err
	}
	return v.commitOver(ctx, base, func(t *tx) error { return t.issueCounted(issued, live) })
}

// commitOver stages a revision of base, unless the run has changed meanwhile.
func (v *verification) commitOver(ctx context.Context, base *record.Record, stage func(*tx) error) error {
	_, err := submit(ctx, v.term, nil, func(t *tx) (none, error) {
		if t.Run(base.ID) != base {
			return none{}, errRevised
		}
		return none{}, stage(t)
	})
	return err
}
