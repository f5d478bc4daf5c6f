package usage

import (
	"github.com/readback/readback"
	"github.com/readback/readback/lineage/prov"
)

// maxModelName is longer than any version, and keeps a list of calls small.
const maxModelName = 512

// Call is a sender's statement that a model was called in a trace, or for the run that it names.
type Call struct {
	TraceID string         `json:"trace_id"`
	Run     readback.RunID `json:"run,omitempty"`
	Sender  string         `json:"sender"`
	Model   string         `json:"model"`
}

// Calls gives each distinct call that the spans show. Models that only embed or rank do no work of their own, and are left out.
func Calls(spans []prov.Span) (calls []Call) {
	seen := map[Call]bool{}
	for i := range spans {
		span := &spans[i]
		name := attributes(span.Attributes).modelName()
		call := Call{span.TraceID, span.Run, span.Sender, name[:min(len(name), maxModelName)]}
		if call.Model == "" || seen[call] {
			continue
		}
		if s := readStep(span); s.kind == modelCall && !s.retrieval {
			seen[call], calls = true, append(calls, call)
		}
	}
	return calls
}

// DeclaresModels reports whether any of the versions is a model.
func DeclaresModels(versions readback.Versions) bool { return len(declaredModels(versions)) > 0 }

// Undeclared reports whether the versions name models, and this is none of them.
func Undeclared(model string, versions readback.Versions) bool {
	return undeclared(model, declaredModels(versions))
}
