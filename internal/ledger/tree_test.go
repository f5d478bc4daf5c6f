package ledger_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/receipts"
)

func TestTheLogNeverForks(t *testing.T) {
	g := newRig(t)
	var kept [][]byte
	work := func() {
		g.want(must.Get(g.claim(opening("job", fmt.Sprint(len(kept))))), readback.Verified)
		kept = append(kept, must.Get(g.Checkpoint(t.Context())))
	}
	work()
	// The rotation is in the journal alone when its writer stops.
	g.store.down.Store(true)
	must.Get(g.RotateKey(t.Context(), "admin"))
	work()
	g.stop()
	g.store.down.Store(false)
	g.restart()
	work()

	g.Ledger = g.newLedger("second", g.store)
	g.run(g.Ledger)
	must.Get(g.RotateKey(t.Context(), "admin"))
	work()
	g.stop()
	g.eventually("the takeover", g.Indexed)
	work()

	check(g.Sync(t.Context()))
	keys := must.Get(receipts.FollowKeys(firstKey.PublicKeyPEM(), must.Get(g.Rotations(t.Context()))))
	head := must.Get(keys.OpenCheckpoint(kept[len(kept)-1]))
	for _, signed := range kept {
		then := must.Get(keys.OpenCheckpoint(signed))
		hashes := must.Get(tlog.ProveTree(int64(head.Size), int64(then.Size), g.store.TreeHashes(t.Context())))
		check(receipts.Consistency{From: then.Size, To: head.Size, Hashes: hashes}.Check(then, head))
	}
	var tree receipts.Frontier
	for _, bundle := range must.Get(g.store.Bundles(t.Context(), 0, head.Size)) {
		must.Get(keys.OpenLeaf(tree.Size, bundle))
		tree.Append(bundle)
	}
	if tree.Size != 7 || tree.Root() != head.Root {
		t.Errorf("%d stored leaves give %s, and the checkpoint is %+v", tree.Size, tree.Root(), head)
	}
}

func TestAProofNeedsNoWaitForTheStore(t *testing.T) {
	g := newRig(t)
	ctx, keys := t.Context(), must.Get(receipts.FollowKeys(firstKey.PublicKeyPEM(), receipts.Rotations{}))
	for n := range 3 {
		if n == 2 {
			check(g.Sync(ctx))
			g.store.down.Store(true)
		}
		g.want(must.Get(g.claim(opening("job", fmt.Sprint(n)))), readback.Verified)
	}
	// A server that is not the writer asks it over NATS.
	other := g.newLedger("second", g.store)
	head := must.Get(keys.OpenLatest(must.Get(other.Checkpoint(ctx))))
	if stored := must.Get(other.UnstoredBundle(ctx, 0)); stored != nil {
		t.Errorf("the writer still holds %s", stored)
	}
	for leaf, bundle := range map[uint64][]byte{0: must.Get(g.store.Leaf(ctx, 0)), 2: must.Get(other.UnstoredBundle(ctx, 2))} {
		hashes := must.Get(tlog.ProveRecord(int64(head.Size), int64(leaf), g.store.TreeHashesWith(ctx, other.UnstoredHashes)))
		check(receipts.Inclusion{Leaf: leaf, Size: head.Size, Hashes: hashes}.Check(head, bundle))
	}
}

func TestAServerWithAnotherKeyDoesNotWrite(t *testing.T) {
	g := newRig(t)
	g.stop()
	l := g.newLedger("second", g.store)
	l.Signer = must.Get(receipts.LoadSigner(must.Get(receipts.NewKey())))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if err := l.Run(ctx); err == nil || !strings.Contains(err.Error(), "copy keys/signing.pem") {
		t.Errorf("got %v", err)
	}
}
