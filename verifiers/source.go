package verifiers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/service/admission"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/rungs"
)

const (
	// forEachReads is how many items of one for_each are read at once.
	forEachReads = 8
	// maxDetail is the most bytes of an unresolved source's detail.
	maxDetail = 600
)

// attempt is one reading of a contract's sources.
type attempt struct {
	*Verifier
	contract *contract.Contract
	facts    contract.Facts
	secrets  *secretSet
	// overhear, if set, sees each reply first, and ends the read with an error.
	overhear func(contract.Reply) error
}

// readRung reads a source on one rung of its ladder.
func (a *attempt) readRung(ctx context.Context, source *contract.Source, step int, needs []readback.Evidence) readback.Evidence {
	began := a.config.Clock.Now()
	e := readback.Evidence{Name: source.Name, Rung: source.Rung.Name, ReadAt: began.UTC()}
	defer observe(ctx, source, needs, &e)()
	var meter reading.Meter
	value, err := a.readValue(ctx, source, step, needs, &meter)
	meter.Report(&e)
	a.scrubNotes(&e)
	if err == nil {
		e.Resolved, e.Value, e.Items = true, value.JSON(), value.Count()
		if a.feedsOthers(source) && a.secrets.appearIn(e.Value) {
			err = errEcho
		}
	}
	if err != nil {
		a.unresolve(&e, err)
	}
	e.Millis = a.config.Clock.Since(began).Milliseconds()
	return e
}

func (a *attempt) readValue(ctx context.Context, source *contract.Source, step int, needs []readback.Evidence, meter *reading.Meter) (expr.Value, error) {
	if i := unresolvedNeed(source, needs); i >= 0 {
		return expr.Value{}, reading.Unresolvedf(needs[i].Reason, "it needs the source %q, which is unresolved: %s", needs[i].Name, needs[i].Detail)
	}
	// These secrets are for these addresses, so they go to no other.
	if name := a.contract.Deployment.Differs(a.config.Addresses); name != "" {
		return expr.Value{}, reading.Unresolvedf(readback.ReasonAuth,
			"the run's contract reads %s at %s, and this verifier's --address does not, so nothing was sent; give every server and worker the same addresses, and open a new run",
			name, a.contract.Deployment[name])
	}
	own, err := a.secrets.of(source)
	if err != nil {
		return expr.Value{}, err
	}
	reads, err := source.Plan(a.facts, needs)
	if err != nil {
		return expr.Value{}, err
	}

	done, err := a.lanes.enter(ctx, laneKey{a.contract.Digest, source.Name, step}, int64(min(len(reads), forEachReads)))
	if err != nil {
		return expr.Value{}, fmt.Errorf("the read was stopped before it began: %w", err)
	}
	defer done()
	whole := ctx
	meter.NeedRoom = func() error { return NeedRoom(whole) }
	defer func() {
		if size := meter.Size(); size >= reading.SmallBytes {
			a.pace.Charge(a.contract.Digest, admission.Batch, int64(size))
		}
	}()
	if !rungs.TimesItself(source.Rung.Name) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, sourceTimeout, errSourceTimeout)
		defer cancel()
	}

	pass := a.limiter.Pass(credentials(source, own), source.Rate, meter.RetryAt)
	values := make([]expr.Value, len(reads))
	readOne := func(ctx context.Context, i int) (err error) {
		page := func(reply contract.Reply) (contract.Page, error) {
			if a.overhear != nil {
				if err := a.overhear(reply); err != nil {
					return contract.Page{}, err
				}
			}
			return a.secrets.page(reads[i], reply)
		}
		values[i], err = a.readers[source.Rung.Name].Read(ctx, reading.Job{
			Source: source, Read: reads[i], Secrets: own, Page: page, Meter: meter, Network: pass, Hide: a.secrets.learn,
			Opening: a.facts.Opening, OpenedAt: a.facts.OpenedAt, Before: a.before(source), Needs: needs,
		})
		return err
	}
	join := func() (expr.Value, error) {
		joined, err := source.Join(reads, values)
		if source.Rung.AllOrNothing {
			meter.Whole(readback.BasisProtocol)
		} else if joined.IsList() && !slices.ContainsFunc(values, expr.Value.IsList) {
			meter.Whole(readback.BasisPlain) // for_each made the list, of one row for each item
		}
		return joined, err
	}
	if len(reads) == 1 {
		if err := readOne(ctx, 0); err != nil {
			return expr.Value{}, err
		}
		return join()
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(forEachReads)
	for i := range reads {
		group.Go(func() error {
			if err := readOne(ctx, i); err != nil {
				cause := unresolved(err)
				return reading.Unresolvedf(cause.Reason, "item %d of %d: %s", i+1, len(reads), cause.Detail)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return expr.Value{}, err
	}
	return join()
}

func (a *attempt) before(source *contract.Source) readback.Evidence {
	if i := slices.IndexFunc(a.facts.Before, func(e readback.Evidence) bool { return e.Name == source.Name }); i >= 0 {
		return a.facts.Before[i]
	}
	return readback.Evidence{}
}

var errSourceTimeout = fmt.Errorf("the source took more than %s in all; narrow the query", sourceTimeout)

func unresolved(err error) *contract.Unresolved {
	if cause, ok := errors.AsType[*contract.Unresolved](err); ok {
		return cause
	}
	return &contract.Unresolved{Reason: readback.ReasonUnreachable, Detail: err.Error()}
}

// unresolve drops whatever was read: a part of a source must never be judged.
func (a *attempt) unresolve(e *readback.Evidence, err error) {
	cause := unresolved(err)
	e.Resolved, e.Value, e.Items = false, nil, 0
	e.Whole, e.Unproven, e.Fresh, e.Tree = "", "", "", ""
	e.Reason, e.Detail = cause.Reason, a.line(cause.Detail)
}

// line makes a source's words fit to keep and show.
func (a *attempt) line(text string) string {
	// Scrubbing comes first, or a secret could be cut in two and slip through.
	text = strings.Join(strings.FieldsFunc(a.secrets.scrubText(text), isBlank), " ")
	if len(text) > maxDetail {
		text = text[:maxDetail] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// scrubNotes hides secrets in all that a rung reports beside its value.
func (a *attempt) scrubNotes(e *readback.Evidence) {
	e.Location = a.secrets.scrubText(e.Location)
	if e.Unproven != "" {
		e.Unproven = a.line(e.Unproven)
	}
	for i, what := range e.Blocked {
		e.Blocked[i] = a.line(what)
	}
	for i, attached := range e.Attachments {
		if !strings.HasPrefix(attached.MediaType, "image/") {
			e.Attachments[i].Data = []byte(a.secrets.scrubText(string(attached.Data)))
		}
	}
}

// credentials is the same for two sources if an origin takes them for the same caller.
func credentials(source *contract.Source, secrets map[string]string) string {
	return strings.Join(append(slices.Sorted(maps.Values(secrets)), source.Login), "\x00")
}

// isBlank takes in control characters, so that a source cannot write to a reviewer's terminal.
func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
