// Package worker puts verifiers on a NATS queue. They keep no state: the ledger
// sends all that a reading needs, and asks again if no answer comes.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jonboulle/clockwork"
	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/telemetry"
	"github.com/readback/readback/internal/worker/reading"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/rungs"
)

const (
	compiledContracts = 2048
	// explanationBudget bounds the details and values of one judgement, so that its run's record stays writable.
	explanationBudget = 512 << 10
)

// Queue hands the ledger's tasks to whichever worker is listening.
type Queue struct {
	NATS *nats.Conn
	// Own is this process's worker. While Listeners finds no other, tasks skip the trip over NATS. Both may be nil.
	Own       *Worker
	Listeners func(subject string) int
}

// Verify gets one reading.
func (q Queue) Verify(ctx context.Context, task reading.Task) (readback.Judgement, error) {
	if q.Own != nil && !q.Own.stopping.Load() && q.Listeners != nil && q.Listeners(bus.SubjectVerify) == 1 {
		return q.Own.Verify(ctx, task)
	}
	task.Trace = telemetry.ParentOf(ctx)
	got, err := bus.Call[answer](ctx, q.NATS, bus.SubjectVerify, task)
	if err == nil && got.Semantics != contract.Semantics {
		return readback.Judgement{}, errOtherRules
	}
	return got.Judgement, blame(task, err)
}

// An answer names the rules that it was judged by, so that no receipt states others.
type answer struct {
	readback.Judgement
	Semantics string `json:"semantics"`
}

var errOtherRules = errors.New("a worker judges by other rules than this server; run the same version of Readback on both")

func (w *Worker) answer(ctx context.Context, task reading.Task) (answer, error) {
	judgement, err := w.Verify(ctx, task)
	return answer{judgement, contract.Semantics}, err
}

// Ready reports whether some verifier answers.
func (q Queue) Ready(ctx context.Context) error {
	if _, err := bus.Call[bool](ctx, q.NATS, bus.SubjectPing, nil); err != nil {
		return readback.Problemf(http.StatusServiceUnavailable, "no verifier answers, so claims are kept but wait; start one with `readback worker`")
	}
	return nil
}

// Worker is one process's verifier.
type Worker struct {
	verifier  *verifiers.Verifier
	parts     blob.Parts
	contracts *lru.Cache[string, *contract.Contract]
	server    *bus.Server
	stopping  atomic.Bool
	pulse     *pulse
}

// Start joins the queue, until Stop is called.
func Start(ctx context.Context, nc *nats.Conn, verifier *verifiers.Verifier, log *slog.Logger) (_ *Worker, err error) {
	w := &Worker{verifier: verifier, parts: countedParts{blob.Remote{NATS: nc}}}
	if w.contracts, err = lru.New[string, *contract.Contract](compiledContracts); err != nil {
		return nil, err
	}
	w.server, w.pulse = bus.NewServer(ctx, nc, log), startPulse(ctx, clockwork.NewRealClock())
	if err := errors.Join(
		w.server.Serve(bus.SubjectVerify, bus.QueueVerifiers, bus.Handle(w.answer)),
		w.server.Serve(bus.SubjectPing, bus.QueueVerifiers, func(context.Context, []byte) (any, error) { return true, nil }),
	); err != nil {
		w.Stop()
		return nil, err
	}
	return w, nil
}

// Stop leaves the queue, and ends the readings that came from it.
func (w *Worker) Stop() {
	w.server.Close()
	w.pulse.stop()
}

// verify makes one reading. One that ctx cut short is an error, as it would look like an unreachable source.
func (w *Worker) verify(ctx context.Context, task reading.Task) (judgement readback.Judgement, err error) {
	if err := waitUntilHeard(ctx, task); err != nil {
		return judgement, err
	}
	// These get their values below, and a caller in this process shares them with a record.
	task.Facts.Before, task.Facts.Baselines = slices.Clone(task.Facts.Before), slices.Clone(task.Facts.Baselines)
	task.Start.Sources = slices.Clone(task.Start.Sources)
	c, compiled := w.contracts.Get(task.ContractDigest)
	if !compiled {
		if c, err = rungs.Format.Load(task.Contract); err != nil {
			return judgement, fmt.Errorf("this verifier cannot read the run's contract: %w", err)
		}
		w.contracts.Add(task.ContractDigest, c)
	}
	err = w.verifier.WithRoom(ctx, c, func(ctx context.Context) (err error) {
		judgement, err = w.read(ctx, c, task)
		return err
	})
	return judgement, err
}

// read holds evidence from the first byte until it is judged and stored.
func (w *Worker) read(ctx context.Context, c *contract.Contract, task reading.Task) (judgement readback.Judgement, err error) {
	for _, earlier := range [][]readback.Evidence{task.Facts.Before, task.Start.Sources} {
		if err := w.fetch(ctx, task, earlier); err != nil {
			return judgement, err
		}
	}
	if err := w.fetchBaselines(ctx, task); err != nil {
		return judgement, err
	}
	began := w.pulse.clock.Now()
	task.Facts.Opening = task.Opening
	if sources := w.verifier.Read(ctx, c, task.Facts); task.Opening {
		// The start is kept as it was read, as it will be judged again with the claim.
		judgement = c.JudgeOpening(task.Facts, sources)
		judgement.Sources = withoutSpareAttachments(c, sources)
	} else {
		judgement = c.JudgeRun(task.Facts, task.Start, sources)
	}
	trimExplanations(judgement.Checks)
	if err := cmp.Or(ctx.Err(), w.pulse.excuse(judgement, began)); err != nil {
		return readback.Judgement{}, err
	}
	return judgement, blob.Stow(ctx, w.parts, task.Run, task.Salt, judgement.Sources)
}

// fetch gives earlier evidence of the task's run the values that were too large for its record.
func (w *Worker) fetch(ctx context.Context, task reading.Task, earlier []readback.Evidence) (err error) {
	for i, e := range earlier {
		if e, err = blob.Fetch(ctx, w.parts, task.Run, task.Salt, e); errors.Is(err, blob.ErrDamaged) {
			e.Resolved, e.Reason, e.Detail = false, readback.ReasonIncomplete, err.Error()
		} else if err != nil {
			return err
		}
		earlier[i] = e
	}
	return nil
}

// withoutSpareAttachments keeps screenshots and the like only of the sources that reviewers are shown as `before`.
func withoutSpareAttachments(c *contract.Contract, start []readback.Evidence) []readback.Evidence {
	for i, s := range c.Sources() {
		if !s.AtOpening {
			start[i].Attachments = nil
		}
	}
	return start
}

// trimExplanations spends the budget on the checks that did not pass first.
func trimExplanations(checks []readback.Check) {
	room := explanationBudget
	for _, passing := range []bool{false, true} {
		for i := range checks {
			c := &checks[i]
			if (c.Result == readback.Pass) != passing {
				continue
			}
			room -= len(c.Detail)
			for _, v := range c.Values {
				room -= len(v.Expr) + len(v.Value)
			}
			if room < 0 {
				c.Detail, c.Values = "left out, for size", nil
			}
		}
	}
}
