package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/readback/readback/internal/wire"
)

const (
	// surveyWait is how long the nodes have to answer, as one may be down.
	surveyWait = 2 * time.Second

	// By default a client takes minutes to leave a node that has hung, or whose machine is gone.
	pingEvery   = 2 * time.Second
	missedPings = 3
	// A write that is stuck holds up the pings too. This is as long as NATS itself waits for one.
	longestWrite = 10 * time.Second
)

// ErrUnknowable means that NATS does not tell its settings.
var ErrUnknowable = errors.New("NATS does not show its settings")

// Lasting is the option of a connection that moves on from a silent node and never gives up.
func Lasting(o *nats.Options) error {
	o.MaxReconnect, o.PingInterval, o.MaxPingsOut = -1, pingEvery, missedPings
	o.FlusherTimeout, o.ReconnectOnFlusherError = longestWrite, true
	o.IgnoreAuthErrorAbort = true // while no server can answer its callouts, NATS refuses every login
	return nil
}

// Unsynced names those of the nodes that are up which acknowledge a write before it is on disk.
func Unsynced(ctx context.Context, nc *nats.Conn) (nodes []string, _ error) {
	replies, err := nc.SubscribeSync(nc.NewInbox())
	if err != nil {
		return nil, err
	}
	defer replies.Unsubscribe() //nolint:errcheck // fails only on a closed connection
	if err := nc.PublishRequest(subjectSettings, replies.Subject, nil); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, surveyWait)
	defer cancel()
	for heard, size := 0, 1; heard < size; heard++ {
		m, err := replies.NextMsgWithContext(ctx)
		if err != nil && heard == 0 {
			return nil, fmt.Errorf("%w: %w", ErrUnknowable, err)
		} else if err != nil {
			break
		}
		var node settings
		if err := wire.Unmarshal(m.Data, &node); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnknowable, err)
		}
		size = max(size, node.Data.JetStream.Meta.Size)
		if config := node.Data.JetStream.Config; config != nil && !config.SyncAlways {
			nodes = append(nodes, node.Data.Name)
		}
	}
	return nodes, nil
}

// settings is what is needed of a node's answer to VARZ.
type settings struct {
	Data struct {
		Name      string `json:"server_name"`
		JetStream struct {
			Config *struct {
				SyncAlways bool `json:"sync_always"`
			} `json:"config"`
			Meta struct {
				Size int `json:"cluster_size"`
			} `json:"meta"`
		} `json:"jetstream"`
	} `json:"data"`
}

// IssuerAskedFor gives the key whose word NATS takes on the logins that logIn makes, or "" if it asks nobody.
func IssuerAskedFor(nc *nats.Conn, logIn func()) (string, error) {
	callouts, err := nc.SubscribeSync(server.AuthCalloutSubject)
	if err != nil {
		return "", err
	}
	defer callouts.Unsubscribe() //nolint:errcheck // fails only on a closed connection
	if err := nc.Flush(); err != nil {
		return "", err
	}
	logIn()
	if err := nc.Flush(); err != nil {
		return "", err
	}
	m, err := callouts.NextMsg(0)
	if errors.Is(err, nats.ErrTimeout) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	request, err := jwt.DecodeAuthorizationRequestClaims(string(m.Data))
	if err != nil {
		return "", err
	}
	return request.Subject, nil
}
