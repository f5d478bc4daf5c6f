package service

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
)

// GetClaimable gives a run only to a token that may claim it, so work need not begin if it could not be claimed.
var GetClaimable = declare(operation[ByID, readback.Run]{
	name: "get-claimable-run", summary: "Read a run, if this token may claim it",
	who:   who{tool: readback.ToolSubmitClaim, capability: true},
	route: "GET /v1/runs/{id}/claimable",
	do: func(ctx context.Context, s *Service, by token, in ByID) (readback.Run, error) {
		r, err := s.record(ctx, by, in.ID, 0)
		if err == nil && !authority.SpeaksFor(by, &r.Run) {
			err = readback.Forbiddenf("token %q may not claim run %s, which is agent %q's", by.Name, r.ID, r.Agent)
		}
		return view(by, r, err)
	},
})

// ClaimInput is a claim, and how long to wait.
type ClaimInput struct {
	Waiting
	JSON[readback.ClaimRequest]
}

// Claim keeps a claim, and waits for its verdict if asked to.
var Claim = declare(operation[ClaimInput, readback.Run]{
	name: "claim", summary: "Claim a run's outcome",
	who:     who{tool: readback.ToolSubmitClaim, capability: true},
	route:   "POST /v1/claims",
	subject: onSubject(rpc.SubjectClaims, func(c readback.ClaimRequest) ClaimInput { return ClaimInput{JSON: Body(c)} }),
	pending: lacksVerdict,
	tools: []tool[ClaimInput, readback.Run]{
		asTool(readback.ToolSubmitClaim, "Submit a claim", ToolAnnotations{Destructive: true, Idempotent: true, OpenWorld: true},
			"Says how your work ended, and waits while Readback reads the real system to check. A claim cannot be changed. "+
				"A run takes only one, unless a REFUTED comes with next_attempt: then you may fix the work, and claim again with that attempt. "+
				"Only the verdict VERIFIED means that the work is done. For REFUTED or UNKNOWN, unmet says what did not hold. "+
				"If there is no verdict yet, send the same call again.",
			claimTool),
	},
	do: func(ctx context.Context, s *Service, by token, in ClaimInput) (readback.Run, error) {
		wait, err := ingest.Wait(in.Wait)
		if err != nil {
			return readback.Run{}, err
		}
		if err := mayOpen(by, in.Request.Opening); err != nil && in.Request.Run == "" {
			return readback.Run{}, err
		}
		claim, err := ingest.Claim(in.Request)
		if err != nil {
			return readback.Run{}, err
		}
		r, err := s.Ledger.Claim(ctx, by, claim)
		if err != nil {
			return readback.Run{}, err
		}
		return view(by, s.awaited(ctx, by, r, wait), nil)
	},
})

// awaited waits for a run's verdict. The run is kept, so a failure to wait is only a verdict that has not come yet.
func (s *Service) awaited(ctx context.Context, by readback.Token, r *record.Record, wait time.Duration) *record.Record {
	if r.Verdict == nil && wait > 0 {
		if finished, err := s.await(ctx, by, r.ID, wait); err == nil {
			return finished
		}
	}
	return r
}

type claimArguments struct {
	runArgument
	Status  readback.Status `json:"status" jsonschema:"done if you did the work, failed if you did not, unknown if you cannot tell"`
	Output  exactObject     `json:"output,omitempty" jsonschema:"The contract's output fields, as an object, or as its JSON text in a string if an integer has more than 15 digits"`
	Attempt int             `json:"attempt,omitempty" jsonschema:"Leave it out at first. To claim again after a REFUTED, the next_attempt that came with it"`
	Wait    string          `json:"wait,omitempty" jsonschema:"How long to wait for the verdict. The default is 30s"`
}

func claimTool(in claimArguments, call func(ClaimInput) (readback.Run, error)) (explainedRun, error) {
	if in.Run == "" {
		return explainedRun{}, missingArgument("run")
	}
	claim := readback.ClaimRequest{Run: in.Run, Status: in.Status, Attempt: in.Attempt, Output: json.RawMessage(in.Output)}
	return explain(call(ClaimInput{Waiting{cmp.Or(in.Wait, toolWait)}, Body(claim)}))
}

func lacksVerdict(run readback.Run) bool { return run.Verdict == nil }
