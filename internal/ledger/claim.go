package ledger

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/telemetry"
)

type claimRequest struct {
	By    readback.Token
	Claim readback.ClaimRequest
	Trace telemetry.Parent `json:",omitempty"`
}

// Claim keeps a valid claim, opening its run if it carries the opening.
func (l *Ledger) Claim(ctx context.Context, by readback.Token, claim readback.ClaimRequest) (*record.Record, error) {
	return opClaim.Call(ctx, l.node, claimRequest{by, claim, telemetry.ParentOf(ctx)})
}

var opClaim = define("claim", func(ctx context.Context, w *term, req claimRequest) (*record.Record, error) {
	ctx = req.Trace.Over(ctx)
	if id := req.Claim.Run; id != "" {
		return submit(ctx, w, []record.Handle{record.HandleOf(id)}, func(t *tx) (*record.Record, error) {
			r := t.Run(id)
			if r == nil || !authority.CanRead(req.By, &r.Run) {
				return nil, authority.NoSuchRun(req.By, id)
			}
			return t.claim(r, req)
		})
	}
	opening := openRequest{req.By, req.Claim.Opening}
	return submitOpening(ctx, w, opening, func(t *tx, e enrolment) (*record.Record, error) {
		r, existed, err := t.draft(opening)
		if err != nil {
			return nil, err
		}
		if !existed {
			if t.contracts.of(r).ReadsAtOpening() {
				return nil, readback.Invalidf(
					"contract %q compares with the state before the work, so open the run first and claim it by its id", r.Contract)
			}
			r.OpenedByClaim = true
			if err := t.families.place(t.Tx, r, e); err != nil {
				return nil, err
			}
		}
		return t.claim(r, req)
	})
})

func (t *tx) claim(r *record.Record, req claimRequest) (*record.Record, error) {
	claim := req.Claim
	switch {
	case !authority.SpeaksFor(req.By, &r.Run):
		return nil, readback.Forbiddenf("run %s is for agent %q to claim, not %q", r.ID, r.Agent, req.By.Name)
	case r.Erased:
		return nil, errErased(r)
	}
	if len(claim.OutputText) > 0 {
		typed, err := contract.FromText(t.contracts.of(r).OutputTypes(), claim.OutputText)
		if err == nil {
			claim.Output, err = expr.CanonicalObject(typed)
		}
		if err != nil {
			return nil, errUnfitOutput(err)
		}
	}
	switch resend, err := isResend(r, claim, t.Now); {
	case err != nil:
		return nil, err
	case resend:
		return r, nil
	}
	if err := t.contracts.of(r).CheckOutput(claim.Status, claim.Output); err != nil {
		return nil, errUnfitOutput(err)
	}
	if err := t.admit(openWork, req.By, r.OpenedBy, len(claim.Output)); err != nil {
		return nil, err
	}
	if err := t.term.schedule.admitClaim(r); err != nil {
		return nil, err
	}
	if r = r.Revise(); r.MayRetry() {
		shelveAttempt(r)
	}
	r.State, r.ClaimTrace = readback.StateVerifying, string(req.Trace)
	r.Claim = &readback.Claim{Status: claim.Status, Output: claim.Output, By: req.By.Name, At: t.Now, Exited: claim.Exited, Inferred: claim.Inferred}
	return r, t.putRun(r)
}

func errUnfitOutput(cause error) error {
	return readback.Invalidf("%v", cause).Worded("the output does not fit the contract")
}
