package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback/internal/bus/broker"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/secrets/certs"
	"github.com/readback/readback/verifiers"
)

const (
	// The first try to reconnect is at once, as NATS ends logins by design. Each further one waits a step longer.
	reconnectStep    = 250 * time.Millisecond
	longestReconnect = 5 * time.Second
	connectTimeout   = 10 * time.Second
)

// Config is the settings of a worker that has a process to itself.
type Config struct {
	NATS  string
	Token string // of the role worker
	Trust certs.Client
	// Verifiers gets the server's vault.
	Verifiers verifiers.Config
	Log       *slog.Logger
	// ShutdownGrace is how long stop lets the readings in progress go on.
	ShutdownGrace time.Duration
}

// Connect joins a server's queue from outside, until stop is called. The server must be there now;
// from then on the worker reconnects by itself.
func Connect(ctx context.Context, config Config) (stop func(), err error) {
	nc, err := dial(config)
	if err != nil {
		return nil, err
	}
	config.Verifiers.Vault = secrets.Remote{NATS: nc}
	verifier := verifiers.New(config.Verifiers)
	ctx = context.WithoutCancel(ctx) // readings end with stop
	own, err := Start(ctx, nc, verifier, config.Log)
	stop = func() {
		if own != nil {
			grace, cancel := context.WithTimeout(ctx, config.ShutdownGrace)
			defer cancel()
			own.Drain(grace)
			own.Stop()
		}
		verifier.Close()
		nc.Close()
	}
	if err == nil {
		err = admitted(nc)
	}
	if err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

func dial(config Config) (*nats.Conn, error) {
	secret := strings.TrimSpace(config.Token)
	name, err := secrets.TokenName(secret)
	if err != nil {
		return nil, err
	}
	nc, err := config.Trust.DialNATS(config.NATS,
		nats.Name(name), nats.UserInfo(name, secret), nats.Timeout(connectTimeout), broker.Lasting,
		nats.CustomReconnectDelay(func(tries int) time.Duration {
			return min(time.Duration(tries-1)*reconnectStep, longestReconnect)
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if !errors.Is(err, nats.ErrAuthExpired) {
				config.Log.Warn("NATS", "cause", err)
			}
		}))
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return nil, fmt.Errorf("the token %q was refused: it is wrong or revoked, or the server is still starting", name)
	case err != nil:
		return nil, fmt.Errorf("connecting to NATS: %w; --nats takes the NATS address that `readback serve` prints", err)
	}
	return nc, nil
}

// admitted finds out whether NATS took the subscriptions, which it refuses only in passing.
func admitted(nc *nats.Conn) error {
	if err := nc.Flush(); err != nil {
		return err
	}
	if errors.Is(nc.LastError(), nats.ErrPermissionViolation) {
		return fmt.Errorf("the token %q does not have the role worker; make one with `readback tokens create NAME --role worker`", nc.Opts.User)
	}
	return nil
}
