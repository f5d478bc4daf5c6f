package ledger_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/readback/readback"
	"github.com/readback/readback/receipts"
)

func TestTheLogNeverForks(t *testing.T) {
	g := newRig(t)
	var kept [][]byte
	work := func() {
		g.want(must(g.claim(opening("job", fmt.Sprint(len(kept))))), readback.Verified)
		kept = append(kept, must(g.Checkpoint(t.Context())))
	}
	work()
	// The rotation is in the journal alone when its writer stops.
	g.store.down.Store(true)
	must(g.RotateKey(t.Context(), "admin"))
	work()
	g.stop()
	g.store.down.Store(false)
	g.restart()
	work()

	g.Ledger = g.newLedger("second", g.store)
	g.run(g.Ledger)
	must(g.RotateKey(t.Context(), "admin"))
	work()
	g.stop()
	g.eventually("the takeover", g.Indexed)
	work()

	check(g.Sync(t.Context()))
	keys := must(receipts.FollowKeys(firstKey.PublicKeyPEM(), must(g.Rotations(t.Context()))))
	head := must(keys.OpenCheckpoint(kept[len(kept)-1]))
	for _, signed := range kept {
		then := must(keys.OpenCheckpoint(signed))
		hashes := must(tlog.ProveTree(int64(head.Size), int64(then.Size), g.store.TreeHashes(t.Context())))
		check(receipts.Consistency{From: then.Size, To: head.Size, Hashes: hashes}.Check(then, head))
	}
	var tree receipts.Frontier
	for _, bundle := range must(g.store.Bundles(t.Context(), 0, head.Size)) {
		must(keys.OpenLeaf(tree.Size, bundle))
		tree.Append(bundle)
	}
	if tree.Size != 7 || tree.Root() != head.Root {
		t.Errorf("%d stored leaves give %s, and the checkpoint is %+v", tree.Size, tree.Root(), head)
	}
}

func TestAServerWithAnotherKeyDoesNotWrite(t *testing.T) {
	g := newRig(t)
	g.stop()
	l := g.newLedger("second", g.store)
	l.Signer = must(receipts.LoadSigner(must(receipts.NewKey())))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if err := l.Run(ctx); err == nil || !strings.Contains(err.Error(), "copy keys/signing.pem") {
		t.Errorf("got %v", err)
	}
}
