package main

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/wire"
)

// A transport is one way for an agent to claim.
type transport struct {
	name    string
	connect func(*stage) (send sender, disconnect func(), err error)
}

// A sender returns once the claim's run has its receipt.
type sender func(ctx context.Context, key string, claim []byte) (outcome, error)

var (
	overNATS   = transport{"NATS", connectNATS}
	overHTTP   = transport{"HTTP", connectHTTP}
	transports = []transport{overNATS, overHTTP}
)

// outcome is as much of a run as is checked. Senders share the CPUs with the server, so they decode no more.
type outcome struct {
	Key      string            `json:"key"`
	Verdict  *readback.Verdict `json:"verdict"`
	Summary  string            `json:"summary"`
	Receipts []struct{}        `json:"receipts"`
}

func (j job) check(o outcome) error {
	if o.Key != j.claim.Key || o.Verdict == nil || *o.Verdict != j.want || len(o.Receipts) != 1 {
		return fmt.Errorf("%s should be %s with one receipt; got %s with %d: %s", j.claim.Key, j.want, o.Key, len(o.Receipts), o.Summary)
	}
	return nil
}

// sendAll takes each job from its claim to its receipt, and checks its verdict.
func (s *stage) sendAll(ctx context.Context, over transport, jobs []job, senders int) (timing, error) {
	send, disconnect, err := over.connect(s)
	if err != nil {
		return timing{}, err
	}
	defer disconnect()
	what := fmt.Sprintf("%s store: %d claims over %s, %d at a time", s.label(), len(jobs), over.name, senders)
	return timeCalls(ctx, what, len(jobs), senders, func(ctx context.Context, i int) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		claim, err := wire.Marshal(jobs[i].claim)
		if err != nil {
			return err
		}
		o, err := send(ctx, jobs[i].claim.Key, claim)
		if err != nil {
			return err
		}
		return jobs[i].check(o)
	})
}

// pooledAgent keeps a connection for each sender.
func (s *stage) pooledAgent() (agent client.API, disconnect func()) {
	connections := &http.Transport{MaxIdleConnsPerHost: s.senders}
	return client.API{URL: s.server.URL, Token: s.agentToken, HTTP: &http.Client{Transport: connections}}, connections.CloseIdleConnections
}

func connectHTTP(s *stage) (sender, func(), error) {
	agent, disconnect := s.pooledAgent()
	return func(ctx context.Context, _ string, claim []byte) (outcome, error) {
		return client.Post[outcome](ctx, agent, "/v1/claims?wait="+patience.String(), claim)
	}, disconnect, nil
}

// connectNATS hears of verdicts by their announcements, so it is for new claims only.
func connectNATS(s *stage) (sender, func(), error) {
	nc, err := nats.Connect(s.server.NATSURL, nats.UserInfo(agentName, s.agentToken), nats.CustomInboxPrefix(rpc.SubjectInbox.For(agentName)))
	if err != nil {
		return nil, nil, err
	}
	var waiting sync.Map // key → chan outcome
	if _, err := nc.Subscribe(rpc.SubjectReceipts.For(agentName)+".*", func(m *nats.Msg) {
		var o outcome
		if wire.Unmarshal(m.Data, &o) != nil {
			return // its sender times out
		}
		if waiter, ok := waiting.LoadAndDelete(o.Key); ok {
			waiter.(chan outcome) <- o
		}
	}); err != nil {
		nc.Close()
		return nil, nil, err
	}
	return func(ctx context.Context, key string, claim []byte) (outcome, error) {
		announced := make(chan outcome, 1)
		waiting.Store(key, announced)
		reply, err := nc.RequestWithContext(ctx, rpc.SubjectClaims.For(agentName), claim)
		if err != nil {
			return outcome{}, err
		}
		if status := reply.Header.Get(rpc.HeaderStatus); status != "200" && status != "202" {
			return outcome{}, fmt.Errorf("the claim was refused: %s", reply.Data)
		}
		select {
		case o := <-announced:
			return o, nil
		case <-ctx.Done():
			return outcome{}, fmt.Errorf("no receipt was announced for %s: %w", key, ctx.Err())
		}
	}, nc.Close, nil
}
