package ledger

import (
	"bytes"
	"context"

	"github.com/readback/readback/contract"
)

// RewriteContract changes the text of a stored contract, which is how it looks to a version that reads it otherwise.
func (l *Ledger) RewriteContract(ctx context.Context, digest, from, to string) error {
	_, err := submit(ctx, l.writer.Load(), nil, func(t *tx) (none, error) {
		e, _ := t.contracts.get(digest)
		e.Body = contract.Keep(bytes.ReplaceAll(e.Body.Canonical(), []byte(from), []byte(to)))
		t.contracts.put(digest, e)
		return none{}, nil
	})
	return err
}
