package service

import (
	"context"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/receipts"
)

// leavesPage is the most leaves in one reply.
const leavesPage = 1000

// GetCheckpoint signs the log as it is now. Checkpoints and proofs hold only hashes, so any token may have them.
var GetCheckpoint = declare(operation[struct{}, []byte]{
	name: "get-checkpoint", summary: "Download the log's signed size and root",
	who:       anyToken,
	route:     "GET /v1/log/checkpoint",
	mediaType: "text/plain; charset=utf-8",
	do: func(ctx context.Context, s *Service, _ token, _ struct{}) ([]byte, error) {
		return s.Ledger.Checkpoint(ctx)
	},
})

// ListRotations gives what ties the log's keys together. Ask for it after the checkpoint that it is to explain.
var ListRotations = declare(operation[struct{}, receipts.Rotations]{
	name: "list-rotations", summary: "Read every change of the signing key",
	who:   anyToken,
	route: "GET /v1/log/rotations",
	do: func(ctx context.Context, s *Service, _ token, _ struct{}) (receipts.Rotations, error) {
		return s.Ledger.Rotations(ctx)
	},
})

// RotateKey retires the signing key for a new one.
var RotateKey = declare(operation[struct{}, receipts.Rotation]{
	name: "rotate-key", summary: "Change the signing key",
	who:   who{action: authority.RotateKey},
	route: "POST /v1/log/rotations",
	do: func(ctx context.Context, s *Service, by token, _ struct{}) (receipts.Rotation, error) {
		return s.Ledger.RotateKey(ctx, by.Name)
	},
})

// logHas refuses a size that the log has not reached.
func (s *Service) logHas(ctx context.Context, size uint64) error {
	now, err := s.Ledger.LogSize(ctx)
	if err != nil {
		return err
	}
	if size > now {
		return readback.NotFoundf("the log has %d leaves, not %d", now, size)
	}
	return nil
}

// tree has the newest leaves too, so that a proof need not wait for the store.
func (s *Service) tree(ctx context.Context) tlog.HashReader {
	return s.Store.TreeHashesWith(ctx, s.Ledger.UnstoredHashes)
}

func (s *Service) inclusion(ctx context.Context, leaf, size uint64) (proof receipts.Inclusion, err error) {
	if leaf >= size {
		return proof, readback.Invalidf("a log of %d leaves has no leaf %d; leaves count from 0", size, leaf)
	}
	if err := s.logHas(ctx, size); err != nil {
		return proof, err
	}
	hashes, err := tlog.ProveRecord(int64(size), int64(leaf), s.tree(ctx))
	return receipts.Inclusion{Leaf: leaf, Size: size, Hashes: hashes}, err
}

func (s *Service) consistency(ctx context.Context, from, to uint64) (proof receipts.Consistency, err error) {
	proof.From, proof.To = from, to
	if err := s.logHasRange(ctx, from, to); err != nil || from == 0 {
		return proof, err
	}
	proof.Hashes, err = tlog.ProveTree(int64(to), int64(from), s.tree(ctx))
	return proof, err
}

func (s *Service) logHasRange(ctx context.Context, from, to uint64) error {
	if from > to {
		return readback.Invalidf("from (%d) is past to (%d)", from, to)
	}
	return s.logHas(ctx, to)
}

// ListLeaves gives the first page of the leaves from one index up to, but without, another.
var ListLeaves = declare(operation[SizeRange, receipts.Page]{
	name: "list-leaves", summary: "Read a range of the log",
	who:   who{action: authority.ReadAll},
	route: "GET /v1/log/leaves",
	do: func(ctx context.Context, s *Service, _ token, in SizeRange) (page receipts.Page, err error) {
		if err := s.logHasRange(ctx, in.From, in.To); err != nil {
			return page, err
		}
		if err := s.Ledger.Sync(ctx); err != nil {
			return page, err
		}
		page.Next = min(in.To, in.From+leavesPage)
		page.Leaves, err = s.Store.Bundles(ctx, in.From, page.Next)
		return page, err
	},
})

// SizeRange is two sizes of the log.
type SizeRange struct {
	From uint64 `query:"from" required:"true"`
	To   uint64 `query:"to" required:"true"`
}

// InclusionInput names a leaf, and a size of the log.
type InclusionInput struct {
	Leaf uint64 `query:"leaf" required:"true"`
	Size uint64 `query:"size" required:"true" doc:"A checkpoint's size"`
}

// ProveInclusion proves that a leaf is in the log at a checkpoint's size.
var ProveInclusion = declare(operation[InclusionInput, receipts.Inclusion]{
	name: "prove-inclusion", summary: "Prove that a leaf is in the log",
	who:   anyToken,
	route: "GET /v1/log/inclusion",
	do: func(ctx context.Context, s *Service, _ token, in InclusionInput) (receipts.Inclusion, error) {
		return s.inclusion(ctx, in.Leaf, in.Size)
	},
})

// ProveConsistency proves that the log at one size begins with the log at another.
var ProveConsistency = declare(operation[SizeRange, receipts.Consistency]{
	name: "prove-consistency", summary: "Prove that the log has only grown",
	who:   anyToken,
	route: "GET /v1/log/consistency",
	do: func(ctx context.Context, s *Service, _ token, in SizeRange) (receipts.Consistency, error) {
		return s.consistency(ctx, in.From, in.To)
	},
})
