package ledger

import (
	"bytes"
	"context"

	"github.com/readback/readback/contract"
)

// RewriteContract changes the text of a stored contract, which is how it looks to a version that reads it otherwise.
func (l *Ledger) RewriteContract(ctx context.Context, digest, from, to string) error {
	w, _ := l.node.Writing()
	_, err := submit(ctx, w, nil, func(t *tx) (none, error) {
		e, _ := t.contracts.versions.Get(digest)
		e.Body = contract.Keep(bytes.ReplaceAll(e.Body.Canonical(), []byte(from), []byte(to)))
		t.contracts.versions.Put(digest, e)
		return none{}, nil
	})
	return err
}
