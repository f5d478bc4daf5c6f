package service

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/receipts"
)

// The most that one page of a history holds.
const (
	decisionsPage = 200
	badRunsPage   = 5000
)

// Register starts counting a version tuple's runs towards promotion.
var Register = declare(operation[JSON[rpc.RegistrationRequest], readback.Standing]{
	name: "register", summary: "Register a version tuple for promotion",
	who:   who{action: authority.Register},
	route: "POST /v1/registrations",
	do: func(ctx context.Context, s *Service, by token, in JSON[rpc.RegistrationRequest]) (readback.Standing, error) {
		request, err := ingest.Registration(in.Request)
		if err != nil {
			return readback.Standing{}, err
		}
		return s.Ledger.Register(ctx, by, request)
	},
})

// HistoryInput names a registration, and where its lists continue.
type HistoryInput struct {
	ByName
	Number          int    `path:"number"`
	DecisionsBefore uint64 `query:"decisions_before" doc:"The next_decisions of the page before"`
	BadRunsBefore   uint64 `query:"bad_runs_before" doc:"The next_bad_runs of the page before"`
}

// GetHistory gives a registration's changes of decision, and the places of its bad runs.
var GetHistory = declare(operation[HistoryInput, rpc.History]{
	name: "get-history", summary: "Read a registration's decisions and bad runs",
	who:   who{action: authority.ReadAll},
	route: "GET /v1/families/{name}/registrations/{number}",
	do: func(ctx context.Context, s *Service, _ token, in HistoryInput) (h rpc.History, err error) {
		if h.Registration, err = s.Ledger.Registration(ctx, in.Name, in.Number); err != nil {
			return h, err
		}
		if err := s.Ledger.Sync(ctx); err != nil {
			return h, err
		}
		if h.Bundle, err = s.Store.Leaf(ctx, h.Registration.Leaf); err != nil {
			return h, err
		}
		bundles, err := s.Store.RegistrationLeaves(ctx, h.Registration, record.LeafDecision, in.DecisionsBefore, decisionsPage)
		if err != nil {
			return h, err
		}
		for _, bundle := range bundles {
			d, err := s.openDecision(ctx, bundle)
			if err != nil {
				return h, err
			}
			h.Decisions = append(h.Decisions, rpc.SignedDecision{DecisionChange: d.DecisionChange, Bundle: bundle})
		}
		if len(h.Decisions) == decisionsPage {
			h.NextDecisions = h.Decisions[decisionsPage-1].Leaf
		}
		if h.BadRuns, err = s.Store.BadRuns(ctx, h.Registration, in.BadRunsBefore, badRunsPage); len(h.BadRuns) == badRunsPage {
			h.NextBadRuns = h.BadRuns[badRunsPage-1].Ordinal
		}
		return h, err
	},
})

func (s *Service) openDecision(ctx context.Context, bundle []byte) (*receipts.Decision, error) {
	key, err := s.signerOf(ctx, bundle)
	if err != nil {
		return nil, err
	}
	d, _, err := receipts.VerifyDecision(bundle, key)
	return d, err
}

// signerOf gives the public key of ours that a bundle names.
func (s *Service) signerOf(ctx context.Context, bundle []byte) ([]byte, error) {
	id, err := receipts.KeyHint(bundle)
	if err != nil {
		return nil, err
	}
	key, err := s.Ledger.PublicKey(ctx, id)
	return []byte(key), err
}
