package ledger

import (
	"context"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/telemetry"
)

// Each contract has a lane of its own, so a slow source holds up only its own runs.
const (
	laneReads    = 512    // readings in progress
	laneBacklog  = 10_000 // runs that are due, past which its claims are refused
	laneOpenings = 2000   // openings that wait for their read, past which more are refused
)

// A schedule starts each unfinished run's verification when it is due.
type schedule struct {
	w *term
	// began is when this writer took over. Readings due before then may have been started by another.
	began time.Time
	work  sync.WaitGroup

	mu    sync.Mutex
	plans map[readback.RunID]plan // nil once stopped
	lanes map[string]*lane
}

type plan struct {
	state   readback.State
	attempt int
	timer   clockwork.Timer
	cancel  context.CancelFunc
}

type lane struct {
	reads        chan struct{}
	due, opening int
}

func newSchedule(w *term) *schedule {
	return &schedule{w: w, plans: map[readback.RunID]plan{}, lanes: map[string]*lane{}}
}

// update plans a run's next read: settle after its claim, at its deadline, or when it must have lasted.
// Between attempts there is nothing to read, and the deadline ends them.
func (s *schedule) update(r *record.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	finished := r.Phase() == readback.StateFinished
	if old, planned := s.plans[r.ID]; planned {
		if old.state == r.Phase() && old.attempt == r.Attempt() && !finished {
			return
		}
		old.timer.Stop()
		old.cancel()
		delete(s.plans, r.ID)
	}
	if r.AtEnd() && !r.AwaitsLasting() {
		return
	}
	ctx, cancel := context.WithCancel(s.w.Context())
	due := r.Deadline
	work := func() { s.verify(ctx, r, due.Before(s.began)) }
	switch id := r.ID; {
	case r.MayRetry():
		work = func() { s.w.abandon(ctx, id) }
	case finished:
		// Only the id is held, so the record can leave memory meanwhile.
		due, work = r.Lasts.DueAt, func() { s.w.beginLasting(ctx, id) }
	case r.Claim != nil:
		due = r.Claim.At.Add(s.w.committedContract(r).Settle)
	}
	timer := s.w.Clock.AfterFunc(due.Sub(s.w.Now()), func() { s.start(work) })
	s.plans[r.ID] = plan{state: r.Phase(), attempt: r.Attempt(), timer: timer, cancel: cancel}
}

// start does work that stop will wait for, unless it is too late for that.
func (s *schedule) start(work func()) {
	s.mu.Lock()
	if s.plans == nil {
		s.mu.Unlock()
		return
	}
	s.work.Add(1)
	s.mu.Unlock()
	defer s.work.Done()
	work()
}

func (s *schedule) verify(ctx context.Context, r *record.Record, resumed bool) {
	s.mu.Lock()
	l := s.lane(r.Contract)
	l.due++
	s.mu.Unlock()

	v := verification{term: s.w, run: r, contract: s.w.committedContract(r), reads: l.reads}
	v.finish(ctx, resumed)

	s.mu.Lock()
	defer s.mu.Unlock()
	l.due--
}

// lane is called under mu.
func (s *schedule) lane(contract string) *lane {
	if s.lanes[contract] == nil {
		s.lanes[contract] = &lane{reads: make(chan struct{}, laneReads)}
	}
	return s.lanes[contract]
}

// admitOpening keeps the openings of a contract whose source hangs from taking up all of a server's requests.
func (s *schedule) admitOpening(contract string) (release func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.lane(contract)
	if l.opening >= laneOpenings {
		return nil, s.w.AtLimit(telemetry.ContractBacklog, "too many openings of this contract are waiting for its sources")
	}
	l.opening++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		l.opening--
	}, nil
}

func (s *schedule) backlogged(contract string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.lanes[contract]
	return l != nil && l.due >= laneBacklog
}

// stop is called after the term has ended, and waits for the verifications to notice.
func (s *schedule) stop() {
	s.mu.Lock()
	for _, p := range s.plans {
		p.timer.Stop()
	}
	s.plans = nil
	s.mu.Unlock()
	s.work.Wait()
}
