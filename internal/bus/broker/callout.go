package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/readback/readback"
)

const (
	calloutQueue   = "readback"
	calloutWorkers = 8
	calloutBacklog = 4096
)

// Authorize answers the server's auth callouts over nc, a connection of [ServiceUser], until stop is called.
// A client logs in with a token's name as its user and the token as its password. Any error from authenticate
// refuses it. Several processes may answer for one server or cluster.
func Authorize(nc *nats.Conn, issuer nkeys.KeyPair, authenticate func(ctx context.Context, secret string) (readback.Token, error), log *slog.Logger) (stop func(), err error) {
	return AuthorizeFor(0, nc, issuer, authenticate, log)
}

// AuthorizeFor is [Authorize] for a server on which [Broker.Disconnect] is not to be had. NATS ends each login
// within its lifetime, unless that is zero. A client then reconnects, which a revoked token cannot.
func AuthorizeFor(lifetime time.Duration, nc *nats.Conn, issuer nkeys.KeyPair, authenticate func(ctx context.Context, secret string) (readback.Token, error), log *slog.Logger) (stop func(), err error) {
	c := callout{lifetime: lifetime, issuer: issuer, authenticate: authenticate, log: cmp.Or(log, slog.New(slog.DiscardHandler))}
	requests := make(chan *nats.Msg, calloutBacklog)
	sub, err := nc.ChanQueueSubscribe(server.AuthCalloutSubject, calloutQueue, requests)
	if err != nil {
		return nil, fmt.Errorf("answer NATS logins: %w", err)
	}
	if err := nc.Flush(); err != nil {
		return nil, fmt.Errorf("answer NATS logins: %w", errors.Join(err, sub.Unsubscribe()))
	}

	ctx, cancel := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	for range calloutWorkers {
		workers.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case request := <-requests:
					if err := c.answer(ctx, request); err != nil {
						c.log.Warn("could not answer a NATS login", "error", err)
					}
				}
			}
		})
	}
	return func() {
		_ = sub.Unsubscribe() // fails only once the connection has closed
		cancel()
		workers.Wait()
	}, nil
}

type callout struct {
	lifetime     time.Duration
	issuer       nkeys.KeyPair
	authenticate func(ctx context.Context, secret string) (readback.Token, error)
	log          *slog.Logger
}

func (c callout) answer(ctx context.Context, msg *nats.Msg) error {
	request, err := jwt.DecodeAuthorizationRequestClaims(string(msg.Data))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, authTimeoutSeconds*time.Second)
	defer cancel()

	response := jwt.NewAuthorizationResponseClaims(request.UserNkey)
	if response == nil {
		return errors.New("the request names no user key")
	}
	response.Audience = request.Server.ID
	if response.Jwt, err = c.admit(ctx, request); err != nil {
		response.Error = err.Error() // for the server's log; the client hears only that it was refused
	}
	signed, err := response.Encode(c.issuer)
	if err != nil {
		return err
	}
	return msg.Respond([]byte(signed))
}

// admit returns the signed permissions of the client that is logging in.
func (c callout) admit(ctx context.Context, request *jwt.AuthorizationRequestClaims) (string, error) {
	login := request.ConnectOptions
	if login.Username == "" || login.Password == "" {
		return "", errors.New("log in with a token's name as the user and the token as the password")
	}
	token, err := c.authenticate(ctx, login.Password)
	switch {
	case err != nil:
		return "", err
	case token.Name != login.Username:
		return "", fmt.Errorf("the user must be the token's name, %q", token.Name)
	case !token.RevokedAt.IsZero():
		return "", fmt.Errorf("the token %q is revoked", token.Name)
	case !isSubjectToken(token.Name):
		return "", fmt.Errorf("the token's name %q cannot stand in a subject", token.Name)
	}
	user := jwt.NewUserClaims(request.UserNkey)
	user.Name = token.Name
	user.Audience = account
	user.Permissions = permissions(token)
	if c.lifetime > 0 {
		// Clients that came together do not all come back together.
		user.Expires = time.Now().Add(c.lifetime - rand.N(c.lifetime/4)).Unix()
	}
	return user.Encode(c.issuer)
}
