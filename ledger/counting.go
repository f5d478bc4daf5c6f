package ledger

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"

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
	switch {
	case e.err != nil:
		return e.err
	case r.Negative:
		r.Counting.Excluded = readback.ExcludedNegative
		return nil
	case e.registration == 0:
		r.Counting.Excluded = readback.ExcludedUnregistered
		return nil
	}
	r.Counting.Registration = e.registration
	if scheduledAs(t.contractOf(r), r.Versions) {
		r.Counting.Excluded = readback.ExcludedUnscheduled
		return nil
	}
	// Only a task's first run bears its handle, so a lookup finds one record however often it is repeated.
	if slices.ContainsFunc(t.runsBy(e.task), func(earlier *Record) bool { return earlier.Task == e.task }) {
		r.Counting.Excluded = readback.ExcludedRepeat
	} else {
		r.Task = e.task
	}
	if r.OpenedByClaim {
		r.Counting.Excluded = readback.ExcludedOpenedByClaim
	}
	return nil
}

// begin gives a draft that may count its ordinal, unless its work was done already.
//
// A run whose start is unknown can neither be left out, which would drop its failure,
// nor count only if it fails, which would demote a good family. So it counts, and cannot be clean.
func (t *tx) begin(r *Record, start contract.Start) {
	if start == contract.StartDone {
		r.Counting.Excluded = readback.ExcludedAlreadyTrue
		return
	}
	p, _ := t.progress.get(r.registrationKey())
	r.Counting.Ordinal, r.Counting.StartUnknown = p.Tally.Opened+1, start != contract.StartToDo
}

func (r *Record) registrationKey() string { return RegistrationKey(r.Family, r.Counting.Registration) }

// CountsAs is the worst of the run's receipts, as a later one can only worsen it. It is nil before the first.
func (r *Record) CountsAs() *readback.Verdict {
	says := func(v readback.Verdict) bool {
		return slices.ContainsFunc(r.Receipts, func(receipt readback.Receipt) bool { return receipt.Verdict == v })
	}
	switch {
	case len(r.Receipts) == 0:
		return nil
	case says(readback.Refuted):
		return new(readback.Refuted)
	case says(readback.Unknown) || r.Counting.StartUnknown || r.lacksDone():
		return new(readback.Unknown)
	}
	return new(readback.Verified)
}

func (r *Record) failed() bool {
	as := r.CountsAs()
	return as != nil && *as == readback.Refuted
}

var classes = map[readback.Verdict]promotion.Class{
	readback.Verified: promotion.Clean, readback.Unknown: promotion.Unknown, readback.Refuted: promotion.Failed,
}

// advance takes a new or revised run of a registration into its progress.
func (t *tx) advance(old, r *Record) {
	if old != nil && len(old.Receipts) == len(r.Receipts) && old.Convicted() == r.Convicted() {
		return
	}
	p, _ := t.progress.get(r.registrationKey())
	switch {
	case r.Counting.Ordinal == 0 && old == nil:
		p.Uncounted = added(p.Uncounted, r.Counting.Excluded, 1)
	case r.Counting.Ordinal == 0:
		if old.failed() || !r.failed() {
			return
		}
		p.UncountedFailures = added(p.UncountedFailures, r.Counting.Excluded, 1)
	case old == nil:
		p.Tally.Open()
	case r.CountsAs() == nil: // it is convicted, and still waits
	case old.CountsAs() == nil:
		p.Tally.Finish(r.Counting.Ordinal, classes[*r.CountsAs()])
		p.Outcomes.add(r, *r.CountsAs(), 1)
	case *old.CountsAs() != *r.CountsAs():
		p.Tally.Worsen(r.Counting.Ordinal, classes[*old.CountsAs()], classes[*r.CountsAs()])
		p.Outcomes.add(old, *old.CountsAs(), -1)
		p.Outcomes.add(r, *r.CountsAs(), 1)
	}
	if r.Convicted() {
		p.Tally.Convict(r.Counting.Ordinal)
	}
	p.Scheduled += r.towardsGate() - old.towardsGate()
	p.Stale = p.Stale || r.Counting.Ordinal != 0
	t.progress.put(r.registrationKey(), p)
}

// outcomes are what the rates beside the bound are made of.
type outcomes struct {
	Finished  int `json:"finished"`
	FalseDone int `json:"false_done"`
	// UnknownBy only grows: a run that was UNKNOWN once stays under that cause.
	UnknownBy map[string]int `json:"unknown_by,omitempty"`
}

func (o *outcomes) add(r *Record, as readback.Verdict, n int) {
	o.Finished += n
	switch {
	case as == readback.Refuted && r.Claim != nil && r.Claim.Status == readback.StatusDone:
		o.FalseDone += n
	case as == readback.Unknown && n > 0:
		o.UnknownBy = added(o.UnknownBy, r.whyUnknown(), n)
	}
}

// whyUnknown names the first cause of a run's counting as UNKNOWN.
func (r *Record) whyUnknown() string {
	if *r.Verdict == readback.Verified && r.lacksDone() {
		return causeNotDone
	}
	if *r.Verdict == readback.Verified {
		return "start_unknown"
	}
	return cmp.Or(r.FirstDoubt(), "review")
}

// added gives a changed copy, as readers share the original.
func added[K comparable](counts map[K]int, key K, n int) map[K]int {
	next := make(map[K]int, len(counts)+1)
	maps.Copy(next, counts)
	next[key] += n
	return next
}
