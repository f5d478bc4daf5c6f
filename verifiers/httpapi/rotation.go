package httpapi

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/oauth2"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/verifiers/reading"
)

// rotation is the latest token that descends from the operator's refresh token. The access token
// is kept too, as some servers revoke it when another process refreshes.
type rotation struct {
	Token oauth2.Token `json:"token"`
	// Grant is the digest of the grant for which the access token was issued.
	Grant string `json:"grant"`
}

// refresh spends the latest refresh token, under a lock that all processes share.
func (t *tokens) refresh(ctx context.Context, job reading.Job, grant grant, h *holder, refused string) (*oauth2.Token, error) {
	if t.vault == nil {
		return nil, reading.Unresolvedf(readback.ReasonAuth, "a refresh token needs a data folder in which to keep its successor; give one with --data")
	}
	// The operator's token is part of the name, so a new one starts afresh.
	name := "oauth2/" + digest(grant.TokenURL, grant.ClientID, grant.RefreshToken)
	// There is time to wait for another's request, to make one, and to save its answer.
	ctx, cancel := context.WithTimeout(ctx, 3*t.timeout)
	defer cancel()
	unlock, err := secrets.Lock(ctx, t.vault, name)
	if err != nil {
		return nil, vaultFailed(err)
	}
	defer unlock()
	if err := t.save(ctx, name, h); err != nil {
		return nil, err
	}
	var last rotation
	data, _, err := t.vault.Get(ctx, name)
	if err == nil {
		err = wire.Unmarshal(data, &last)
	}
	if err != nil && !errors.Is(err, secrets.ErrNotFound) {
		return nil, vaultFailed(err)
	}
	if last.Grant == h.digest && usable(&last.Token, refused) {
		return &last.Token, nil
	}
	grant.RefreshToken = cmp.Or(last.Token.RefreshToken, grant.RefreshToken)
	token, err := t.request(context.WithoutCancel(ctx), job, grant)
	if err != nil {
		return nil, err
	}
	token.RefreshToken = cmp.Or(token.RefreshToken, grant.RefreshToken)
	h.unsaved = &rotation{Token: *token, Grant: h.digest}
	if err := t.save(ctx, name, h); err != nil {
		return nil, err
	}
	return token, nil
}

func (t *tokens) save(ctx context.Context, name string, h *holder) error {
	if h.unsaved == nil {
		return nil
	}
	if err := secrets.Update(ctx, t.vault, name, func([]byte) ([]byte, error) { return wire.Marshal(h.unsaved) }); err != nil {
		return vaultFailed(err)
	}
	h.unsaved = nil
	return nil
}

func vaultFailed(err error) error {
	return reading.Unresolvedf(readback.ReasonUnreachable, "the store of refresh tokens cannot be used: %v", err)
}
