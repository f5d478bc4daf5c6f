package api

import (
	"context"
	"net/http"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/receipts"
)

// leavesPage is the most leaves in one reply.
const leavesPage = 1000

// Checkpoint signs the log as it is now. Checkpoints and proofs hold only hashes, so any token may have them.
func (s *Service) Checkpoint(ctx context.Context) ([]byte, error) { return s.Ledger.Checkpoint(ctx) }

// KeyRotations gives what ties the log's keys together. Ask for it after the checkpoint that it is to explain.
func (s *Service) KeyRotations(ctx context.Context) (receipts.Rotations, error) {
	return s.Ledger.Rotations(ctx)
}

// RotateKey retires the signing key for a new one.
func (s *Service) RotateKey(ctx context.Context, by readback.Token) (receipts.Rotation, error) {
	if err := authority.Require(by, authority.RotateKey); err != nil {
		return receipts.Rotation{}, err
	}
	return s.Ledger.RotateKey(ctx, by.Name)
}

// logHas refuses a size that the log has not reached.
func (s *Service) logHas(ctx context.Context, size uint64) error {
	now, err := s.Ledger.LogSize(ctx)
	if err != nil {
		return err
	}
	if size > now {
		return readback.Problemf(http.StatusNotFound, "the log has %d leaves, not %d", now, size)
	}
	return nil
}

// tree has the newest leaves too, so that a proof need not wait for the store.
func (s *Service) tree(ctx context.Context) tlog.HashReader {
	return s.Store.TreeHashesWith(ctx, s.Ledger.UnstoredHashes)
}

// Inclusion proves that a leaf is in the log at a checkpoint's size.
func (s *Service) Inclusion(ctx context.Context, leaf, size uint64) (proof receipts.Inclusion, err error) {
	if leaf >= size {
		return proof, readback.Problemf(http.StatusUnprocessableEntity, "a log of %d leaves has no leaf %d; leaves count from 0", size, leaf)
	}
	if err := s.logHas(ctx, size); err != nil {
		return proof, err
	}
	hashes, err := tlog.ProveRecord(int64(size), int64(leaf), s.tree(ctx))
	return receipts.Inclusion{Leaf: leaf, Size: size, Hashes: hashes}, err
}

// Consistency proves that the log at one size begins with the log at another.
func (s *Service) Consistency(ctx context.Context, from, to uint64) (proof receipts.Consistency, err error) {
	proof.From, proof.To = from, to
	if err := s.logHasRange(ctx, from, to); err != nil || from == 0 {
		return proof, err
	}
	proof.Hashes, err = tlog.ProveTree(int64(to), int64(from), s.tree(ctx))
	return proof, err
}

func (s *Service) logHasRange(ctx context.Context, from, to uint64) error {
	if from > to {
		return readback.Problemf(http.StatusUnprocessableEntity, "from (%d) is past to (%d)", from, to)
	}
	return s.logHas(ctx, to)
}

// Leaves gives the first page of the leaves from one index up to, but without, another.
func (s *Service) Leaves(ctx context.Context, by readback.Token, from, to uint64) (page receipts.Page, err error) {
	if err := authority.Require(by, authority.ReadAll); err != nil {
		return page, err
	}
	if err := s.logHasRange(ctx, from, to); err != nil {
		return page, err
	}
	if err := s.Ledger.Sync(ctx); err != nil {
		return page, err
	}
	page.Next = min(to, from+leavesPage)
	page.Leaves, err = s.Store.Bundles(ctx, from, page.Next)
	return page, err
}

// SizeRange is two sizes of the log.
type SizeRange struct {
	From uint64 `query:"from" required:"true"`
	To   uint64 `query:"to" required:"true"`
}

func (r router) logRoutes() {
	route(r, "GET /v1/log/checkpoint", "get-checkpoint", "Download the log's signed size and root", func(ctx context.Context, _ token, _ *struct{}) (*reply[[]byte], error) {
		signed, err := r.Checkpoint(ctx)
		return verbatim("text/plain; charset=utf-8", signed, err)
	})
	route(r, "GET /v1/log/inclusion", "prove-inclusion", "Prove that a leaf is in the log", func(ctx context.Context, _ token, in *struct {
		Leaf uint64 `query:"leaf" required:"true"`
		Size uint64 `query:"size" required:"true" doc:"A checkpoint's size"`
	},
	) (*reply[receipts.Inclusion], error) {
		return ok(r.Inclusion(ctx, in.Leaf, in.Size))
	})
	route(r, "GET /v1/log/consistency", "prove-consistency", "Prove that the log has only grown", func(ctx context.Context, _ token, in *SizeRange) (*reply[receipts.Consistency], error) {
		return ok(r.Consistency(ctx, in.From, in.To))
	})
	route(r, "GET /v1/log/leaves", "list-leaves", "Read a range of the log", func(ctx context.Context, by token, in *SizeRange) (*reply[receipts.Page], error) {
		return ok(r.Leaves(ctx, by, in.From, in.To))
	})
	route(r, "GET /v1/log/rotations", "list-rotations", "Read every change of the signing key", func(ctx context.Context, _ token, _ *struct{}) (*reply[receipts.Rotations], error) {
		return ok(r.KeyRotations(ctx))
	})
	route(r, "POST /v1/log/rotations", "rotate-key", "Change the signing key", func(ctx context.Context, by token, _ *struct{}) (*reply[receipts.Rotation], error) {
		return ok(r.RotateKey(ctx, by))
	})
}
