package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

// hiddenValue is in the world, and in nothing that a caller sends.
const hiddenValue = "customer-only-the-world-knows"

// office is a server with the refund contract, and a world whose one refund went to the wrong customer.
type office struct {
	*servertest.Server
	contract string
}

func newOffice(t *testing.T) office {
	w := world.New()
	w.Put(world.Request{Order: "o", Cents: 1, Currency: "usd", Customer: hiddenValue})
	site := httptest.NewServer(w)
	t.Cleanup(site.Close)
	o := office{servertest.Start(t), string(world.RefundContract(site.URL, 0, time.Second))}
	o.Apply(t, []byte(o.contract))
	return o
}

const refundParams = `{"order":"o","cents":1,"currency":"usd","customer":"c"}`

func openingJSON(key, more string) string {
	return fmt.Sprintf(`{"contract":"refund","key":%q,"params":%s%s}`, key, refundParams, more)
}

// A caller is one token, on both transports.
type caller struct {
	client.API
	name   string
	nats   *nats.Conn
	denied chan error
}

func (o office) caller(t *testing.T, name string, role readback.Role) caller {
	t.Helper()
	c := caller{API: o.Token(t, name, role), name: name, denied: make(chan error, 64)}
	var err error
	c.nats, err = nats.Connect(o.NATSURL, nats.UserInfo(name, c.Token), nats.CustomInboxPrefix(rpc.SubjectInbox.For(name)),
		nats.NoReconnect(), nats.Timeout(servertest.Patience),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { c.denied <- err }))
	must.OK(t, err)
	t.Cleanup(c.nats.Close)
	return c
}

type answer struct {
	status int
	body   string
	header http.Header
}

// call sends a request, given as "METHOD /path" or as the subject that the caller's name completes.
func (c caller) call(t *testing.T, target, body string) answer {
	t.Helper()
	method, path, overHTTP := strings.Cut(target, " ")
	if !overHTTP {
		reply, err := c.nats.Request(target+"."+c.name, []byte(body), servertest.Patience)
		must.OK(t, err)
		status, err := strconv.Atoi(reply.Header.Get(rpc.HeaderStatus))
		must.OK(t, err)
		return answer{status: status, body: string(reply.Data)}
	}
	request, err := http.NewRequestWithContext(t.Context(), method, c.URL+path, strings.NewReader(body))
	must.OK(t, err)
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := http.DefaultClient.Do(request)
	must.OK(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	must.OK(t, err)
	return answer{response.StatusCode, string(reply), response.Header}
}

func (c caller) subscribe(t *testing.T, subject string) (next func() *nats.Msg) {
	t.Helper()
	sub, err := c.nats.SubscribeSync(subject)
	must.OK(t, err)
	must.OK(t, c.nats.Flush())
	return func() *nats.Msg {
		t.Helper()
		m, err := sub.NextMsg(servertest.Patience)
		must.OK(t, err)
		return m
	}
}

func TestRoles(t *testing.T) {
	o := newOffice(t)
	owner, stranger := o.caller(t, "owner", readback.RoleAgent), o.caller(t, "stranger", readback.RoleAgent)
	opener := o.caller(t, "opener", readback.RoleOpener)
	callers := []caller{o.caller(t, "root", readback.RoleAdmin), o.caller(t, "reviewer", readback.RoleReviewer), opener, owner, stranger}

	announced := owner.subscribe(t, "readback.receipts.owner.>")
	run, err := client.Post[readback.Run](t.Context(), opener.API, "/v1/runs", []byte(openingJSON("k", `,"agent":"owner"`)))
	must.OK(t, err)
	must.OK(t, servertest.SendToolSpan(o.URL, owner.Token, run.TraceID, "owners_tool"))
	// Were a stranger's span to count, the run would show a forbidden effect.
	must.OK(t, servertest.SendToolSpan(o.URL, stranger.Token, run.TraceID, "charge"))
	path, claim := "/v1/runs/"+string(run.ID), fmt.Sprintf(`{"run":%q,"status":"done"}`, run.ID)
	owner.call(t, "POST /v1/claims", claim)
	if effects := o.Finished(t, run.ID).Effects; len(effects) != 1 || effects[0].Name != "owners_tool" {
		t.Errorf("the run's effects are %v", effects)
	}
	if data := announced().Data; !bytes.Contains(data, []byte("REFUTED")) || bytes.Contains(data, []byte(hiddenValue)) {
		t.Errorf("the agent was told %s", data)
	}

	// In a body, WHO stands for a text that no other call has. Statuses are for admin, reviewer, opener, owner and stranger.
	everyone, party := [5]int{200, 200, 200, 200, 200}, [5]int{200, 200, 200, 200, 404}
	readers, admins := [5]int{200, 200, 403, 403, 403}, [5]int{200, 403, 403, 403, 403}
	opens := []string{"POST /v1/runs", "readback.open"}
	claims := []string{"POST /v1/claims", "readback.claims"}
	for _, op := range []struct {
		targets []string
		body    string
		want    [5]int
	}{
		{opens, openingJSON("WHO", ""), [5]int{200, 403, 422, 200, 200}},
		{opens, openingJSON("WHO-for", `,"agent":"owner"`), [5]int{200, 403, 200, 200, 403}},
		{opens, openingJSON("WHO-negative", `,"negative":true`), admins},
		{opens, openingJSON("k", `,"agent":"owner"`), [5]int{409, 403, 200, 409, 403}},
		{opens, openingJSON("k", ""), [5]int{409, 403, 409, 409, 409}},
		{claims, claim, [5]int{0, 403, 403, 200, 404}},
		{claims, openingJSON("k", `,"status":"done"`), [5]int{409, 403, 403, 409, 409}},
		{claims, openingJSON("WHO-claimed", `,"negative":true,"status":"done"`), [5]int{202, 403, 403, 403, 403}},
		{[]string{"readback.runs"}, fmt.Sprintf(`{"run":%q}`, run.ID), party},
		{[]string{"GET " + path, "GET " + path + "/receipt", "GET " + path + "/subject", "GET " + path + "/spans"}, "", party},
		{[]string{"GET " + path + "/evidence/refunds"}, "", [5]int{200, 200, 403, 403, 404}}, // the contract reveals nothing
		{[]string{"GET " + path + "/pack", "GET /v1/contracts/refund", "GET /v1/families", "GET /v1/stats"}, "", readers},
		{[]string{"GET /v1/runs", "GET /v1/runs?agent=owner", "GET /v1/traces/" + run.TraceID, "GET /v1/contracts", "GET /v1/public-key"}, "", everyone},
		{[]string{"GET " + path + "/graph", "GET " + path + "/prov"}, "", party},
		{[]string{"GET /v1/lineage?id=refund/k"}, "", readers},
		{[]string{"GET " + path + "/openlineage"}, "", party},
		{[]string{"GET /v1/export", "GET /v1/export?format=prov", "GET /v1/export?format=runs"}, "", everyone},
		{[]string{"POST /api/v1/lineage/batch"}, "[]", [5]int{200, 403, 403, 200, 200}},
		{[]string{"GET /mcp"}, "", [5]int{405, 405, 405, 405, 405}}, // every role is admitted, and there is no stream to open
		{[]string{"POST /v1/contracts"}, o.contract, admins},
		{[]string{"POST /v1/tokens"}, `{"name":"WHO","role":"admin"}`, admins},
		{[]string{"DELETE /v1/runs/00000000-0000-5000-8000-000000000000/content"}, "", [5]int{404, 403, 403, 403, 403}},
		{[]string{"GET /v1/log/checkpoint", "GET /v1/log/rotations", "GET /v1/log/inclusion?leaf=0&size=1", "GET /v1/log/consistency?from=0&to=1"}, "", everyone},
		{[]string{"GET /v1/log/leaves?from=0&to=1"}, "", readers},
		{[]string{"POST /v1/log/rotations"}, "", admins},
		{[]string{"GET /v1/monitors"}, "", readers},
		{[]string{"POST /v1/monitors/refund/run"}, "", [5]int{422, 403, 403, 403, 403}},
		{[]string{"GET /v1/tokens"}, "", admins},
		{[]string{"DELETE /v1/tokens/nobody"}, "", [5]int{404, 403, 403, 403, 403}},
	} {
		for n, target := range op.targets {
			for i, c := range callers {
				if op.want[i] == 0 {
					continue
				}
				body := strings.ReplaceAll(op.body, "WHO", fmt.Sprint(c.name, n))
				got := c.call(t, target, body)
				if got.status != op.want[i] {
					t.Errorf("%s: %s %.90s: got %d, want %d: %.200s", c.name, target, body, got.status, op.want[i], got.body)
				}
				if i > 1 && strings.Contains(got.body, hiddenValue) {
					t.Errorf("%s: %s shows evidence: %s", c.name, target, got.body)
				}
				if c.name == "stranger" && got.status < 300 && (strings.Contains(got.body, "owners_tool") || strings.Contains(got.body, string(run.ID))) {
					t.Errorf("%s shows another's run: %s", target, got.body)
				}
			}
		}
	}
	for target, want := range map[string]string{"GET " + path: hiddenValue, "GET /v1/traces/" + run.TraceID: "owners_tool", "GET /v1/runs": string(run.ID)} {
		if got := callers[1].call(t, target, ""); !strings.Contains(got.body, want) {
			t.Errorf("%s hides %s from a reviewer: %s", target, want, got.body)
		}
	}
}

func TestAgentsKeepToTheirSubjects(t *testing.T) {
	o := newOffice(t)
	owner, stranger := o.caller(t, "owner", readback.RoleAgent), o.caller(t, "stranger", readback.RoleAgent)
	denied := func(subject string, err error) {
		t.Helper()
		must.OK(t, err)
		select {
		case err := <-stranger.denied:
			if !strings.Contains(err.Error(), subject) {
				t.Errorf("%s: %v", subject, err)
			}
		case <-time.After(servertest.Patience):
			t.Fatalf("%s was allowed", subject)
		}
	}
	closed := []string{"readback.receipts.owner.run", "readback.claims.owner", "_INBOX.owner.x", "readback.internal.inbox.x"}
	for _, subject := range append(closed, "readback.receipts.stranger.run", "$JS.API.STREAM.LIST") {
		denied(subject, stranger.nats.Publish(subject, nil))
	}
	for _, subject := range append(closed, ">", "readback.receipts.>", "readback.rejected.owner") {
		_, err := stranger.nats.SubscribeSync(subject)
		denied(subject, err)
	}

	denied("$JS.API", stranger.nats.PublishRequest("readback.claims.stranger", "$JS.API.STREAM.LIST", nil))

	announced, rejected := owner.subscribe(t, "readback.receipts.owner.>"), stranger.subscribe(t, "readback.rejected.stranger")
	for _, reply := range append(closed, "_INBOX.stranger2.x") {
		must.OK(t, stranger.nats.PublishRequest("readback.claims.stranger", reply, []byte(openingJSON("forged", `,"status":"done"`))))
		if data := rejected().Data; !bytes.Contains(data, []byte("reply address")) {
			t.Errorf("with the reply address %s: %s", reply, data)
		}
	}
	owner.call(t, "readback.claims", openingJSON("real", `,"status":"done"`))
	if data := announced().Data; !bytes.Contains(data, []byte(`"key":"real"`)) {
		t.Errorf("the first receipt announced is %s", data)
	}
	if stats, err := client.Get[rpc.Stats](t.Context(), o.Admin, "/v1/stats"); err != nil || stats.Runs != 1 {
		t.Errorf("want only the real run, got %+v: %v", stats, err)
	}
}

func TestRevocation(t *testing.T) {
	o := newOffice(t)
	c := o.caller(t, "agent", readback.RoleAgent)
	if got := c.call(t, "readback.open", openingJSON("before", "")); got.status != http.StatusOK {
		t.Fatal(got)
	}
	_, err := o.Admin.Bytes(t.Context(), http.MethodDelete, "/v1/tokens/agent", nil)
	must.OK(t, err)
	wantProblem(t, c.call(t, "POST /v1/runs", openingJSON("after", "")), 401, "revoked")
	if reply, err := c.nats.Request("readback.open.agent", []byte(openingJSON("after", "")), servertest.Patience); err == nil && reply.Header.Get(rpc.HeaderStatus) != "401" {
		t.Errorf("over NATS it got %s", reply.Data)
	}
	if nc, err := nats.Connect(o.NATSURL, nats.UserInfo(c.name, c.Token), nats.Timeout(servertest.Patience)); err == nil {
		nc.Close()
		t.Error("it logged in again")
	}
}
