package ledger

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/promotion"
)

var taskSpace = uuid.NewSHA1(uuid.NameSpaceURL, []byte("urn:readback:task"))

// errOvertaken means that a contract or a registration came in between preparing an opening and applying it.
var errOvertaken = errors.New("the opening was overtaken")

// An enrolment is the registration that an opening falls under, and its task there.
// It is worked out outside the loop, because the loop must be told which handles to look up.
type enrolment struct {
	digest       string
	registration int
	task         Handle
	// err refuses a new run, and not the resend of an old one.
	err error
}

func (w *writer) enrol(o readback.Opening) (e enrolment) {
	w.mu.RLock()
	e.digest = w.current.committed[o.Contract]
	stored := w.contracts.committed[e.digest].Body
	e.registration = w.inForce.committed[tupleKey(readback.Tuple{ContractDigest: e.digest, Versions: o.Versions, Semantics: contract.Semantics})]
	w.mu.RUnlock()
	if e.registration == 0 || o.Negative {
		return e
	}
	c := stored.Contract()
	params, err := c.Params(o.Params)
	var task []byte
	if err == nil {
		task, err = c.Task(contract.Facts{Key: o.Key, OpenedAt: w.now(), Params: params})
	}
	if err != nil {
		e.err = readback.Problemf(http.StatusUnprocessableEntity, "%v", err).Worded("the params do not fit the contract")
		return e
	}
	e.task = uuid.NewSHA1(taskSpace, append([]byte(RegistrationKey(c.Family, e.registration)+"\x00"), task...))
	return e
}

// submitOpening is submit for a command that may open a run, which it must then pass to place.
func submitOpening(ctx context.Context, w *writer, req openRequest, apply func(*tx, enrolment) (*Record, error)) (*Record, error) {
	if err := w.refuseErasedTrace(ctx, req.Opening); err != nil {
		return nil, err
	}
	for {
		e, handles := w.enrol(req.Opening), req.handles()
		if e.task != (Handle{}) {
			handles = append(handles, e.task)
		}
		r, err := submit(ctx, w, handles, func(t *tx) (*Record, error) { return apply(t, e) })
		if !errors.Is(err, errOvertaken) {
			return r, err
		}
	}
}

// place settles a draft's part in promotion, as far as that needs no reading.
func (t *tx) place(r *Record, e enrolment) error {
	if number, _ := t.inForce.get(tupleKey(r.tuple())); number != e.registration || number != 0 && r.ContractDigest != e.digest {
		return errOvertaken
	}
	if e.err != nil {
		return e.err
	}
	o := t.opening(r)
	// Only a task's first run bears its handle, so a lookup finds one record however often it is repeated.
	for _, earlier := range t.runsBy(e.task) {
		if earlier.Task == e.task {
			o.First = &earlier.Counting
		}
	}
	var first bool
	if r.Counting, first = promotion.Place(o); first {
		r.Task = e.task
	}
	return nil
}

// opening describes a draft to the rules of counting.
func (t *tx) opening(r *Record) promotion.Opening {
	c := t.contractOf(r)
	number, _ := t.inForce.get(tupleKey(r.tuple()))
	p, _ := t.progress.get(RegistrationKey(r.Family, number))
	return promotion.Opening{
		Registration: number, Agents: p.Agents, Agent: r.Agent, Opener: r.OpenedBy, Negative: r.Negative, ByClaim: r.OpenedByClaim,
		Slot: r.Slot, Scheduled: scheduledAs(c, r.Versions), Settle: c.Settle,
	}
}

var starts = map[contract.Start]promotion.Start{contract.StartToDo: promotion.StartToDo, contract.StartDone: promotion.StartDone}

// begin completes the part of a draft that may count, from what its start showed.
func (t *tx) begin(r *Record, start contract.Start) {
	p, _ := t.progress.get(r.registrationKey())
	r.Counting = p.Begin(r.Counting, starts[start])
}

// wait is how long the read of a draft's start must be put off.
func (r *Record) wait(c *contract.Contract) time.Duration {
	if r.Counting.Excluded != "" {
		return 0
	}
	return promotion.Wait(r.Agent, r.OpenedBy, c.Settle)
}

func (r *Record) registrationKey() string { return RegistrationKey(r.Family, r.Counting.Registration) }

func (r *Record) outcomeOf(verdict readback.Verdict) promotion.Outcome {
	return promotion.OutcomeOf(r.Counting, cmp.Or(r.Claim, &noClaim).Status, verdict)
}

var noClaim readback.Claim

// newestOutcome is that of the newest receipt, which the run must have.
func (r *Record) newestOutcome() promotion.Outcome {
	o := r.outcomeOf(*r.Verdict)
	if *r.Verdict == readback.Unknown {
		o.Cause = cmp.Or(r.FirstDoubt(), "review")
	}
	return o
}

// class is the worst of the run's receipts. It is nil before the first.
func (r *Record) class() *promotion.Class {
	if len(r.Receipts) == 0 {
		return nil
	}
	worst := promotion.Clean
	for _, receipt := range r.Receipts {
		worst = promotion.Worse(worst, r.outcomeOf(receipt.Verdict).Class)
	}
	return &worst
}

// CountsAs gives the ordinal at which the run counts, and as what.
// The verdict is nil if the run does not count, or has no receipt.
func (r *Record) CountsAs() (ordinal int, _ *readback.Verdict) {
	if class := r.class(); class != nil {
		if ordinal = promotion.CountsAt(r.Counting, *class); ordinal != 0 {
			return ordinal, new(class.Verdict())
		}
	}
	return r.Counting.Ordinal, nil
}

// advance takes a new or revised run of a registration into its progress.
func (t *tx) advance(old, r *Record) {
	if old != nil && len(old.Receipts) == len(r.Receipts) && old.Convicted() == r.Convicted() {
		return
	}
	p, _ := t.progress.get(r.registrationKey())
	if old == nil {
		p.Open(r.Counting, r.Agent)
	} else if len(r.Receipts) > len(old.Receipts) {
		p.Record(r.Counting, r.Agent, old.class(), r.newestOutcome())
		if *r.Verdict == readback.Verified {
			p.Verified++
		}
	}
	if r.Convicted() {
		p.Tally.Convict(r.Counting.Ordinal)
	}
	p.Scheduled += r.towardsGate() - old.towardsGate()
	p.Stale = true
	t.progress.put(r.registrationKey(), p)
}
