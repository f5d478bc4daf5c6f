package readback

import "time"

// Attributes by which a span speaks to Readback.
const (
	// AttrEffect names the effect that the span had. Without it, the span's tool name is taken.
	AttrEffect = "readback.effect"
	// AttrRun ties the span to that one run. Without it, the span belongs to every run of its trace.
	AttrRun = "readback.run"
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
	Sender string `json:"sender"`
	Run    RunID  `json:"run,omitempty"`
	Effect string `json:"effect,omitempty"`
	// Attributes holds the attributes that passed the allow-list, as text.
	Attributes map[string]string `json:"attributes,omitempty"`
}

// Sighting is a span's statement that an effect happened.
type Sighting struct {
	TraceID string `json:"trace_id"`
	SpanID  string `json:"span_id"`
	// Run is set when the span named its run.
	Run    RunID  `json:"run,omitempty"`
	Sender string `json:"sender"`
	Effect string `json:"effect"`
}
