package dashboards

import (
	"fmt"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/present/say"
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
