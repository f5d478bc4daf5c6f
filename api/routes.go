package api

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
)

// The parts that requests are made of. They are exported because huma fills only exported fields.
type (
	// Body is a document with a reader of its own. Any other body is a [JSON].
	Body struct{ RawBody []byte }
	// RunPath names a run.
	RunPath struct {
		ID string `path:"id"`
	}
	// NamePath names a contract, a family or a token.
	NamePath struct {
		Name string `path:"name"`
	}
	// WaitQuery holds a reply back for a verdict.
	WaitQuery struct {
		Wait string `query:"wait" doc:"How long to wait for a verdict, such as 10s"`
	}
)

type (
	token    = readback.Token
	runReply = reply[readback.Run]
)

// decodeWith reads a request whose reply may be held back.
func (b JSON[T]) decodeWith(query WaitQuery) (request T, wait time.Duration, err error) {
	if wait, err = ingest.Wait(query.Wait); err == nil {
		request, err = b.decode()
	}
	return request, wait, err
}

func (r router) routes() {
	r.runRoutes()
	r.effectRoutes()
	r.receiptRoutes()
	r.packRoutes()
	r.traceRoutes()
	r.graphRoutes()
	r.contractRoutes()
	r.calibrationRoutes()
	r.monitorRoutes()
	r.familyRoutes()
	r.registrationRoutes()
	r.tokenRoutes()
	r.personRoutes()
	r.restoreRoutes()
	r.activityRoutes()
	r.loginRoutes()
	r.reviewRoutes()
	r.choiceRoutes()
	r.deliveryRoutes()
	r.openLineageRoutes()
	r.exportRoutes()
	r.erasureRoutes()
	r.logRoutes()
}

func (r router) runRoutes() {
	route(r, "POST /v1/runs", "open-run", "Open a run", func(ctx context.Context, by token, in *JSON[readback.Opening]) (*runReply, error) {
		opening, err := in.decode()
		if err != nil {
			return nil, err
		}
		return ok(r.Open(ctx, by, opening))
	})
	route(r, "POST /v1/claims", "claim", "Claim a run's outcome", func(ctx context.Context, by token, in *struct {
		WaitQuery
		JSON[readback.ClaimRequest]
	},
	) (*runReply, error) {
		claim, wait, err := in.decodeWith(in.WaitQuery)
		if err != nil {
			return nil, err
		}
		out, err := ok(r.Claim(ctx, by, claim, wait))
		out.Status = claimStatus(out.Body)
		return out, err
	})
	route(r, "GET /v1/runs/{id}", "get-run", "Read a run", func(ctx context.Context, by token, in *struct {
		RunPath
		WaitQuery
	},
	) (*runReply, error) {
		wait, err := ingest.Wait(in.Wait)
		if err != nil {
			return nil, err
		}
		return ok(r.Run(ctx, by, in.ID, wait))
	})
	route(r, "GET /v1/runs", "list-runs", "List runs, newest first", func(ctx context.Context, by token, in *rpc.RunFilter) (*reply[rpc.RunList], error) {
		return ok(r.Runs(ctx, by, *in))
	})
	route(r, "GET /v1/runs/{id}/evidence/{source}", "get-evidence", "Read all that a source returned", func(ctx context.Context, by token, in *struct {
		RunPath
		Source string `path:"source"`
		Reading
	},
	) (*reply[[]byte], error) {
		value, err := r.Evidence(ctx, by, in.ID, in.Source, in.Reading)
		return verbatim("application/json", value, err)
	})
	route(r, "GET /v1/runs/{id}/evidence/{source}/{attachment}", "get-attachment", "Download a screenshot or snapshot of a source", func(ctx context.Context, by token, in *struct {
		RunPath
		Source     string `path:"source"`
		Attachment string `path:"attachment"`
		Reading
	},
	) (*reply[[]byte], error) {
		a, err := r.Attachment(ctx, by, in.ID, in.Source, in.Attachment, in.Reading)
		return verbatim(inertType(a.MediaType), a.Data, err)
	})
}

func claimStatus(run readback.Run) int {
	if run.Verdict == nil {
		return http.StatusAccepted
	}
	return http.StatusOK
}

func (r router) receiptRoutes() {
	route(r, "GET /v1/runs/{id}/receipt", "get-receipt", "Download a run's receipt", func(ctx context.Context, by token, in *struct {
		RunPath
		N int `query:"n" doc:"Which receipt, from 1. The default is the newest"`
	},
	) (*reply[[]byte], error) {
		bundle, err := r.Receipt(ctx, by, in.ID, in.N)
		return verbatim("application/json", bundle, err)
	})
	route(r, "GET /v1/runs/{id}/subject", "get-subject", "Download the bytes that a run's receipts attest", func(ctx context.Context, by token, in *RunPath) (*reply[[]byte], error) {
		subject, err := r.Subject(ctx, by, in.ID)
		return verbatim("application/json", subject, err)
	})
	route(r, "GET /v1/public-key", "get-public-key", "Download the key that receipts are signed with", func(ctx context.Context, _ token, in *struct {
		ID string `query:"id" doc:"A receipt's key_id. The default is the current key"`
	},
	) (*reply[[]byte], error) {
		key, err := r.Ledger.PublicKey(ctx, in.ID)
		return verbatim("application/x-pem-file", []byte(key), err)
	})
}

func (r router) traceRoutes() {
	route(r, "GET /v1/traces/{trace_id}", "get-trace", "Read a trace's spans", func(ctx context.Context, by token, in *struct {
		TraceID string `path:"trace_id"`
	},
	) (*reply[rpc.Trace], error) {
		return ok(r.Trace(ctx, by, in.TraceID))
	})
	route(r, "GET /v1/runs/{id}/spans", "get-run-spans", "Read a run's spans", func(ctx context.Context, by token, in *RunPath) (*reply[rpc.Trace], error) {
		return ok(r.RunSpans(ctx, by, in.ID))
	})
}

func (r router) contractRoutes() {
	route(r, "POST /v1/contracts", "apply-contract", "Add or change a contract", func(ctx context.Context, by token, in *struct {
		RawBody []byte
		DryRun  bool `query:"dry_run" doc:"Change nothing, and only say which registrations the edit would retire"`
	},
	) (*reply[rpc.Applied], error) {
		return ok(r.ApplyContract(ctx, by, slices.Clone(in.RawBody), in.DryRun)) // huma reuses the buffer
	})
	route(r, "GET /v1/contracts", "list-contracts", "List the contracts", func(ctx context.Context, by token, _ *struct{}) (*reply[rpc.ContractList], error) {
		return ok(r.ContractsFor(ctx, by))
	})
	route(r, "GET /v1/contracts/{name}", "get-contract", "Read a contract, by name or digest", func(ctx context.Context, by token, in *NamePath) (*reply[[]byte], error) {
		canonical, err := r.Contract(ctx, by, in.Name)
		return verbatim("application/json", canonical, err)
	})
	route(r, "GET /v1/contracts/{name}/versions", "list-contract-versions", "List a contract's versions", func(ctx context.Context, by token, in *NamePath) (*reply[rpc.ContractVersions], error) {
		return ok(r.ContractVersions(ctx, by, in.Name))
	})
}

func (r router) familyRoutes() {
	route(r, "GET /v1/families", "list-families", "Read every family's standing", func(ctx context.Context, by token, _ *struct{}) (*reply[rpc.FamilyList], error) {
		return ok(r.Families(ctx, by))
	})
	route(r, "GET /v1/families/{name}", "get-family", "Read a family's standing", func(ctx context.Context, by token, in *NamePath) (*reply[readback.Family], error) {
		return ok(r.Family(ctx, by, in.Name))
	})
	route(r, "GET /v1/stats", "get-stats", "Count what is stored", func(ctx context.Context, by token, _ *struct{}) (*reply[rpc.Stats], error) {
		return ok(r.Stats(ctx, by))
	})
}

func (r router) tokenRoutes() {
	route(r, "POST /v1/tokens", "create-token", "Make a token", func(ctx context.Context, by token, in *JSON[rpc.TokenRequest]) (*reply[rpc.NewToken], error) {
		request, err := in.decode()
		if err != nil {
			return nil, err
		}
		return ok(r.CreateToken(ctx, by, request))
	})
	route(r, "GET /v1/tokens", "list-tokens", "List the tokens", func(ctx context.Context, by token, _ *struct{}) (*reply[rpc.TokenList], error) {
		return ok(r.Tokens(ctx, by))
	})
	route(r, "DELETE /v1/tokens/{name}", "revoke-token", "Revoke a token", func(ctx context.Context, by token, in *NamePath) (*reply[token], error) {
		return ok(r.RevokeToken(ctx, by, in.Name))
	})
}
