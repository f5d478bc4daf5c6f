package sessions

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback/internal/wire"
)

// A pass is a kind of secret that a browser holds. One kind never serves as another.
type pass struct {
	name     string
	lifetime time.Duration
}

var (
	sessionPass = pass{"session", Lifetime}
	linkPass    = pass{"link", 15 * time.Minute}
)

// key is a hash, so reading the bucket signs nobody in.
func (p pass) key(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return p.name + "." + hex.EncodeToString(sum[:])
}

// ErrSignedOut is the error for a session that has ended or never was.
var ErrSignedOut = errors.New("not signed in")

// holder is who a pass stands for: a token, which is looked up anew at each request,
// or a person for whom the OIDC provider vouched.
type holder struct {
	Token   string    `json:"token,omitempty"`
	Person  *person   `json:"person,omitzero"`
	Expires time.Time `json:"expires"`
	// Tools are what a pass for browser access may call. Its session says who.
	Tools []string `json:"tools,omitempty"`
}

// passes are kept in JetStream, so that one ends on every server at once.
type passes struct {
	bucket jetstream.KeyValue
	clock  clockwork.Clock
}

func (s passes) issue(ctx context.Context, p pass, h holder) (secret string, err error) {
	h.Expires = s.clock.Now().Add(p.lifetime)
	value, err := wire.Marshal(h)
	if err != nil {
		return "", err
	}
	secret = rand.Text()
	_, err = s.bucket.Put(ctx, p.key(secret), value)
	return secret, err
}

// began gives when a session began, which for one that is yet to be issued is now. No session is ever renewed.
func (s passes) began(h holder) time.Time {
	if h.Expires.IsZero() {
		return s.clock.Now()
	}
	return h.Expires.Add(-sessionPass.lifetime)
}

func (s passes) find(ctx context.Context, p pass, secret string) (h holder, revision uint64, err error) {
	entry, err := s.bucket.Get(ctx, p.key(secret))
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return h, 0, ErrSignedOut
	} else if err != nil {
		return h, 0, err
	}
	if err := wire.Unmarshal(entry.Value(), &h); err != nil {
		return holder{}, 0, err
	}
	if !s.clock.Now().Before(h.Expires) {
		return holder{}, 0, ErrSignedOut
	}
	return h, entry.Revision(), nil
}

// renew gives a pass its whole lifetime again. It never brings back one that has ended.
func (s passes) renew(ctx context.Context, p pass, secret string) error {
	h, revision, err := s.find(ctx, p, secret)
	if err != nil || s.clock.Until(h.Expires) > p.lifetime*3/4 {
		return err
	}
	h.Expires = s.clock.Now().Add(p.lifetime)
	value, err := wire.Marshal(h)
	if err != nil {
		return err
	}
	if _, err = s.bucket.Update(ctx, p.key(secret), value, revision); errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		_, _, err = s.find(ctx, p, secret)
	}
	return err
}

// take ends a pass. Of several callers at once, only one gets its holder.
func (s passes) take(ctx context.Context, p pass, secret string) (holder, error) {
	h, revision, err := s.find(ctx, p, secret)
	if err != nil {
		return holder{}, err
	}
	err = s.bucket.Delete(ctx, p.key(secret), jetstream.LastRevision(revision))
	if errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		return holder{}, ErrSignedOut
	}
	return h, err
}
