package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/receipts/audit"
	"github.com/readback/readback/receipts/pack"
)

func TestAVerdictOnOldOrShortLivedWorkHoldsUpOffline(t *testing.T) {
	shop := world.New()
	site := httptest.NewServer(shop)
	t.Cleanup(site.Close)
	clock := clockwork.NewFakeClockAt(time.Now())
	s := servertest.Start(t, func(c *server.Config) { c.Clock = clock })
	s.Apply(t, append(world.RefundContract(site.URL, 0, 0), "\nlasts: 10m\n"...))
	versions := readback.Versions{"model": "m1"}
	agent := s.Token(t, "agent", readback.RoleAgent)
	_, err := client.Post[readback.Standing](t.Context(), s.Admin, "/v1/registrations", rpc.RegistrationRequest{Contract: "refund", Versions: versions, Budget: 0.05})
	must.OK(t, err)
	key, err := s.Admin.Bytes(t.Context(), http.MethodGet, "/v1/public-key", nil)
	must.OK(t, err)

	work := func(request world.Request, refunds bool) readback.RunID {
		run, err := agent.Open(t.Context(), readback.Opening{Contract: "refund", Key: request.Order, Params: request.Params(), Versions: versions})
		must.OK(t, err)
		if refunds {
			shop.Put(request)
		}
		_, err = agent.Claim(t.Context(), readback.ClaimRequest{Run: run.ID, Status: readback.StatusDone}, 0)
		must.OK(t, err)
		return s.Finished(t, run.ID).ID
	}
	// holds wants the verdict of the run and of its pack, and each phrase in what `why` says.
	holds := func(id readback.RunID, want readback.Verdict, phrases ...string) {
		t.Helper()
		run := s.Finished(t, id)
		file, err := s.Admin.Bytes(t.Context(), http.MethodGet, client.RunPath(id, "/pack"), nil)
		must.OK(t, err)
		found, err := pack.Verify(file, pack.Trust{Key: key})
		must.OK(t, err)
		if judged := found.Newest().Judged; *run.Verdict != want || judged == nil || *judged != want {
			t.Errorf("%s; its pack gives %v; want %s", run.Summary, judged, want)
		}
		var why strings.Builder
		terminal.Why(&why, run, rpc.Trace{})
		for _, phrase := range phrases {
			if !strings.Contains(strings.Join(strings.Fields(why.String()), " "), phrase) {
				t.Errorf("no %q in:\n%s", phrase, &why)
			}
		}
	}

	old, kept, doubled := world.NewRequest("old", 1200), world.NewRequest("kept", 1200), world.NewRequest("doubled", 1200)
	shop.Put(old)
	holds(work(old, false), readback.Unknown, "Unknown (already_true)", "new NOT SHOWN", "`already_true: accept`")
	keptID, doubledID := work(kept, true), work(doubled, true)
	holds(keptID, readback.Verified, "whole refunds shown paged", "fresh refunds shown direct", "new shown", "observed by contract", "lasting NOT SHOWN")

	shop.Put(doubled)
	s.Restart(t)
	clock.Advance(10 * time.Minute)
	for _, id := range []readback.RunID{keptID, doubledID} {
		must.Eventually(t, "the run is read again", func() bool { return !s.Finished(t, id).Lasts.EndedAt.IsZero() })
	}
	holds(keptID, readback.Verified, "lasting shown")
	holds(doubledID, readback.Refuted, "read again later", "superseded")

	family, err := client.Get[readback.Family](t.Context(), s.Admin, "/v1/families/payments.refund")
	must.OK(t, err)
	if got := family.Registrations[0]; got.Failures != 1 {
		t.Errorf("promotion counts %d failures in %d runs", got.Failures, got.Runs)
	}
	found, err := audit.Audit{Key: key}.CheckServer(t.Context(), s.Admin)
	if err != nil || found.Receipts != 4 {
		t.Errorf("the audit gives %+v, %v", found, err)
	}
}
