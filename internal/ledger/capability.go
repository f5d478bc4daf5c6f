package ledger

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service/authority"
)

// capability stands in for the stored token that a capability does not have. It is empty for an unknown run.
func (w *writer) capability(ctx context.Context, id readback.RunID) (tokenEntry, error) {
	r, err := w.record(ctx, id)
	if err != nil || r == nil || r.Secret == "" {
		return tokenEntry{}, err
	}
	w.mu.RLock()
	defer w.mu.RUnlock()
	opener, agent := w.tokens.committed[r.OpenedBy].Token, w.tokens.committed[r.Agent].Token
	token := authority.Capability(id)
	token.Scope = authority.Shared(opener, agent)
	return tokenEntry{
		Token: token, Hash: hashSecret(r.Capability()),
		Lapse: authority.Lapse(&r.Run, opener, agent, w.now()),
	}, nil
}
