package service

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/receipts"
)

// LogHead gives what a leaf is proved against, and also the log's size. That is taken on trust, only to ask for proofs.
func (s *Service) LogHead(ctx context.Context, by readback.Token) (h receipts.Head, size uint64, _ error) {
	key, err := s.Ledger.PublicKey(ctx, "")
	if err != nil {
		return h, 0, err
	}
	if h.Checkpoint, err = GetCheckpoint.Call(ctx, s, by, struct{}{}); err != nil {
		return h, 0, err
	}
	log, err := receipts.ParseCheckpointUnsafe(h.Checkpoint)
	if err != nil {
		return h, 0, err
	}
	rotations, err := ListRotations.Call(ctx, s, by, struct{}{})
	if err != nil {
		return h, 0, err
	}
	// The key may have changed since it was read, and again since the checkpoint was.
	keys, err := receipts.FollowKeys([]byte(key), rotations)
	if err != nil {
		return h, 0, err
	}
	if rotations, err = rotations.Within(log.Size); err != nil {
		return h, 0, err
	}
	h.Keys, err = receipts.FollowKeys(keys.At(log.Size), rotations)
	return h, log.Size, err
}

// Chain gives what a run's newest few receipts are checked against.
func (s *Service) Chain(ctx context.Context, by readback.Token, run *readback.Run, newest int) (receipts.Chain, error) {
	head, size, err := s.LogHead(ctx, by)
	if err != nil {
		return receipts.Chain{}, err
	}
	c := receipts.Chain{Head: head}
	if authority.SeesContent(by, run) {
		if c.Subject, err = GetSubject.Call(ctx, s, by, ReceiptInput{ID: string(run.ID), N: len(run.Receipts)}); err != nil {
			return receipts.Chain{}, err
		}
	}
	for i := max(0, len(run.Receipts)-newest); i < len(run.Receipts); i++ {
		var l receipts.Logged
		if l.Proof, err = ProveInclusion.Call(ctx, s, by, InclusionInput{Leaf: run.Receipts[i].Leaf, Size: size}); err != nil {
			return receipts.Chain{}, err
		}
		if l.Bundle, err = GetReceipt.Call(ctx, s, by, ReceiptInput{ID: string(run.ID), N: i + 1}); err != nil {
			return receipts.Chain{}, err
		}
		c.Receipts = append(c.Receipts, l)
	}
	return c, nil
}
