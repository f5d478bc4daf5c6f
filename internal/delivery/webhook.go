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

	"github.com/readback/readback/internal/wire"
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

// Webhook posts each notification as signed JSON.
func Webhook(to Endpoint, secret Secret) Channel {
	return Channel{Name: Name("webhook", to.url), send: func(ctx context.Context, id string, n Notification[any]) error {
		body, err := wire.Marshal(n)
		if err != nil {
			return err
		}
		header, err := secret.headers(id, body)
		if err != nil {
			return err
		}
		return to.Post(ctx, header, body)
	}}
}
