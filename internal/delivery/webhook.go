package delivery

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/ledger"
	"github.com/readback/readback/receipts"
)

const (
	secretPrefix = "whsec_"
	// minSecret is the fewest bytes that Standard Webhooks allows.
	minSecret = 24
)

// Secret signs webhooks.
type Secret struct{ signer *standardwebhooks.Webhook }

// NewSecret makes a secret's text.
func NewSecret() ([]byte, error) {
	key := make([]byte, 32)
	_, err := rand.Read(key)
	return []byte(secretPrefix + base64.StdEncoding.EncodeToString(key) + "\n"), err
}

// ParseSecret reads a secret such as [NewSecret] makes.
func ParseSecret(text string) (Secret, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(text), secretPrefix))
	if err != nil || len(key) < minSecret {
		return Secret{}, fmt.Errorf("the secret must be %s and the base64 of at least %d random bytes, as from `openssl rand -base64 32`", secretPrefix, minSecret)
	}
	signer, err := standardwebhooks.NewWebhookRaw(key)
	return Secret{signer}, err
}

// headers sign one try. Each try has its own time, as receivers refuse an old one.
func (s Secret) headers(id string, body []byte) (http.Header, error) {
	now := time.Now()
	signature, err := s.signer.Sign(id, now, body)
	header := http.Header{}
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return header, err
}

// DecisionEvent is a webhook's body.
type DecisionEvent struct {
	Type      string                  `json:"type"`
	Timestamp time.Time               `json:"timestamp"`
	Data      readback.SignedDecision `json:"data"`
}

// PublicKeys gives the PEM of one of the ledger's keys, by its id.
type PublicKeys func(ctx context.Context, id string) (string, error)

// Webhook posts each changed decision.
func Webhook(to Endpoint, secret Secret, keys PublicKeys) Destination {
	return Destination{
		Name: Name("webhook", to.url), Kinds: []ledger.LeafKind{ledger.LeafDecision},
		Deliver: func(ctx context.Context, leaf ledger.Leaf, _ []byte) ([]byte, error) {
			body, err := decisionEvent(ctx, leaf.Bundle, keys)
			if err != nil {
				return nil, fmt.Errorf("reading the decision at leaf %d: %w", leaf.Index, err)
			}
			header, err := secret.headers(MessageID(leaf), body)
			if err != nil {
				return nil, err
			}
			return nil, to.Post(ctx, header, body)
		},
	}
}

// decisionEvent checks the bundle first, so that a row forged in the store is never sent as Readback's word.
func decisionEvent(ctx context.Context, bundle []byte, keys PublicKeys) ([]byte, error) {
	id, err := receipts.KeyHint(bundle)
	if err != nil {
		return nil, err
	}
	key, err := keys(ctx, id)
	if err != nil {
		return nil, err
	}
	d, _, err := receipts.VerifyDecision(bundle, []byte(key))
	if err != nil {
		return nil, err
	}
	return wire.Marshal(DecisionEvent{
		Type: "decision.changed", Timestamp: d.DecidedAt, Data: readback.SignedDecision{DecisionChange: d.DecisionChange, Bundle: bundle},
	})
}
