package dashboards_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/service/activity"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
)

func refusalsAreFiledUnderTheirAgent(t *testing.T, d *doorway, family string) {
	agent := d.Token(t, "clumsy", readback.RoleAgent)
	refused := func(as client.API, method, path, body string) {
		t.Helper()
		if _, err := as.Bytes(t.Context(), method, path, []byte(body)); err == nil {
			t.Errorf("%s %s was not refused", method, path)
		}
	}
	// Each run has a capability of its own, and there are more of them than a sender has rows.
	for i := range activity.KindsPerSender + 1 {
		run, err := d.Admin.Open(t.Context(), readback.Opening{Contract: family, Key: fmt.Sprint(i), Agent: "clumsy"})
		if err != nil {
			t.Fatal(err)
		}
		refused(client.API{URL: d.URL, Token: run.Capability}, "POST", "/v1/claims", fmt.Sprintf(`{"run":%q,"status":"PRIVATE"}`, run.ID))
		if name := readback.CapabilityName(run.ID); i < 2 {
			nc, err := nats.Connect(d.NATSURL, nats.UserInfo(name, run.Capability), nats.CustomInboxPrefix("_INBOX."+name), nats.Timeout(servertest.Patience))
			if err == nil {
				_, err = nc.Request(rpc.SubjectClaims.For(name), []byte("PRIVATE"), servertest.Patience)
				nc.Close()
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	refused(agent, "POST", "/v1/runs", `{"contract":"door"}`)
	refused(agent, "POST", "/v1/runs", `{"contract":"door","key":"k","versions":{"PRIVATE":""}}`)
	refused(agent, "POST", "/v1/PRIVATE", "")
	refused(agent, "PUT", "/v1/claims", "")
	refused(agent, "GET", "/mcp", "") // every client asks, and is not in the wrong

	page := pagetest.Open(t, d.reviewer, "/rejected?token=clumsy")
	page.Sees("a run's capability", "Key is missing or empty.", "Versions.… is missing or empty.", "There is no endpoint", "This endpoint takes POST.", "readback.claims.run~{id}")
	page.Audit("rejected-agent")
	list, err := client.Get[rpc.RejectionList](t.Context(), d.reviewer, "/v1/rejected?token=clumsy")
	page.Must(err)
	counts := map[string]uint64{} // the hour may have turned
	for _, r := range list.Rejected {
		counts[fmt.Sprint(r.Token, " ", r.Capability, " ", r.Status)] += r.Count
	}
	if got, want := fmt.Sprint(counts), "map[clumsy false 404:1 clumsy false 405:1 clumsy false 422:2 clumsy true 400:2 clumsy true 422:31]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if slices.ContainsFunc([]string{"PRIVATE", "no valid token"}, func(text string) bool { return strings.Contains(page.Text(), text) }) {
		t.Errorf("the page says %s", page.Text())
	}
}
