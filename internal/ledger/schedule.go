package ledger

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/admission"
	"github.com/readback/readback/internal/telemetry"
)

// Each contract has a lane of its own, so a slow source holds up only its own runs. The runs' openers share it.
const (
	laneReads    = 512    // readings in progress
	laneBacklog  = 10_000 // runs that are due, past which its claims are refused
	laneOpenings = 2000   // openings that wait for their read, past which more are refused
	// maxAwake bounds the verifications of all lanes, as each has a goroutine. Any more are put off for at least postponement.
	maxAwake     = 16_000
	postponement = 2 * time.Second
)

var (
	backlogRoom = admission.NewRoom(telemetry.ContractBacklog,
		"too many runs of this contract are waiting for its sources", "the runs of this contract that wait for its sources")
	openingRoom = admission.NewRoom(telemetry.ContractBacklog,
		"too many openings of this contract are waiting for its sources", "the openings of this contract that wait for its sources")
)

// A schedule starts each unfinished run's verification when it is due.
type schedule struct {
	w *term
	// began is when this writer took over. Readings due before then may have been started by another.
	began time.Time
	work  sync.WaitGroup
	awake admission.Pool

	mu    sync.Mutex
	plans map[readback.RunID]plan // nil once stopped
	lanes map[string]*lane
}

type plan struct {
	state    readback.State
	attempt  int
	deadline time.Time
	timer    clockwork.Timer
	cancel   context.CancelFunc
}

type lane struct {
	reads        *admission.Turns
	due, opening admission.Pool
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
		if old.state == r.Phase() && old.attempt == r.Attempt() && old.deadline.Equal(r.Deadline) && !finished {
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
	s.plans[r.ID] = plan{state: r.Phase(), attempt: r.Attempt(), deadline: r.Deadline, timer: timer, cancel: cancel}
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
	holder := r.OpenedBy + " " + r.Contract
	if _, ok := s.awake.Take(holder, 1, maxAwake); !ok {
		s.postpone(ctx, r.ID)
		return
	}
	defer s.awake.Give(holder, 1)
	l := s.lane(r.Contract)
	l.due.Take(r.OpenedBy, 1, math.MaxInt64) // it was admitted with its claim or its opening
	defer l.due.Give(r.OpenedBy, 1)

	v := verification{term: s.w, run: r, contract: s.w.committedContract(r), reads: l.reads}
	v.finish(ctx, resumed)
}

// postpone has a run's plan come due again, unless another has taken its place.
func (s *schedule) postpone(ctx context.Context, id readback.RunID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p, planned := s.plans[id]; planned && ctx.Err() == nil {
		p.timer.Reset(postponement + rand.N(4*postponement))
	}
}

func (s *schedule) lane(contract string) *lane {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lanes[contract] == nil {
		s.lanes[contract] = &lane{reads: admission.NewTurns(laneReads)}
	}
	return s.lanes[contract]
}

// admitOpening keeps the openings of a contract whose source hangs from taking up all of a server's requests.
func (s *schedule) admitOpening(draft *record.Record) (release func(), err error) {
	l := s.lane(draft.Contract)
	if held, ok := l.opening.Take(draft.OpenedBy, 1, laneOpenings); !ok {
		return nil, openingRoom.Refuse(s.w.Context(), held)
	}
	return func() { l.opening.Give(draft.OpenedBy, 1) }, nil
}

// admitClaim refuses a claim while too many of its opener's runs are due. Runs come due by their deadline too,
// past any limit, and that backlog must not count against other openers.
func (s *schedule) admitClaim(r *record.Record) error {
	total, held := s.lane(r.Contract).due.Held(r.OpenedBy)
	if total = min(total, laneBacklog-laneBacklog/8); !admission.Fits(laneBacklog, total, held, 1) {
		return backlogRoom.Refuse(s.w.Context(), held)
	}
	return nil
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
