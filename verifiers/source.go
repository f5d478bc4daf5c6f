package verifiers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/reading"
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
	secrets  secrets
}

func (a *attempt) readSource(ctx context.Context, source *contract.Source, needs []readback.Evidence) readback.Evidence {
	began := a.config.Clock.Now()
	e := readback.Evidence{Name: source.Name, Rung: source.Rung, ReadAt: began.UTC()}
	var meter reading.Meter
	value, err := a.readValue(ctx, source, needs, &meter)
	meter.Report(&e)
	e.Location = a.secrets.scrubText(e.Location)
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

func (a *attempt) readValue(ctx context.Context, source *contract.Source, needs []readback.Evidence, meter *reading.Meter) (contract.Value, error) {
	if i := slices.IndexFunc(needs, func(e readback.Evidence) bool { return !e.Resolved }); i >= 0 {
		return contract.Value{}, reading.Unresolvedf(needs[i].Reason, "it needs the source %q, which is unresolved: %s", needs[i].Name, needs[i].Detail)
	}
	own, err := a.secrets.of(source)
	if err != nil {
		return contract.Value{}, err
	}
	reads, err := source.Plan(a.facts, needs)
	if err != nil {
		return contract.Value{}, err
	}

	slot, err := a.lanes.enter(ctx, laneKey{a.contract.Digest, source.Name}, int64(min(len(reads), forEachReads)))
	if err != nil {
		return contract.Value{}, fmt.Errorf("the read was stopped before it began: %w", err)
	}
	defer slot.leave()
	meter.AwaitRoom = slot.awaitRoom
	ctx, cancel := context.WithTimeoutCause(ctx, sourceTimeout, errSourceTimeout)
	defer cancel()

	values := make([]contract.Value, len(reads))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(forEachReads)
	for i, read := range reads {
		group.Go(func() (err error) {
			page := func(reply contract.Reply) (contract.Page, error) { return a.secrets.page(read, reply) }
			values[i], err = a.rungs[source.Rung].Read(ctx, reading.Job{Source: source, Read: read, Secrets: own, Page: page, Meter: meter})
			if err != nil && len(reads) > 1 {
				cause := unresolved(err)
				return reading.Unresolvedf(cause.Reason, "item %d of %d: %s", i+1, len(reads), cause.Detail)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return contract.Value{}, err
	}
	return source.Join(reads, values)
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
	// Scrubbing comes first, or a secret could be cut in two and slip through.
	detail := strings.Join(strings.FieldsFunc(a.secrets.scrubText(cause.Detail), isBlank), " ")
	if len(detail) > maxDetail {
		detail = detail[:maxDetail] + "…"
	}
	e.Resolved, e.Value, e.Items = false, nil, 0
	e.Reason, e.Detail = cause.Reason, strings.ToValidUTF8(detail, "")
}

// isBlank takes in control characters, so that a source cannot write to a reviewer's terminal.
func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
