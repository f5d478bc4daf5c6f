package broker_test

import (
	"context"
	"log/slog"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/bus/broker"
	"github.com/readback/readback/internal/testkit/must"
)

const journal, ledger = "readback.internal.journal", "readback.internal.ledger.tokens"

func TestWorkersReachOnlyTheirWork(t *testing.T) {
	onBothServers(t, func(t *testing.T, s site) {
		worker, agent := s.login(t, "readback"), s.login(t, "ann")
		for subject, want := range map[string]bool{
			bus.SubjectVault + "get": true, bus.SubjectEvidence + "put": true, bus.NewReply(broker.ServiceUser, bus.SubjectVerify): true,
			journal: false, ledger: false, bus.NewReply(broker.ServiceUser, ledger): false, bus.SubjectVerify: false,
			"readback.claims.readback": false, "$JS.API.STREAM.NAMES": false, "$KV.readback-vault.x": false,
		} {
			if got := delivers(t, worker, nats.NewMsg(subject), s.service, ">"); got != want {
				t.Errorf("a worker publishing to %s: delivered is %t", subject, got)
			}
			if delivers(t, agent, nats.NewMsg(subject), s.service, ">") {
				t.Errorf("an agent reached %s", subject)
			}
		}
		for subject, want := range map[string]bool{
			bus.NewReply("readback", bus.SubjectVault+"get"): true, bus.NewReply("other", bus.SubjectVault+"get"): false,
			bus.NewReply(broker.ServiceUser, ledger): false, journal: false, ledger: false, bus.SubjectVault + "put": false,
			bus.SubjectVerify: false, // but for the queue group
		} {
			if got := delivers(t, s.service, nats.NewMsg(subject), worker, subject); got != want {
				t.Errorf("a worker subscribed to %s: hearing is %t", subject, got)
			}
		}
	})
}

func TestAWorkersReplyAddressCannotBeTheJournal(t *testing.T) {
	s, _ := embedded(t)
	heard, err := s.service.SubscribeSync(journal)
	must.OK(t, err)
	server := bus.NewServer(t.Context(), s.service, slog.New(slog.DiscardHandler))
	const subject = bus.SubjectVault + "get"
	must.OK(t, server.Serve(subject, "", func(context.Context, []byte) (any, error) { return true, nil }))
	worker := s.login(t, "readback")
	must.OK(t, worker.PublishRequest(subject, journal, nil))
	_, err = bus.Call[bool](t.Context(), worker, subject, nil)
	must.OK(t, err)
	server.Close()
	must.OK(t, s.service.Flush())
	if pending, _, _ := heard.Pending(); pending > 0 {
		t.Error("the server replied to the journal")
	}
}
