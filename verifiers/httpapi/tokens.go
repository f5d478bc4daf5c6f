package httpapi

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/semaphore"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/verifiers/reading"
)

// tokens keeps one access token for each grant of oauth2. Without a vault, refresh tokens are refused. It is safe for concurrent use.
type tokens struct {
	vault   secrets.Vault
	timeout time.Duration
	// holders maps a grant's digest to its *holder.
	holders sync.Map
}

// holder is the state of one grant. turn guards the rest.
type holder struct {
	digest   string
	turn     *semaphore.Weighted
	token    *oauth2.Token
	failure  error
	failedAt time.Time
	// unsaved is a rotation that the vault has yet to take. It is the only copy of a live refresh token.
	unsaved *rotation
}

func digest(parts ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// access gives an access token for the grant, other than the one that was refused, if any.
// All who need a new one at once share one request for it, and its failure.
func (t *tokens) access(ctx context.Context, job reading.Job, grant grant, refused string) (string, error) {
	key := digest(grant)
	entry, _ := t.holders.LoadOrStore(key, &holder{digest: key, turn: semaphore.NewWeighted(1)})
	h, asked := entry.(*holder), time.Now()
	if err := h.turn.Acquire(ctx, 1); err != nil {
		return "", fmt.Errorf("the read was stopped while it waited for an access token: %w", err)
	}
	defer h.turn.Release(1)
	if !usable(h.token, refused) {
		if !h.failedAt.After(asked) {
			if h.token, h.failure = t.renew(ctx, job, grant, h, refused); h.failure != nil {
				h.failedAt = time.Now()
			}
		}
		if h.failure != nil {
			return "", h.failure
		}
	}
	job.Hide(h.token.AccessToken)
	job.Hide(h.token.RefreshToken)
	return h.token.AccessToken, nil
}

func usable(token *oauth2.Token, refused string) bool {
	return token.Valid() && token.AccessToken != refused
}

// renew outlives the read that asked for it: others wait for the answer, which may hold the only valid refresh token.
func (t *tokens) renew(ctx context.Context, job reading.Job, grant grant, h *holder, refused string) (*oauth2.Token, error) {
	ctx = context.WithoutCancel(ctx)
	if grant.RefreshToken == "" {
		return t.request(ctx, job, grant)
	}
	return t.refresh(ctx, job, grant, h, refused)
}

// request asks the token endpoint. It follows no redirect, which would take the secrets along.
func (t *tokens) request(ctx context.Context, job reading.Job, grant grant) (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	client := &http.Client{Transport: job.Network, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	// Unlike oauth2.Config, this one sends scopes and further parameters with a refresh token too.
	config := clientcredentials.Config{ClientID: grant.ClientID, ClientSecret: grant.ClientSecret, TokenURL: grant.TokenURL, Scopes: grant.Scopes, EndpointParams: grant.Params}
	if grant.RefreshToken != "" {
		config.EndpointParams.Set("grant_type", "refresh_token")
		config.EndpointParams.Set("refresh_token", grant.RefreshToken)
	}
	if grant.ClientSecret == "" {
		config.AuthStyle = oauth2.AuthStyleInParams
	}
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err != nil {
		return nil, explainTokenError(err)
	}
	return token, nil
}

var errorCode = regexp.MustCompile(`^[a-z]+(_[a-z]+)+$`)

// explainTokenError quotes no more of a refusal than its code, as the rest may repeat a token.
func explainTokenError(err error) error {
	if cause, ok := errors.AsType[*contract.Unresolved](err); ok {
		return cause
	}
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return reading.Unresolvedf(readback.ReasonUnreachable, "no access token was issued; check token_url and the network: %v", err)
	}
	status := refusal.Response.StatusCode
	reason, advice := readback.ReasonAuth, "check client_id, client_secret and scopes"
	switch {
	case status == http.StatusTooManyRequests:
		reason, advice = readback.ReasonThrottled, "it is limiting requests"
	case refusal.ErrorCode == "invalid_grant":
		advice = "authorize Readback again, and put the new refresh token into its secret"
	case refusal.ErrorCode == "" && status != http.StatusUnauthorized && status != http.StatusForbidden, status >= http.StatusInternalServerError:
		reason, advice = readback.ReasonBadStatus, "check token_url and its health"
	}
	return reading.Unresolvedf(reason, "the token endpoint answered %d %s; %s", status, errorCode.FindString(refusal.ErrorCode), advice)
}
