package activity_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

func TestRefusalsAndUseOutlastARestartAndQuoteNothing(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), servertest.Start(t)
	s.Apply(t, world.RefundContract(s.URL, 0, servertest.Patience))
	agent, gone := s.Token(t, "bot", readback.RoleAgent), s.Token(t, "gone", readback.RoleAgent)
	s.Token(t, "idle", readback.RoleAgent)
	_, err := s.Admin.Bytes(ctx, "DELETE", "/v1/tokens/gone", nil)
	must.OK(t, err)
	for _, call := range []struct {
		by                 client.API
		method, path, body string
	}{
		{agent, "POST", "/v1/runs", `{"PRIVATE": 1}`},
		{agent, "POST", "/v1/runs", `{"PRIVATE2": 1}`},
		{agent, "POST", "/v1/runs", `{"contract": "refund", "key": "PRIVATE", "params": {"order": "PRIVATE", "cents": "PRIVATE"}}`},
		{agent, "GET", "/v1/runs/PRIVATE", ""},
		{agent, "GET", "/v1/runs?PRIVATE=1", ""},
		{agent, "GET", "/v1/rejected", ""},
		{agent, "GET", "/v1/token-activity", ""},
		{agent, "GET", "/v1/contracts/refund/versions", ""},
		{agent, "POST", "/v1/traces", "PRIVATE"},
		{agent, "GET", "/v1/PRIVATE", ""},
		{gone, "GET", "/v1/runs", ""},
		{client.API{URL: s.URL, Token: "rb_idle_PRIVATE"}, "GET", "/v1/runs", ""},
	} {
		if _, err := call.by.Bytes(ctx, call.method, call.path, []byte(call.body)); err == nil {
			t.Errorf("%s %s was not refused", call.method, call.path)
		}
	}
	if _, err := nats.Connect(s.NATSURL, nats.UserInfo("gone", gone.Token), nats.Timeout(servertest.Patience)); err == nil {
		t.Error("a revoked token logged in")
	}
	nc, err := nats.Connect(s.NATSURL, nats.UserInfo("bot", agent.Token), nats.Name("refunder"), nats.CustomInboxPrefix("_INBOX.bot"), nats.Timeout(servertest.Patience))
	must.OK(t, err)
	defer nc.Close()
	_, err = nc.Request("readback.claims.bot", []byte("PRIVATE"), servertest.Patience)
	must.OK(t, err)
	use := func() (state []string) {
		list, err := client.Get[rpc.TokenActivityList](ctx, s.Admin, "/v1/token-activity")
		must.OK(t, err)
		for _, token := range list.Tokens {
			state = append(state, fmt.Sprint(token.Name, " ", !token.LastUsed.IsZero(), len(token.Clients)))
		}
		return state
	}
	if got, want := use(), []string{"admin true 0", "bot true 1", "gone false 0", "idle false 0"}; !slices.Equal(got, want) {
		t.Errorf("tokens %q, want %q", got, want)
	}
	nc.Close()
	_, _ = agent.Bytes(ctx, "GET", "/v1/rejected", nil) // only the shutdown can save this one

	s.Restart(t)
	if got := use(); got[1] != "bot true 0" {
		t.Errorf("tokens after a restart: %q", got)
	}
	list, err := client.Get[rpc.RejectionList](ctx, s.Admin, "/v1/rejected")
	must.OK(t, err)
	got := map[string]uint64{}
	for _, r := range list.Rejected {
		got[fmt.Sprintf("%s|%s|%s|%d", r.Token, r.Transport, r.Target, r.Status)] += r.Count
		if r.Cause == "" || strings.Contains(fmt.Sprint(r), "PRIVATE") {
			t.Errorf("kept %+v", r)
		}
	}
	want := map[string]uint64{
		"bot|http|POST /v1/runs|400": 2, "bot|http|POST /v1/runs|422": 1, "bot|http|GET /v1/runs/{id}|404": 1, "bot|http|GET /v1/runs|422": 1,
		"bot|http|GET /v1/rejected|403": 2, "bot|http|GET /v1/token-activity|403": 1, "bot|http|GET /v1/contracts/{name}/versions|403": 1,
		"bot|http|POST /v1/traces|415": 1, "bot|http||404": 1, "gone|http|GET /v1/runs|401": 1, "|http|GET /v1/runs|401": 1,
		"gone|nats|CONNECT|401": 1, "bot|nats|readback.claims.bot|400": 1,
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}
