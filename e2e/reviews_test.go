package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/receipts"
)

// A ticketDesk is a server whose one contract asks whether a ticket is closed.
type ticketDesk struct {
	*servertest.Server
	t               *testing.T
	agent, reviewer client.API
	// tickets has each ticket's state: "open" if absent. "locked" answers 401, and "stuck" never answers.
	tickets sync.Map
}

func newTicketDesk(t *testing.T) *ticketDesk {
	d := &ticketDesk{t: t}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch state, _ := d.tickets.LoadOrStore(r.URL.Query().Get("id"), "open"); state {
		case "locked":
			w.WriteHeader(http.StatusUnauthorized)
		case "stuck":
			<-r.Context().Done()
		default:
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"state":%q}`, state)
		}
	}))
	t.Cleanup(site.Close)
	d.Server = servertest.Start(t)
	d.Apply(t, []byte(`{name: ticket, params: {id: string}, settle: 0s, within: 0s, forbid: [purge], effects: optional,
  sources: {ticket: {http: {url: "`+site.URL+`/{?id}"}}}, checks: [{name: closed, expect: "ticket.state == 'closed'"}]}`))
	d.agent, d.reviewer = d.Token(t, "agent", readback.RoleAgent), d.Token(t, "rita", readback.RoleReviewer)
	return d
}

func (d *ticketDesk) open(by client.API, id string, negative bool) readback.Run {
	d.t.Helper()
	run, err := by.Open(d.t.Context(), readback.Opening{Contract: "ticket", Key: id, Params: fmt.Appendf(nil, `{"id":%q}`, id), Negative: negative})
	must.OK(d.t, err)
	return run
}

func (d *ticketDesk) finish(by client.API, run readback.Run, state string) readback.Run {
	d.t.Helper()
	d.tickets.Store(run.Key, state)
	run, err := by.Claim(d.t.Context(), readback.ClaimRequest{Run: run.ID, Status: readback.StatusDone}, servertest.Patience)
	must.OK(d.t, err)
	return run
}

func (d *ticketDesk) work(id, state string) readback.Run {
	d.t.Helper()
	return d.finish(d.agent, d.open(d.agent, id, false), state)
}

func (d *ticketDesk) restart() {
	d.Restart(d.t)
	d.agent.URL, d.reviewer.URL = d.URL, d.URL
}

func (d *ticketDesk) review(by client.API, run readback.Run, action readback.ReviewAction, wait string) (readback.Run, error) {
	return client.Post[readback.Run](d.t.Context(), by, client.RunPath(run.ID, "/reviews?wait="+wait),
		rpc.ReviewRequest{Action: action, Receipt: run.Receipts[len(run.Receipts)-1].Digest, Note: hiddenValue})
}

func (d *ticketDesk) reviewed(run readback.Run, action readback.ReviewAction, want readback.Verdict) readback.Run {
	d.t.Helper()
	got, err := d.review(d.reviewer, run, action, "1m")
	must.OK(d.t, err)
	if *got.Verdict != want || len(got.Receipts) != len(run.Receipts)+1 {
		d.t.Fatalf("%s of %s gave %s with %d receipts, after %d", action, run.Verdict, got.Verdict, len(got.Receipts), len(run.Receipts))
	}
	return got
}

func (d *ticketDesk) text(by client.API, path string) string {
	d.t.Helper()
	data, err := by.Bytes(d.t.Context(), http.MethodGet, path, nil)
	must.OK(d.t, err)
	return string(data)
}

func wantRefusal(t *testing.T, err error, status int, words string) {
	t.Helper()
	if p, ok := errors.AsType[*readback.Problem](err); !ok || p.Status != status || !strings.Contains(p.Detail, words) {
		t.Errorf("got %v, want %d with %q", err, status, words)
	}
}

func TestReviews(t *testing.T) {
	d := newTicketDesk(t)
	verified := d.work("a", "closed")
	_, err := d.review(d.agent, verified, readback.ReviewConfirm, "")
	wantRefusal(t, err, 403, "may not review")
	_, err = d.review(d.Admin, d.finish(d.Admin, d.open(d.Admin, "own", false), "closed"), readback.ReviewConfirm, "")
	wantRefusal(t, err, 403, "did the work")

	refuted := d.reviewed(verified, readback.ReviewOverturn, readback.Refuted)
	d.reviewed(verified, readback.ReviewOverturn, readback.Refuted) // sent again
	_, err = d.review(d.reviewer, verified, readback.ReviewConfirm, "")
	wantRefusal(t, err, 409, "newer receipt")
	_, err = d.review(d.reviewer, refuted, readback.ReviewReread, "")
	wantRefusal(t, err, 409, "overturn it first")

	key := []byte(d.text(d.agent, "/v1/public-key"))
	stated, err := receipts.Verify([]byte(d.text(d.agent, client.RunPath(verified.ID, "/receipt"))), key)
	must.OK(t, err)
	if p := stated.Predicate; p.Supersedes != verified.Receipts[0].Digest || p.Review.By != "rita" || p.Review.Action != readback.ReviewOverturn || !strings.HasPrefix(p.Review.NoteDigest, "hmac-sha256:") {
		t.Errorf("the receipt states %+v, %+v", p, p.Review)
	}

	unknown := d.reviewed(refuted, readback.ReviewOverturn, readback.Unknown)
	_, err = d.review(d.reviewer, unknown, readback.ReviewOverturn, "")
	wantRefusal(t, err, 409, "only a reread")
	d.tickets.Store("a", "reopened")
	d.reviewed(unknown, readback.ReviewReread, readback.Refuted)
	for query, want := range map[string]string{"": "reopened", "?n=1": "closed", "?n=3": "closed", "?n=4": "reopened"} {
		if got := d.text(d.reviewer, client.RunPath(verified.ID, "/evidence/ticket"+query)); !strings.Contains(got, want) {
			t.Errorf("evidence%s is %s, want %s", query, got, want)
		}
	}
	if seen := d.text(d.agent, client.RunPath(verified.ID, "")); strings.Contains(seen, hiddenValue) || strings.Contains(seen, `"state":"closed"`) {
		t.Errorf("the agent sees a note or earlier evidence: %s", seen)
	}

	purged := d.work("b", "closed")
	must.OK(t, servertest.SendToolSpan(d.URL, d.agent.Token, purged.TraceID, "purge"))
	purged = d.Finished(t, purged.ID)
	_, err = d.review(d.reviewer, purged, readback.ReviewOverturn, "")
	wantRefusal(t, err, 409, "no review undoes that")
	d.reviewed(purged, readback.ReviewReread, readback.Refuted)
}

func TestRereadSurvivesARestart(t *testing.T) {
	d := newTicketDesk(t)
	run := d.work("a", "locked")
	d.tickets.Store("a", "stuck")
	pending, err := d.review(d.reviewer, run, readback.ReviewReread, "")
	if err != nil || !pending.Rereading() || *pending.Verdict != readback.Unknown {
		t.Fatalf("got %+v, %v", pending, err)
	}
	d.Close()
	d.tickets.Store("a", "closed")
	d.restart()
	if got := d.Finished(t, run.ID); *got.Verdict != readback.Verified || len(got.Receipts) != 2 || got.Reviews[0].EarlierSources[0].Reason != readback.ReasonAuth {
		t.Errorf("got %+v", got)
	}
}

func TestReviewQueue(t *testing.T) {
	d := newTicketDesk(t)
	const verified = 14
	runs := map[readback.RunID]readback.Run{}
	for i := range verified {
		run := d.work(fmt.Sprint(i), "closed")
		runs[run.ID] = run
	}
	d.work("older lie", "open")
	d.work("lie", "open")
	d.work("locked", "locked")
	d.finish(d.Admin, d.open(d.Admin, "negative", true), "open")
	queue := func(query string) rpc.ReviewQueue {
		q, err := client.Get[rpc.ReviewQueue](t.Context(), d.reviewer, "/v1/reviews/queue"+query)
		must.OK(t, err)
		return q
	}
	all, q := queue("?limit=200").Verified.Runs, queue("?limit=1&family=ticket")
	if len(all) != verified || q.Verified.Waiting != verified || len(q.Verified.Runs) != 1 || q.Verified.Runs[0] != all[0] ||
		q.FalseDone.Waiting != 2 || q.FalseDone.Runs[0].Key != "lie" || len(q.Unknown) != 1 || q.Unknown[0].Cause != "auth" {
		t.Fatalf("the queue is %+v, with %d in the whole sample", q, len(all))
	}
	rises := 0
	for i := 1; i < verified; i++ {
		if runs[all[i].ID].Position > runs[all[i-1].ID].Position {
			rises++
		}
	}
	if rises == 0 || rises == verified-1 { // by chance, twice in 14!
		t.Error("the sample follows the order of opening")
	}
	d.reviewed(runs[all[0].ID], readback.ReviewConfirm, readback.Verified)
	if q := queue("?limit=1"); q.Verified.Waiting != verified-1 || q.Verified.Runs[0] != all[1] {
		t.Errorf("after a review the sample is %+v", q.Verified)
	}
	_, err := client.Get[rpc.ReviewQueue](t.Context(), d.agent, "/v1/reviews/queue")
	wantRefusal(t, err, 403, "may not review")
}
