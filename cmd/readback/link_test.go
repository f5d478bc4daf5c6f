package main

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/internal/wire"
)

// A link is an agent's ways to one life of a server. Calls on it end when it is cut.
type link struct {
	ctx  context.Context
	cut  context.CancelFunc
	http client.API
	nats *nats.Conn
}

func linkTo(t *testing.T, p *process, agent rpc.NewToken) *link {
	t.Helper()
	nc, err := nats.Connect(p.natsURL, nats.UserInfo(agent.Name, agent.Secret), nats.NoReconnect(),
		nats.CustomInboxPrefix(rpc.SubjectInbox.For(agent.Name)), nats.Timeout(servertest.Patience))
	must.OK(t, err)
	t.Cleanup(nc.Close)
	l := &link{http: client.API{URL: p.admin.URL, Token: agent.Secret}, nats: nc}
	l.ctx, l.cut = context.WithCancel(t.Context())
	return l
}

func (l *link) claimOverNATS(claim readback.ClaimRequest) (run readback.Run, err error) {
	body, err := wire.Marshal(claim)
	if err != nil {
		return run, err
	}
	ctx, cancel := context.WithTimeout(l.ctx, servertest.Patience)
	defer cancel()
	reply, err := l.nats.RequestWithContext(ctx, rpc.SubjectClaims.For(l.nats.Opts.User), body)
	if err != nil {
		return run, err
	}
	if !strings.HasPrefix(reply.Header.Get(rpc.HeaderStatus), "2") {
		problem := new(readback.Problem)
		return run, errors.Join(wire.Unmarshal(reply.Data, problem), problem)
	}
	err = wire.Unmarshal(reply.Data, &run)
	return run, err
}

func claimOf(request world.Request) readback.ClaimRequest {
	return readback.ClaimRequest{
		Opening: readback.Opening{Contract: "refund", Key: request.Order, Params: request.Params()}, Status: readback.StatusDone,
	}
}
