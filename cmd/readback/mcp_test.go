package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/assistant"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/npm"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
)

func TestCatalog(t *testing.T) {
	t.Parallel()
	w := world.New()
	w.Put(world.Request{Order: "paid", Cents: 1200, Currency: "usd", Customer: "hidden-customer"})
	w.SetQuirks("locked", world.Quirks{Fault: world.KeyExpired})
	site := httptest.NewServer(w)
	t.Cleanup(site.Close)
	s := servertest.Start(t)
	refund := string(world.RefundContract(site.URL, 0, time.Second)) + "already_true: accept\n"
	s.Apply(t, []byte(refund))
	s.Apply(t, []byte(strings.Replace(refund, "name: refund", "name: other", 1)))
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "readback", args...)
		cmd.Env = append(environment(t, t.TempDir()), "READBACK_URL="+s.URL)
		return cmd
	}

	t.Run("the TypeScript client", func(t *testing.T) {
		script, err := os.ReadFile("testdata/mcp_client.mjs")
		must.OK(t, err)
		node := npm.Node(t, npm.Install(t, "@modelcontextprotocol/sdk@1.32.3"), string(script))
		node.Env = append(os.Environ(), "SERVER="+s.URL, "ADMIN="+s.AdminToken)
		if out, err := node.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	})

	t.Run("no token by default", func(t *testing.T) {
		if out, err := command("mcp").CombinedOutput(); err == nil || !strings.Contains(string(out), "never the admin's") {
			t.Errorf("%v: %s", err, out)
		}
		for _, flag := range []string{"--tool=", "--contract=", "--tool=claim", "--contract=refnud", "--tool=review_run"} {
			if out, err := command("tokens", "create", "wide", "--token", s.AdminToken, flag).CombinedOutput(); err == nil {
				t.Errorf("%s made a token: %s", flag, out)
			}
		}
	})

	t.Run("connections are listed and ended", func(t *testing.T) {
		a := assistant.New(t, s.Admin)
		got := a.Redeem(a.Code(pagetest.Visit(t, s.Admin), "agent", "refund", "open_run"), nil)
		list := func() []byte { return must.Get(command("connections", "--token", s.AdminToken).Output()) }
		row := regexp.MustCompile(`(mcp-desk-helper-\w+) +Desk Helper +assistant.example +agent +admin .* tool open_run, contract refund`).FindSubmatch(list())
		if row == nil {
			t.Fatalf("the list is %s", list())
		}
		must.OK(t, command("connections", "end", string(row[1]), "--token", s.AdminToken).Run())
		if after := string(list()); a.ListTools(got.Access).Status != http.StatusUnauthorized || strings.Contains(after, "Desk Helper") {
			t.Errorf("it has not ended: %s", after)
		}
	})

	t.Run("narrowing holds on every transport", func(t *testing.T) {
		out, err := command("tokens", "create", "narrow", "--token", s.AdminToken, "--role=admin", "--contract=refund",
			"--tool=open_run", "--tool=explain_run", "--tool=search_runs", "--tool=review_run").Output()
		must.OK(t, err)
		narrow := client.API{URL: s.URL, Token: strings.TrimSpace(string(out))}
		params := json.RawMessage(`{"order":"paid","cents":1,"currency":"usd","customer":"c"}`)
		own, err := narrow.Open(t.Context(), readback.Opening{Contract: "refund", Key: "own", Params: params})
		must.OK(t, err)
		other, err := s.Admin.Open(t.Context(), readback.Opening{Contract: "other", Key: "other", Params: params})
		must.OK(t, err)
		capability := client.API{URL: s.URL, Token: own.Capability}
		claim := fmt.Sprintf(`{"run":%q,"status":"done"}`, own.ID)
		for _, c := range []struct {
			by           client.API
			target, body string
			want         int
		}{
			{narrow, "GET /v1/runs/" + string(own.ID), "", 200},
			{narrow, "GET /v1/runs/" + string(other.ID), "", 404},
			{narrow, "POST /v1/runs/" + string(other.ID) + "/reviews", `{"action":"confirm","receipt":"0123456789ab"}`, 404},
			{narrow, "POST /v1/runs", `{"contract":"other","key":"k"}`, 403},
			{narrow, "POST /v1/claims", claim, 403},
			{narrow, "POST /v1/tokens", `{"name":"wider","role":"admin"}`, 403},
			{narrow, "POST /v1/contracts", refund, 403},
			{narrow, "POST /api/v1/lineage", "{}", 403},
			{narrow, "GET /v1/contracts", "", 403},
			{narrow, "GET /v1/stats", "", 403},
			{narrow, "GET /v1/traces/" + other.TraceID, "", 403},
			{capability, "GET /v1/runs/" + string(own.ID), "", 200},
			{capability, "POST /v1/claims", claim, 403},
			{s.Admin, "POST /v1/runs", `{"contract":"other","key":"k","agent":"narrow","params":` + string(params) + "}", 422},
			{s.Admin, "POST /v1/tokens", `{"name":"empty","role":"agent","tools":[]}`, 422},
		} {
			method, path, _ := strings.Cut(c.target, " ")
			got := http.StatusOK
			if _, err := c.by.Bytes(t.Context(), method, path, []byte(c.body)); err != nil {
				problem, ok := errors.AsType[*readback.Problem](err)
				if !ok {
					t.Fatal(err)
				}
				got = problem.Status
			}
			if got != c.want {
				t.Errorf("%s: got %d, want %d", c.target, got, c.want)
			}
		}
		for query, want := range map[string]int{"key=own": 1, "key=other": 0, "contract=other": 0} {
			if list, err := client.Get[rpc.RunList](t.Context(), narrow, "/v1/runs?"+query); err != nil || len(list.Runs) != want {
				t.Errorf("%s: %d runs, want %d: %v", query, len(list.Runs), want, err)
			}
		}
		must.OK(t, servertest.SendToolSpan(s.URL, s.AdminToken, own.TraceID, "look"))
		for _, token := range []string{narrow.Token, capability.Token} {
			if servertest.SendToolSpan(s.URL, token, own.TraceID, "look") != nil {
				t.Error("a span was refused from a token that may open runs")
			}
		}

		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/sign-in", strings.NewReader(url.Values{"token": {narrow.Token}}.Encode()))
		must.OK(t, err)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := http.DefaultTransport.RoundTrip(request)
		must.OK(t, err)
		must.OK(t, response.Body.Close())
		if response.StatusCode != http.StatusForbidden {
			t.Errorf("signing in gave %s", response.Status)
		}

		denied := make(chan error, 1)
		nc, err := nats.Connect(s.NATSURL, nats.UserInfo("narrow", narrow.Token), nats.CustomInboxPrefix(rpc.SubjectInbox.For("narrow")),
			nats.Timeout(servertest.Patience), nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { denied <- err }))
		must.OK(t, err)
		defer nc.Close()
		reply, err := nc.Request(rpc.SubjectClaims.For("narrow"), []byte(claim), servertest.Patience)
		must.OK(t, err)
		if status := reply.Header.Get(rpc.HeaderStatus); status != "403" {
			t.Errorf("a claim over NATS gave %s", status)
		}
		_, err = nc.SubscribeSync(rpc.SubjectReceipts.For(">"))
		must.OK(t, err)
		select {
		case err := <-denied:
			if !errors.Is(err, nats.ErrPermissionViolation) {
				t.Error(err)
			}
		case <-time.After(servertest.Patience):
			t.Error("a narrowed admin may hear every receipt")
		}
	})
}
