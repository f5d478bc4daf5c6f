package delivery_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/delivery"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/wire"
)

func TestWebhookHearsEachChangeThroughAnOutageAndARestart(t *testing.T) {
	hook := newReceiver(t)
	hook.down.Store(true)
	s := newShop(t, func(c *server.Config) { c.Webhooks = []string{hook.url} })
	secret, err := os.ReadFile(s.Dir.Path("keys/webhook.secret"))
	if err != nil {
		t.Fatal(err)
	}
	verifier, err := standardwebhooks.NewWebhook(strings.TrimSpace(string(secret)))
	if err != nil {
		t.Fatal(err)
	}
	post := func(path string, request any) {
		t.Helper()
		if _, err := client.Post[any](t.Context(), s.Admin, path, request); err != nil {
			t.Fatal(err)
		}
	}
	decided := func(want readback.Decision) {
		t.Helper()
		family, err := client.Get[readback.Family](t.Context(), s.Admin, "/v1/families/payments.refund")
		if err != nil || family.Registrations[0].Decision != want {
			t.Fatalf("want %s, got %+v, %v", want, family, err)
		}
	}
	post("/v1/registrations", rpc.RegistrationRequest{
		Contract: "refund", Versions: versions, Budget: 0.2, Gates: rpc.GateRequest{ScheduledRuns: new(0), Negatives: new(50), Labels: new(0)},
	})
	s.refund(t, 30, 4200)
	post("/v1/contracts/refund/calibrate", nil)
	decided(readback.Promote)
	await(t, s.Server, 0, failing)
	s.refund(t, 3, 1)
	decided(readback.Hold)
	s.refund(t, 12, 1)
	decided(readback.Demote)

	s.Restart(t)
	hook.down.Store(false)
	await(t, s.Server, 0, caughtUp)
	taken, refused := hook.messages()
	var changes, ids []string
	refuted := 0
	for _, m := range taken {
		if err := verifier.Verify(m.body, m.header); err != nil {
			t.Error(err)
		}
		if strings.HasPrefix(string(m.body), `{"type":"run.refuted"`) {
			refuted++
			continue
		}
		var event delivery.Notification[rpc.SignedDecision]
		if err := wire.Unmarshal(m.body, &event); err != nil || event.Type != "decision.changed" || event.Data.Family != "payments.refund" {
			t.Fatalf("%s: %v", m.body, err)
		}
		if !strings.HasSuffix(event.URL, "/families/payments.refund") {
			t.Errorf("the link is %s", event.URL)
		}
		changes = append(changes, event.Data.Previous.String()+">"+event.Data.Decision.String())
		ids = append(ids, m.header.Get("webhook-id"))
	}
	if want := []string{"HOLD>PROMOTE", "PROMOTE>HOLD", "HOLD>DEMOTE"}; !slices.Equal(changes, want) {
		t.Fatalf("heard %v, want %v", changes, want)
	}
	if refuted != 15 {
		t.Errorf("heard of %d refuted runs, want the 15 that are no negatives", refuted)
	}
	if first := refused[0].header.Get("webhook-id"); first != ids[0] || len(slices.Compact(ids)) != 3 {
		t.Errorf("the first try had the id %s, and the messages %v", first, ids)
	}
}

func TestWeakSecretsAreRefusedUnquoted(t *testing.T) {
	for _, text := range []string{"hunter2!", "whsec_c2hvcnQ=", "correct horse battery staple, and then some more"} {
		if _, err := delivery.ParseSecret(text); err == nil || strings.Contains(err.Error(), text) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
