// Package otlp takes in spans: it decodes them, drops what may not be kept, and finds their effects, claims and lineage.
//
// Start at [Receiver.Accept], which every transport calls. wire.go reads protobuf in place, json.go hands JSON to pdata,
// and convert.go makes the stored spans. [ReadSaved] reads files of traces for `readback import`.
//
// Nothing is passed over in silence. What cannot be read is named in the reply and on the rejected list,
// and [Receiver.Lost] is told, so that the sender's runs count as unobserved.
package otlp

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/ingest/usage"
	"github.com/readback/readback/internal/gather"
	"github.com/readback/readback/internal/service/admission"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/telemetry"
	"github.com/readback/readback/lineage/prov"
)

// maxSightings keeps one call of the observer well inside a NATS message.
const maxSightings = 500

// Store keeps spans.
type Store interface {
	// InsertSpans returns once the spans are durable, and every later read will have them.
	InsertSpans(ctx context.Context, spans []prov.Span) error
	// InsertEdges does the same for the edges that they declare.
	InsertEdges(ctx context.Context, edges []prov.Edge) error
}

// Observer holds effects against the runs that they belong to.
type Observer interface {
	// Observe is idempotent. It gives the forbidden effects that went astray.
	Observe(ctx context.Context, sightings []prov.Sighting) ([]prov.Ignored, error)
}

// A Receiver takes OTLP batches from every transport.
type Receiver struct {
	// Withhold, if set, takes out of spans, in place, what may not be stored.
	Withhold func(context.Context, []prov.Span) error
	// Claim, if set, keeps the claims that spans make.
	Claim func(ctx context.Context, by readback.Token, claim readback.ClaimRequest) (readback.Run, error)
	// Lost, if set, is told of a sender whose spans were refused for good.
	Lost func(ctx context.Context, sender readback.Token) error
	// Called, if set, is told of the models that stored spans called.
	Called func(context.Context, []usage.Call) error

	store    Store
	observer Observer
	allowed  allowList
	inFlight admission.Pool
}

// NewReceiver makes the intake. Keep extends the allow-list of attributes, by exact names or prefixes that end in *.
func NewReceiver(store Store, observer Observer, keep []string) *Receiver {
	return &Receiver{store: store, observer: observer, allowed: newAllowList(keep)}
}

// Accept redacts and keeps an OTLP export request, and gives the export response
// in the same encoding. Any error is a [*readback.Problem]. The body must not be changed afterwards.
func (s *Receiver) Accept(ctx context.Context, sender readback.Token, body []byte, encoding Encoding) (reply []byte, err error) {
	if reply, err = s.accept(ctx, sender, body, encoding); err != nil {
		return nil, s.refuse(ctx, sender, err)
	}
	return reply, nil
}

func (s *Receiver) accept(ctx context.Context, sender readback.Token, body []byte, encoding Encoding) (reply []byte, err error) {
	if err := maySendSpans(sender); err != nil {
		return nil, err
	}
	if len(body) > ingest.MaxBatch {
		return nil, ingest.ErrBatchTooLarge
	}
	body, size, err := encoding.admit(body)
	if err != nil {
		return nil, err
	}
	weight := size.weight(len(body))
	if held, ok := s.inFlight.Take(sender.Holder(), weight, maxDecoded); !ok {
		return nil, decodedRoom.Refuse(ctx, held)
	}
	defer s.inFlight.Give(sender.Holder(), weight)
	batch, err := s.take(ctx, body, encoding, size, sender.Name)
	if err != nil {
		return nil, err
	}
	misplaced := batch.kept+batch.rejected == 0 && !emptyRequest.Match(body)
	if batch.rejected > 0 || batch.unknown != "" || misplaced {
		if err := s.noteLoss(ctx, sender); err != nil {
			return nil, err
		}
	}
	remarks, err := s.keepEdges(ctx, sender, batch.lineage)
	if err != nil {
		return nil, err
	}
	// Claims come last, so that a verdict knows of every effect in the batch.
	refusals, err := s.keepClaims(ctx, sender, batch.claims)
	if err != nil {
		return nil, err
	}
	ignored, err := s.stillIgnored(ctx, &batch)
	if err != nil {
		return nil, err
	}
	remarks = slices.Concat(remarks, refusals, remarkOnIgnored(ctx, ignored), batch.remarks(ctx))
	if misplaced {
		remarks = append(remarks, listed(ctx, "the request holds no spans, so nothing was kept; OTLP nests them as resourceSpans[].scopeSpans[].spans[]"))
	}
	telemetry.From(ctx).SpansTaken(batch.kept, batch.rejected)
	return encoding.response(batch.rejected, strings.Join(remarks, ". "))
}

// remarks says what was wrong with the spans themselves.
func (b *batchResult) remarks(ctx context.Context) (remarks []string) {
	if b.unread > 0 {
		remarks = append(remarks, listed(ctx, "a part of %d spans could not be read, so any effect in it was ignored; OTLP has what a span says under attributes, and not under tags or another name", b.unread))
	}
	if b.rejected > 0 {
		remarks = append(remarks, listed(ctx, "%d of %d spans were rejected: a span needs a trace id of 16 bytes and a span id of 8, neither of them zero", b.rejected, b.rejected+b.kept))
	}
	if b.unknown != "" {
		remarks = append(remarks, listed(ctx, "the request has a member that OTLP does not, which was not read: %s", b.unknown))
	}
	if b.misnamed {
		remarks = append(remarks, prov.AttrRun+" was ignored where it is not a run's id (a UUID); those spans count for the runs of their trace")
	}
	return remarks
}

var emptyRequest = regexp.MustCompile(`^\s*(\{\s*("resource_?[sS]pans"\s*:\s*\[\s*\]\s*)?\}\s*)?$`)

// keep observes before the insert, so that no stored effect goes unjudged after
// a crash, and again after it, for a run that opened in between and found nothing stored.
func (s *Receiver) keep(ctx context.Context, spans []prov.Span) ([]prov.Ignored, error) {
	if len(spans) == 0 {
		return nil, nil
	}
	sightings, calls := distinctSightings(spans), usage.Calls(spans)
	if _, err := s.observe(ctx, sightings); err != nil {
		return nil, err
	}
	if s.Withhold != nil {
		if err := s.Withhold(ctx, spans); err != nil {
			return nil, spansNotKept(ctx, "find the spans' runs", err)
		}
	}
	if err := s.store.InsertSpans(ctx, spans); err != nil {
		return nil, spansNotKept(ctx, "store the spans", err)
	}
	if s.Called != nil {
		if err := s.Called(ctx, calls); err != nil {
			return nil, spansNotKept(ctx, "record the spans' models", err)
		}
	}
	return s.observe(ctx, sightings)
}

func (s *Receiver) observe(ctx context.Context, sightings []prov.Sighting) (all []prov.Ignored, _ error) {
	for some := range slices.Chunk(sightings, maxSightings) {
		ignored, err := s.observer.Observe(ctx, some)
		if err != nil {
			return nil, spansNotKept(ctx, "record the spans' effects", err)
		}
		all = append(all, ignored...)
	}
	return all, nil
}

// distinctSightings gives each effect, attempt and gap of a trace and run once, by the first span that shows it.
func distinctSightings(spans []prov.Span) []prov.Sighting {
	var sightings []prov.Sighting
	seen := map[prov.Sighting]int{}
	add := func(span *prov.Span, s prov.Sighting) {
		s.TraceID, s.Run, s.Sender = span.TraceID, span.Run, span.Sender
		if i, ok := seen[s]; !ok {
			seen[s] = len(sightings)
			s.SpanID, s.Start = span.SpanID, span.Start
			sightings = append(sightings, s)
		} else if span.Start.Before(sightings[i].Start) {
			sightings[i].Start = span.Start
		}
	}
	for i := range spans {
		span := &spans[i]
		if span.Effect != "" {
			stated := map[string]bool{}
			for _, effect := range span.Stated {
				stated[effect] = true
			}
			for _, effect := range span.Effects() {
				add(span, prov.Sighting{Effect: effect, Stated: stated[effect]})
			}
		}
		if tool := span.Attempted(); tool != "" {
			add(span, prov.Sighting{Effect: tool, Attempted: true})
		}
		if gap := span.Gap(); gap != "" {
			add(span, prov.Sighting{Gap: gap})
		}
	}
	return sightings
}

func maySendSpans(sender readback.Token) error {
	if !authority.Can(sender, authority.HaveEffects) {
		return readback.Problemf(http.StatusForbidden, "token %q has the role %q; sending spans takes agent or admin", sender.Name, sender.Role)
	}
	return authority.RequireTool(sender, readback.ToolReportEffect) // a span reports effects
}

// spansNotKept is 429 or 503, which OTLP clients retry. The cause may name hosts or SQL, so it goes only to the log.
func spansNotKept(ctx context.Context, step string, cause error) *readback.Problem {
	if problem, ok := errors.AsType[*readback.Problem](cause); ok && problem.Status == http.StatusTooManyRequests {
		return problem
	}
	if errors.Is(cause, gather.ErrFull) {
		telemetry.From(ctx).Reached(telemetry.SpanQueue)
		return readback.Problemf(http.StatusServiceUnavailable, "the queue of spans is full; send the batch again")
	}
	if ctx.Err() == nil {
		slog.WarnContext(ctx, "could not "+step, "error", cause)
	}
	return readback.Problemf(http.StatusServiceUnavailable, "could not %s just now; send the batch again", readback.Ours(step))
}
