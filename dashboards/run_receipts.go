package dashboards

import (
	"context"
	"fmt"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/receipts"
)

// checkedReceipts is how many of a run's newest receipts a page checks.
const checkedReceipts = 10

// A proof is how one test of a receipt ended. Its zero value is "not checked".
type proof struct {
	Result readback.Result
	Detail string
}

func proofOf(err error, holds string) proof {
	if err != nil {
		return proof{readback.Fail, err.Error()}
	}
	return proof{readback.Pass, holds}
}

// A chainLink is one receipt, with what came of checking it.
type chainLink struct {
	readback.Receipt
	Number                 int
	Review                 *readback.Review
	Signature, Log, Record proof
}

func (l chainLink) broken() bool {
	return slices.Contains([]readback.Result{l.Signature.Result, l.Log.Result, l.Record.Result}, readback.Fail)
}

func (l chainLink) sound() bool {
	return l.Signature.Result == readback.Pass && l.Log.Result == readback.Pass && l.Record.Result == readback.Pass
}

// fetchLogHead also gives the log's size. That is taken on trust, only to ask for proofs.
func fetchLogHead(ctx context.Context, s *service.Service, by readback.Token) (h receipts.Head, size uint64, _ error) {
	key, err := s.Ledger.PublicKey(ctx, "")
	if err != nil {
		return h, 0, err
	}
	if h.Checkpoint, err = service.GetCheckpoint.Call(ctx, s, by, struct{}{}); err != nil {
		return h, 0, err
	}
	log, err := receipts.ParseCheckpointUnsafe(h.Checkpoint)
	if err != nil {
		return h, 0, err
	}
	rotations, err := service.ListRotations.Call(ctx, s, by, struct{}{})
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

func fetchChain(ctx context.Context, s *service.Service, by readback.Token, run *readback.Run, newest int) (receipts.Chain, error) {
	head, size, err := fetchLogHead(ctx, s, by)
	if err != nil {
		return receipts.Chain{}, err
	}
	c := receipts.Chain{Head: head}
	if authority.SeesContent(by, run) {
		if c.Subject, err = service.GetSubject.Call(ctx, s, by, service.ByID{ID: string(run.ID)}); err != nil {
			return receipts.Chain{}, err
		}
	}
	for i := max(0, len(run.Receipts)-newest); i < len(run.Receipts); i++ {
		var l receipts.Logged
		if l.Proof, err = service.ProveInclusion.Call(ctx, s, by, service.InclusionInput{Leaf: run.Receipts[i].Leaf, Size: size}); err != nil {
			return receipts.Chain{}, err
		}
		if l.Bundle, err = service.GetReceipt.Call(ctx, s, by, service.ReceiptInput{ID: string(run.ID), N: i + 1}); err != nil {
			return receipts.Chain{}, err
		}
		c.Receipts = append(c.Receipts, l)
	}
	return c, nil
}

func logProof(err error, p receipts.Inclusion) proof {
	return proofOf(err, fmt.Sprintf("Leaf %d is proved against a signed checkpoint of %d.", p.Leaf, p.Size))
}

// checkChain gives a run's receipts, newest first. One that c lacks is left unchecked.
func checkChain(run *readback.Run, c receipts.Chain) (chain []chainLink) {
	checked, states := c.Check(run), "It states this run, its claim and the verdict."
	if c.Subject == nil {
		states = "It states this run and verdict. The claim is withheld, and was not compared."
	}
	for i, receipt := range slices.Backward(run.Receipts) {
		link := chainLink{Receipt: receipt, Number: i + 1, Review: run.ReviewOf(i + 1)}
		if j := i - len(run.Receipts) + len(checked); j >= 0 {
			link.Log = logProof(checked[j].Log, c.Receipts[j].Proof)
			link.Signature = proofOf(checked[j].Signature, "It is by the key that was in force, "+say.Clip(receipt.KeyID, 12))
			if checked[j].Signature == nil {
				link.Record = proofOf(checked[j].Record, states)
			}
		}
		chain = append(chain, link)
	}
	return chain
}

var effectsKnownWords = map[readback.EffectsKnown]string{
	readback.EffectsUnobserved: "unobserved", readback.EffectsSelfReported: "self-reported", readback.EffectsJournalled: "journalled",
}
