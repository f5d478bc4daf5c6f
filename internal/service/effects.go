package service

import (
	"cmp"
	"context"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/present/say"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/service/authority"
)

// EffectInput is a request about one effect. Over NATS only the request names the run.
type EffectInput struct {
	ByID
	JSON[readback.EffectRequest]
}

func effectInput(q readback.EffectRequest) EffectInput { return EffectInput{JSON: Body(q)} }

// Effect asks permission for an effect, or reports its outcome.
var Effect = declare(operation[EffectInput, readback.EffectAnswer]{
	name: "effect", summary: "Ask permission for an effect, or report its outcome",
	who:     who{action: authority.HaveEffects, checksTools: true, capability: true},
	route:   "POST /v1/runs/{id}/effects",
	subject: onSubject(rpc.SubjectEffects, effectInput),
	tools: []tool[EffectInput, readback.EffectAnswer]{
		asTool(readback.ToolAskEffect, "Ask for an effect", ToolAnnotations{Destructive: true, Idempotent: true},
			"Asks permission for one action that changes an outside system, and uses up one of the run's quota. Readback does not perform it. "+
				"Act only if decision is allow, then call report_effect. On deny do not act. On repeat this key was already allowed: do not act again.",
			askTool),
		asTool(readback.ToolReportEffect, "Report an effect", ToolAnnotations{Destructive: true, Idempotent: true},
			"Records how an action went, with the same key, operation, origin and object that you gave ask_effect. "+
				"Report every action that you tried. One that had no permission refutes the run.",
			reportTool),
	},
	do: func(ctx context.Context, s *Service, by token, in EffectInput) (readback.EffectAnswer, error) {
		q := in.Request
		if in.ID != "" {
			if q.Run != "" && string(q.Run) != in.ID {
				return readback.EffectAnswer{}, readback.Invalidf("the path and the body name different runs")
			}
			q.Run = readback.RunID(in.ID)
		}
		tool := readback.ToolAskEffect
		if q.Outcome != "" {
			tool = readback.ToolReportEffect
		}
		if err := authority.RequireTool(by, tool); err != nil {
			return readback.EffectAnswer{}, err
		}
		if own, ok := readback.CapabilityRun(by.Name); ok {
			q.Run = cmp.Or(q.Run, own)
		}
		q, err := ingest.Effect(q)
		if err != nil {
			return readback.EffectAnswer{}, err
		}
		return s.Ledger.Effect(ctx, by, q)
	},
})

type effectArguments struct {
	runArgument
	Key       string `json:"key" jsonschema:"Your name for this one action within the run"`
	Operation string `json:"operation" jsonschema:"What is done, exactly as in the run's allow"`
	Origin    string `json:"origin" jsonschema:"Where it is done, exactly as in the run's allow"`
	Object    string `json:"object" jsonschema:"What it is done to, exactly as in the run's allow"`
}

func (a effectArguments) request(outcome readback.Status) readback.EffectRequest {
	return readback.EffectRequest{Run: a.Run, Key: a.Key, Outcome: outcome, Action: readback.Action{Operation: a.Operation, Origin: a.Origin, Object: a.Object}}
}

type explainedEffect struct {
	readback.EffectAnswer
	Meaning string `json:"meaning,omitempty"`
}

func askTool(in effectArguments, call func(EffectInput) (readback.EffectAnswer, error)) (explainedEffect, error) {
	answer, err := call(effectInput(in.request("")))
	return explainedEffect{answer, say.Meaning(answer.Reason)}, err
}

type reportArguments struct {
	effectArguments
	Outcome readback.Status `json:"outcome" jsonschema:"How the action went. Say unknown if you got no answer"`
}

func reportTool(in reportArguments, call func(EffectInput) (readback.EffectAnswer, error)) (explainedEffect, error) {
	if in.Outcome == "" { // without one, the request would ask for a grant
		return explainedEffect{}, missingArgument("outcome")
	}
	answer, err := call(effectInput(in.request(in.Outcome)))
	return explainedEffect{answer, say.Meaning(answer.Reason)}, err
}
