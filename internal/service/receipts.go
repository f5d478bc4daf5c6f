package service

import (
	"cmp"
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/receipts"
)

// ReceiptInput names one of a run's receipts.
type ReceiptInput struct {
	ID string `path:"id"`
	N  int    `query:"n" doc:"Which receipt, from 1. The default is the newest"`
}

// GetReceipt gives one of a run's receipts.
var GetReceipt = declare(operation[ReceiptInput, []byte]{
	name: "get-receipt", summary: "Download a run's receipt",
	who:   runReaders,
	route: "GET /v1/runs/{id}/receipt",
	do: func(ctx context.Context, s *Service, by token, in ReceiptInput) ([]byte, error) {
		r, n, err := s.receipted(ctx, by, in)
		if err != nil {
			return nil, err
		}
		leaf := r.Receipts[n-1].Leaf
		if bundle, err := s.Ledger.UnstoredBundle(ctx, leaf); bundle != nil || err != nil {
			return bundle, err
		}
		return s.Store.Leaf(ctx, leaf)
	},
})

// GetSubject gives the exact bytes that a run's receipt attests. Each attempt has its own.
var GetSubject = declare(operation[ReceiptInput, []byte]{
	name: "get-subject", summary: "Download the bytes that a run's receipts attest",
	who:   runReaders,
	route: "GET /v1/runs/{id}/subject",
	do: func(ctx context.Context, s *Service, by token, in ReceiptInput) ([]byte, error) {
		r, n, err := s.receipted(ctx, by, in)
		if err != nil {
			return nil, err
		}
		if err := authority.RequireContent(by, &r.Run); err != nil {
			return nil, err
		}
		return receipts.SubjectOf(&r.Run, n, r.Salt), nil
	},
})

// receipted gives a run, and the number of the receipt that is asked for.
func (s *Service) receipted(ctx context.Context, by readback.Token, in ReceiptInput) (*record.Record, int, error) {
	r, err := s.finished(ctx, by, in.ID)
	if err != nil {
		return nil, 0, err
	}
	n := cmp.Or(in.N, len(r.Receipts))
	if n < 0 || n > len(r.Receipts) {
		return nil, 0, readback.NotFoundf("run %s has receipts 1 to %d", r.ID, len(r.Receipts))
	}
	return r, n, nil
}

func (s *Service) finished(ctx context.Context, by readback.Token, id string) (*record.Record, error) {
	r, err := s.record(ctx, by, id, 0)
	if err == nil && len(r.Receipts) == 0 {
		return nil, readback.NotFoundf("run %s has no receipt yet: it is %s", r.ID, r.State)
	}
	return r, err
}

// KeyInput names a signing key.
type KeyInput struct {
	ID string `query:"id" doc:"A receipt's key_id. The default is the current key"`
}

// GetPublicKey gives a signing key in PEM form.
var GetPublicKey = declare(operation[KeyInput, []byte]{
	name: "get-public-key", summary: "Download the key that receipts are signed with",
	who:       who{action: authority.UseHTTP, capability: true},
	route:     "GET /v1/public-key",
	mediaType: "application/x-pem-file",
	do: func(ctx context.Context, s *Service, _ token, in KeyInput) ([]byte, error) {
		key, err := s.Ledger.PublicKey(ctx, in.ID)
		return []byte(key), err
	},
})
