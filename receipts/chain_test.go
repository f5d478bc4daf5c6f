package receipts

import (
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit/must"
)

// twoReceipts signs a run twice, and alters it in between.
func twoReceipts(t *testing.T, alter func(*readback.Run)) (*readback.Run, Chain) {
	t.Helper()
	signer, f := newSigner(), finding()
	f.Run.Receipts = nil
	var log Frontier
	var bundles [][]byte
	for leaf := range uint64(2) {
		listed := f.Run.Receipts
		if leaf == 1 {
			alter(f.Run)
		}
		bundle, digest := sign(t, signer, f)
		f.Run.Receipts = append(listed, readback.Receipt{Digest: digest, Leaf: leaf, Verdict: *f.Run.Verdict}) //nolint:gocritic // what alter did to the list is undone
		bundles = append(bundles, bundle)
		log.Append(bundle)
	}
	c := Chain{Head: Head{
		Keys:       must.Get(FollowKeys(signer.PublicKeyPEM(), Rotations{})),
		Checkpoint: must.Get(signer.SignCheckpoint(Checkpoint{Origin: "readback/test", Size: 2, Root: log.Root()})),
	}}
	for leaf, bundle := range bundles {
		c.Receipts = append(c.Receipts, Logged{bundle, Inclusion{Leaf: uint64(leaf), Size: 2, Hashes: []tlog.Hash{tlog.RecordHash(bundles[1-leaf])}}})
	}
	return f.Run, c
}

func (c Chain) open(n int) (*Statement, error) {
	return Verify(c.Receipts[n-1].Bundle, c.Keys.At(uint64(n-1)))
}

// Each second receipt is signed by the log's own key, so only the rules of a chain can refuse it.
func TestEveryCheckerKeepsEveryRuleOfAChain(t *testing.T) {
	for name, c := range map[string]struct {
		alter func(*readback.Run)
		want  string
	}{
		"another verdict":     {func(r *readback.Run) { r.Verdict = new(readback.Unknown) }, ""},
		"an undeclared model": {func(r *readback.Run) { r.Counting.UndeclaredModel = "m2" }, ""},
		"a second first":      {func(r *readback.Run) { r.Receipts = nil }, "second first receipt"},
		"a gap":               {func(r *readback.Run) { r.Receipts = []readback.Receipt{{Digest: "sha256:lost"}} }, "dropped or moved"},
		"another run":         {func(r *readback.Run) { r.ID = "run-2" }, "another run, claim or contract"},
		"other params":        {func(r *readback.Run) { r.Params = []byte("{}") }, "another run, claim or contract"},
		"another status":      {func(r *readback.Run) { r.Claim.Status = readback.StatusFailed }, "another run, claim or contract"},
		"another contract":    {func(r *readback.Run) { r.ContractDigest = "sha256:c2" }, "another run, claim or contract"},
		"another family":      {func(r *readback.Run) { r.Family = "other" }, "part in promotion"},
		"another ordinal":     {func(r *readback.Run) { r.Counting.Ordinal = 7 }, "part in promotion"},
	} {
		run, chain := twoReceipts(t, c.alter)
		first, second := must.Get(chain.open(1)), must.Get(chain.open(2))
		if _, err := must.Get(Link{}.Next(first, 0)).Next(second, 1); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: the link gives %v, not %q", name, err, c.want)
		}
		if got := chain.Check(run)[1]; got.Signature != nil || got.Log != nil || (got.Record == nil) != (c.want == "") {
			t.Errorf("%s: the check of the run gives %+v", name, got)
		}
		if newest, err := first.SupersededBy(run, chain.open); (err == nil) != (c.want == "") || err == nil && newest.Digest != second.Digest {
			t.Errorf("%s: superseded by %+v, %v", name, newest, err)
		}
	}
}

func TestAChainBeginsAtItsFirstReceiptAndRunsForwards(t *testing.T) {
	_, chain := twoReceipts(t, func(*readback.Run) {})
	first, second := must.Get(chain.open(1)), must.Get(chain.open(2))
	if _, err := (Link{}).Next(second, 1); err == nil {
		t.Error("a chain began at its second receipt")
	}
	if _, err := LinkOf(first, 1).Next(second, 0); err == nil {
		t.Error("a receipt superseded one that is later in the log")
	}
}

func TestAListedVerdictIsBelievedOnlyAsSigned(t *testing.T) {
	for name, alter := range map[string]func(*readback.Run, *Chain){
		"the verdict": func(r *readback.Run, _ *Chain) {
			r.Verdict, r.Receipts[1].Verdict = new(readback.Verified), readback.Verified
		},
		"the signer": func(r *readback.Run, c *Chain) {
			f := finding()
			f.Run.Receipts = r.Receipts[:1]
			c.Receipts[1].Bundle, r.Receipts[1].Digest = sign(t, newSigner(), f)
		},
	} {
		run, chain := twoReceipts(t, func(*readback.Run) {})
		alter(run, &chain)
		if newest, err := must.Get(chain.open(1)).SupersededBy(run, chain.open); err == nil {
			t.Errorf("%s was changed, and %+v was believed", name, newest)
		}
		if got := chain.Check(run)[1]; got == (Checked{}) {
			t.Errorf("%s was changed, and the check found nothing", name)
		}
	}
}
