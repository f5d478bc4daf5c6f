package prov

import (
	"time"

	"github.com/readback/readback"
)

// Attributes by which a span speaks to Readback.
const (
	// AttrEffect names the effect that the span had. The span's tool name counts as an effect too.
	AttrEffect = "readback.effect"
	// AttrRun ties the span to that one run. Without it, the span belongs to every run of its trace.
	AttrRun = "readback.run"
	// AttrClaim begins the name of each attribute by which a span claims, such as readback.claim.status.
	AttrClaim = "readback.claim."
	// AttrAttempted, sent as true, says that the agent's own guard stopped the call. On a stored span it names the tool.
	AttrAttempted = "readback.attempted"
)

// Attributes that Readback adds to a span.
const (
	// AttrGap is [AccountUnnamed] or [AccountUnread] on a span that may hide an effect.
	AttrGap = "readback.gap"
	// AttrRemoteParent is set if the span's parent belongs to another process.
	AttrRemoteParent = "readback.remote_parent"
	// AttrScope names the instrumentor that made a model call's span.
	AttrScope = "otel.scope.name"
)

// Span is one step of an agent's work, after redaction.
type Span struct {
	TraceID  string    `json:"trace_id"`
	SpanID   string    `json:"span_id"`
	ParentID string    `json:"parent_span_id,omitempty"`
	Name     string    `json:"name"`
	Service  string    `json:"service,omitempty"`
	Start    time.Time `json:"start"`
	End      time.Time `json:"end"`
	Error    bool      `json:"error,omitzero"`
	// Sender is the name of the token that sent the span.
	Sender string         `json:"sender"`
	Run    readback.RunID `json:"run,omitempty"`
	Effect string         `json:"effect,omitempty"`
	// OtherEffects has the span's further effects, such as its tool name when Effect is from AttrEffect.
	OtherEffects []string `json:"other_effects,omitempty"`
	// Stated has those of its effects that AttrEffect named. It is set only on the way in.
	Stated []string `json:"-"`
	// Declared is what the span says of its lineage, if anything. It is set only on the way in.
	Declared *Declaration `json:"-"`
	// Attributes holds the attributes that passed the allow-list, as text.
	Attributes map[string]string `json:"attributes,omitempty"`
	// Resource holds the same for the process that made the span. Spans may share one map.
	Resource map[string]string `json:"resource,omitempty"`
	// Orphan is set, when a trace is read, on a span whose parent is not in it.
	Orphan bool `json:"orphan,omitzero"`
	// UndeclaredModel is set, when a run's spans are read, on a call of a model that its versions do not name.
	UndeclaredModel string `json:"undeclared_model,omitempty"`
}

// Effects lists every effect that the span shows.
func (s *Span) Effects() []string {
	if s.Effect == "" {
		return s.OtherEffects
	}
	return append([]string{s.Effect}, s.OtherEffects...)
}

// Attempted names the tool of a call that the agent's own guard stopped.
func (s *Span) Attempted() string { return s.Attributes[AttrAttempted] }

// Gap says how the span may hide an effect, if it may.
func (s *Span) Gap() readback.Account { return readback.Account(s.Attributes[AttrGap]) }

// Sighting is a span's statement that an effect happened or was attempted, or a gap in which one may hide.
type Sighting struct {
	TraceID string `json:"trace_id"`
	SpanID  string `json:"span_id"`
	// Run is set when the span named its run.
	Run    readback.RunID `json:"run,omitempty"`
	Sender string         `json:"sender"`
	Effect string         `json:"effect"`
	// Stated is set when AttrEffect named the effect, and not only a tool's name.
	Stated    bool `json:"stated,omitzero"`
	Attempted bool `json:"attempted,omitzero"`
	// Gap is set in place of Effect.
	Gap readback.Account `json:"gap,omitempty"`
	// Start is that of the earliest span which shows the same. It is the sender's word.
	Start time.Time `json:"start,omitzero"`
}

// Astray says why a span's forbidden effect was not held against a run that it may belong to.
type Astray string

// The ways in which an effect goes astray.
const (
	AstrayToken   Astray = "its run is another agent's; send each agent's spans with that agent's token"
	AstrayUnknown Astray = "its readback.run names no run; it counts once a run with that id opens"
	AstrayOther   Astray = "its readback.run names another run than the one whose trace it is in"
	AstrayTrace   Astray = "it is in no run's trace; start it under the run's traceparent, or set readback.run"
)

// Ignored is a span whose forbidden effect went astray.
type Ignored struct {
	Sighting Sighting `json:"sighting"`
	Why      Astray   `json:"why"`
}
