package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
	"github.com/readback/readback/promotion"
	"github.com/readback/readback/verifiers/rungs"
)

var taskSpace = uuid.NewSHA1(uuid.NameSpaceURL, []byte("urn:readback:task"))

// errOvertaken means that a contract or a registration came in between preparing an opening and applying it.
var errOvertaken = errors.New("the opening was overtaken")

// An enrolment is the registration that an opening falls under, and its task there.
// It is worked out outside the loop, because the loop must be told which handles to look up.
type enrolment struct {
	digest       string
	registration int
	task         record.Handle
	// err refuses a new run, and not the resend of an old one.
	err error
}

func (w *term) enrol(o readback.Opening) (e enrolment) {
	w.RLock()
	e.digest = w.contracts.current.Committed()[o.Contract]
	stored := w.contracts.versions.Committed()[e.digest].Body
	e.registration = w.families.inForce.Committed()[tupleKey(readback.Tuple{ContractDigest: e.digest, Versions: o.Versions, Semantics: contract.Semantics})]
	w.RUnlock()
	if e.registration == 0 || o.Negative {
		return e
	}
	c := stored.Contract(rungs.Format)
	params, err := c.Params(o.Params)
	var task []byte
	if err == nil {
		task, err = c.Task(contract.Facts{Key: o.Key, OpenedAt: w.Now(), Params: params})
	}
	if err != nil {
		e.err = readback.Invalidf("%v", err).Worded("the params do not fit the contract")
		return e
	}
	e.task = uuid.NewSHA1(taskSpace, append([]byte(record.RegistrationKey(c.Family, e.registration)+"\x00"), task...))
	return e
}

// submitOpening is submit for a command that may open a run, which it must then pass to place.
func submitOpening(ctx context.Context, w *term, req openRequest, apply func(*tx, enrolment) (*record.Record, error)) (*record.Record, error) {
	if err := w.refuseErasedTrace(ctx, req.Opening); err != nil {
		return nil, err
	}
	for {
		e, handles := w.enrol(req.Opening), w.handlesOf(req)
		if e.task != (record.Handle{}) {
			handles = append(handles, e.task)
		}
		r, err := submit(ctx, w, handles, func(t *tx) (*record.Record, error) { return apply(t, e) })
		if !errors.Is(err, errOvertaken) {
			return r, err
		}
	}
}

// place settles a draft's part in promotion, as far as that needs no reading.
func (f *families) place(t *writer.Tx, r *record.Record, e enrolment) error {
	if number, _ := f.inForce.Get(tupleKey(r.Tuple())); number != e.registration || number != 0 && r.ContractDigest != e.digest {
		return errOvertaken
	}
	if e.err != nil {
		return e.err
	}
	o := f.opening(r)
	// Only a task's first run bears its handle, so a lookup finds one record however often it is repeated.
	for _, earlier := range t.RunsBy(e.task) {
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
func (f *families) opening(r *record.Record) promotion.Opening {
	c := f.contracts.of(r)
	number, _ := f.inForce.Get(tupleKey(r.Tuple()))
	p, _ := f.progress.Get(record.RegistrationKey(r.Family, number))
	return promotion.Opening{
		Registration: number, Agents: p.Agents, Agent: r.Agent, Opener: r.OpenedBy, Negative: r.Negative, ByClaim: r.OpenedByClaim,
		Slot: r.Slot, Scheduled: scheduledAs(c, r.Versions), Settle: c.Settle,
	}
}

var starts = map[contract.Start]promotion.Start{contract.StartToDo: promotion.StartToDo, contract.StartDone: promotion.StartDone}

// begin completes the part of a draft that may count, from what its start showed.
func (f *families) begin(r *record.Record, start contract.Start) {
	p, _ := f.progress.Get(r.RegistrationKey())
	r.Counting = p.Begin(r.Counting, starts[start])
}

// startWait is how long the read of a draft's start must be put off.
func startWait(r *record.Record, c *contract.Contract) time.Duration {
	if r.Counting.Excluded != "" {
		return 0
	}
	return promotion.Wait(r.Agent, r.OpenedBy, c.Settle)
}

// advance takes a new or revised run of a registration into its progress.
func (f *families) advance(old, r *record.Record) {
	if old != nil && len(old.Receipts) == len(r.Receipts) && old.Convicted() == r.Convicted() {
		return
	}
	p, _ := f.progress.Get(r.RegistrationKey())
	if old == nil {
		p.Open(r.Counting, r.Agent)
	} else if len(r.Receipts) > len(old.Receipts) {
		if old.Counting.Ordinal != r.Counting.Ordinal {
			p.Release(old.Counting.Ordinal)
		}
		if r.Attempts != nil && len(r.Receipts) == 1 && r.Counting.Ordinal != 0 {
			p.Outcomes.NoteFirstAttempt(r.NewestOutcome())
		}
		if p.Retry(r.Counting, old.Retrying(), r.Retrying()); !r.Retrying() {
			p.Record(r.Counting, r.Agent, old.Class(), r.CountedOutcome())
		}
		if *r.Verdict == readback.Verified {
			p.Verified++
		}
	}
	if r.Convicted() {
		p.Tally.Convict(r.Counting.Ordinal)
	}
	p.Scheduled += towardsGate(r) - towardsGate(old)
	p.Stale = true
	f.progress.Put(r.RegistrationKey(), p)
}

// nextPlace gives the key of the registration in force for a tuple, and where its next run would count. Both are zero if there is none.
func (f *families) nextPlace(family string, tuple readback.Tuple) (key string, _ readback.Counting) {
	number, registered := f.inForce.Get(tupleKey(tuple))
	if !registered {
		return "", readback.Counting{}
	}
	key = record.RegistrationKey(family, number)
	p, _ := f.progress.Get(key)
	return key, readback.Counting{Registration: number, Ordinal: p.Tally.Opened + 1}
}

// countMissed adds slots that never opened to the registration with that key, if there is one.
func (f *families) countMissed(key string, slots int) {
	if p, known := f.progress.Get(key); known {
		p.Miss(slots)
		p.Stale = true
		f.progress.Put(key, p)
	}
}
