package ledger

import (
	"context"
	"fmt"

	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/receipts"
)

// keyMatches refuses any key but the one that has sealed runs already, if one has.
func keyMatches(k record.ContentKey, used string) error {
	if used == "" || used == k.ID() {
		return nil
	}
	return fmt.Errorf("%w: sensitive runs are encrypted with content key %s, and this server has %s. Nothing is lost: put the right key in keys/content.key and start again",
		errUnusable, used, k.ID())
}

var opContentKey = defineQuery("content_key", func(w *writer, _ none) (string, error) { return w.contentKey.committed[""], nil })

// CheckContentKey reports whether this server could take over the sensitive runs.
func (l *Ledger) CheckContentKey(ctx context.Context) error {
	used, err := opContentKey.call(ctx, l, none{})
	if err != nil {
		return err
	}
	return keyMatches(l.ContentKey, used)
}

// newSalt gives a sensitive run a salt that also encrypts its stored evidence.
// The salt is kept only inside the sealed record, so no worker needs the content key.
func newSalt(sensitive bool) string {
	if sensitive {
		return blob.Sealing(receipts.NewSalt())
	}
	return receipts.NewSalt()
}
