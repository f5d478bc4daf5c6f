package ledger

import (
	"context"
	"sync"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/telemetry"
	"github.com/readback/readback/internal/worker/reading"
	"github.com/readback/readback/internal/writer"
)

// Backlog is the work that the writer has not finished.
type Backlog struct {
	writer.Backlog
	// Unfinished runs are open or being verified.
	Unfinished int
	// Reading runs are due, and wait for a reading or for its receipt. The first of them has waited for LongestWait.
	Reading     int
	LongestWait time.Duration
	// Deliveries has every destination that has ever followed the log, by name.
	Deliveries map[string]rpc.Delivery
}

// Backlog asks no other server: unless this one is the writer, it gives false.
func (l *Ledger) Backlog() (b Backlog, writing bool) {
	w, writing := l.node.Writing()
	if !writing {
		return b, false
	}
	b.Backlog, b.Deliveries = w.Backlog(), map[string]rpc.Delivery{}
	b.Reading, b.LongestWait = w.readings.waiting()

	w.schedule.mu.Lock()
	b.Unfinished = len(w.schedule.plans)
	w.schedule.mu.Unlock()

	w.RLock()
	defer w.RUnlock()
	for name, c := range w.cursors.Committed() {
		c.Lag = w.log.counters.Committed()[""].Leaves - c.Next
		b.Deliveries[name] = c.Delivery
	}
	return b, true
}

// readings has the verifications that want a reading or are committing one, and not those that pause between two.
type readings struct {
	mu sync.Mutex
	of map[*verification]wanted
}

type wanted struct {
	since time.Time
	// underWay is false while the reading waits for room in its lane, or for some verifier to listen.
	underWay bool
}

func (r *readings) put(v *verification, underWay bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.of == nil {
		r.of = map[*verification]wanted{}
	}
	since := r.of[v].since
	if since.IsZero() {
		since = time.Now()
	}
	r.of[v] = wanted{since, underWay}
}

func (r *readings) remove(v *verification) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.of, v)
}

func (r *readings) waiting() (n int, longest time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for _, w := range r.of {
		longest = max(longest, now.Sub(w.since))
	}
	return len(r.of), longest
}

// underWaySince reports whether a reading that was wanted by that time is still under way.
func (r *readings) underWaySince(t time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, w := range r.of {
		if w.underWay && !w.since.After(t) {
			return true
		}
	}
	return false
}

// observe begins the verification's span, under that of the claim if this writer took it.
func (v *verification) observe(ctx context.Context) (_ context.Context, end func()) {
	ctx, span := telemetry.Start(telemetry.Parent(v.run.ClaimTrace).Over(ctx), "verification")
	span.Set(telemetry.KeyRun, string(v.run.ID))
	span.Set(telemetry.KeyContract, v.run.Contract)
	return ctx, func() {
		v.readings.remove(v)
		span.End()
	}
}

// ask is one try for a reading.
func (v *verification) ask(ctx context.Context, task reading.Task) (readback.Judgement, error) {
	v.readings.put(v, true)
	judgement, err := v.Verifier.Verify(ctx, task)
	if err != nil {
		v.readings.put(v, false)
	}
	return judgement, err
}
