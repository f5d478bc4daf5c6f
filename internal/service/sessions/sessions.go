// Package sessions decides who is signed in to the dashboard, and what their browser may call.
// It knows nothing of pages or cookies.
//
// A person proves an [Identity] with a token, a link or single sign-on. [Store.Start] makes a session
// of that, and [Store.Who] checks it at each request. access.go has the tools that a page may call.
package sessions

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/service/authority"
)

const (
	// Lifetime is how long a session lasts. None is ever renewed.
	Lifetime = 12 * time.Hour

	sessionBucket = "readback_sessions"
	callBucket    = "readback_browser_calls"
)

// Tokens knows who may act. The ledger does.
type Tokens interface {
	Authenticate(ctx context.Context, secret string) (readback.Token, error)
	Token(ctx context.Context, name string) (readback.Token, error)
	AdmitPerson(ctx context.Context, person readback.Token, signedIn time.Time) (readback.Token, error)
}

// Config is a store's settings.
type Config struct {
	// NATS keeps the sessions, so that every server knows of them.
	NATS     *nats.Conn
	Replicas int
	Clock    clockwork.Clock
	Log      *slog.Logger
	Tokens   Tokens
	// Used is told of each token that is let in.
	Used func(readback.Token)
	// URL is where people reach the dashboard, with no final slash.
	URL string
	// OIDC must have passed [OIDC.Check].
	OIDC OIDC
}

// Store has the sessions of all servers.
type Store struct {
	Config

	passes   passes
	calls    jetstream.KeyValue
	provider provider
}

// Open makes the buckets if they are not there yet.
func Open(ctx context.Context, config Config) (*Store, error) {
	js, err := jetstream.New(config.NATS)
	if err != nil {
		return nil, err
	}
	s := &Store{Config: config, passes: passes{clock: config.Clock}, provider: provider{OIDC: config.OIDC}}
	if s.passes.bucket, err = bus.OpenBucket(ctx, js, jetstream.KeyValueConfig{Bucket: sessionBucket, TTL: Lifetime, Replicas: config.Replicas}); err != nil {
		return nil, fmt.Errorf("opening the dashboard's sessions: %w", err)
	}
	if s.calls, err = bus.OpenBucket(ctx, js, jetstream.KeyValueConfig{Bucket: callBucket, History: jetstream.KeyValueMaxHistory, Replicas: config.Replicas}); err != nil {
		return nil, fmt.Errorf("opening the record of browser access: %w", err)
	}
	return s, nil
}

// An Identity is someone who has just proved who they are, and may see the dashboard. The zero value is nobody.
type Identity struct{ holder holder }

func (s *Store) identify(ctx context.Context, h holder) (Identity, error) {
	if _, err := s.admit(ctx, h); err != nil {
		return Identity{}, err
	}
	return Identity{h}, nil
}

// ByToken identifies whoever has a token's secret.
func (s *Store) ByToken(ctx context.Context, secret string) (Identity, error) {
	token, err := s.Tokens.Authenticate(ctx, secret)
	if err != nil {
		return Identity{}, err
	}
	return s.identify(ctx, holder{Token: token.Name})
}

// NewLink gives a code that stands for a token's secret once, if it is used soon.
func (s *Store) NewLink(ctx context.Context, secret string) (code string, _ error) {
	token, err := s.Tokens.Authenticate(ctx, secret)
	if err != nil {
		return "", err
	}
	return s.passes.issue(ctx, linkPass, holder{Token: token.Name})
}

// ErrLinkSpent is the error of [Store.ByLink] for a code that does not work.
var ErrLinkSpent = readback.Problemf(http.StatusUnauthorized,
	"that link has been used, or is more than %.0f minutes old; sign in with a token", linkPass.lifetime.Minutes())

// ByLink uses up a code from [Store.NewLink].
func (s *Store) ByLink(ctx context.Context, code string) (Identity, error) {
	h, err := s.passes.take(ctx, linkPass, code)
	if errors.Is(err, ErrSignedOut) {
		return Identity{}, ErrLinkSpent
	} else if err != nil {
		return Identity{}, err
	}
	return s.identify(ctx, h)
}

// Start ends the session that a browser had, if any, and gives the secret of a new one.
func (s *Store) Start(ctx context.Context, who Identity, previous string) (session string, _ error) {
	if err := s.End(ctx, previous); err != nil {
		return "", err
	}
	return s.passes.issue(ctx, sessionPass, who.holder)
}

// End ends a session on every server. One that has ended already is no error.
func (s *Store) End(ctx context.Context, session string) error {
	if _, err := s.passes.take(ctx, sessionPass, session); !errors.Is(err, ErrSignedOut) {
		return err
	}
	return nil
}

// Who gives the token that a session acts as, or [ErrSignedOut].
func (s *Store) Who(ctx context.Context, session string) (readback.Token, error) {
	h, _, err := s.passes.find(ctx, sessionPass, session)
	if err != nil {
		return readback.Token{}, err
	}
	by, err := s.admit(ctx, h)
	if isRefusal(err) {
		err = ErrSignedOut
	}
	return by, err
}

// admit gives the token that a holder acts as, if it may see the dashboard.
func (s *Store) admit(ctx context.Context, h holder) (by readback.Token, err error) {
	if h.Person == nil {
		by, err = s.Tokens.Token(ctx, h.Token)
	} else if by, err = s.provider.token(*h.Person); err == nil {
		by, err = s.Tokens.AdmitPerson(ctx, by, s.passes.began(h))
	}
	if err != nil {
		return readback.Token{}, err
	}
	if err := authority.RequireWhole(by); err != nil {
		return readback.Token{}, err
	}
	if !authority.Can(by, authority.ReadAll) {
		return readback.Token{}, readback.Problemf(http.StatusForbidden, "the dashboard is for reviewers and admins, and %q has the role %s", by.Name, by.Role)
	}
	s.Used(by)
	return by, nil
}

// isRefusal tells a bad credential from a fault, which must not sign anyone out.
func isRefusal(err error) bool {
	problem, ok := errors.AsType[*readback.Problem](err)
	return ok && (problem.Status == http.StatusUnauthorized || problem.Status == http.StatusForbidden)
}
