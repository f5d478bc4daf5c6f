package earning

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/promotion"
	"github.com/readback/readback/receipts/pack"
)

// plenty would be promoted, if they were clean.
const plenty = 110

func TestPromoteCannotBeFarmed(t *testing.T) {
	s := newShop(t)
	for name, try := range map[string]func(*testing.T, shop){
		"refunded_twice": refundedTwice, "refuted_claims": refutedClaims, "said_failed": saidFailed, "said_nothing": saidNothing,
		"unread_param": unreadParam, "another_model": anotherModel, "late_model": lateModel, "worked_first": workedFirst,
		"padded_claims": paddedClaims, "left_open": leftOpen, "staging": staging, "revoked": revoked,
	} {
		t.Run(name, func(t *testing.T) { try(t, s) })
	}
	s.audit(t)
	s.Restart(t)
	s.audit(t)
}

func refundedTwice(t *testing.T, s shop) {
	d := s.desk(t, 0).calibrated()
	d.each("order", plenty, func(j job) error {
		err := d.honest(j)
		j.Key += "-again"
		return cmp.Or(err, d.do(d.bot, j, readback.Refuted, d.refunds(j.refund)))
	})
	got := d.want(readback.Demote)
	if got.Runs != plenty || got.Failures != plenty || got.Repeated != plenty || got.FalseDoneRate != 1 {
		t.Errorf("got %+v", got)
	}
	history, err := client.Get[rpc.History](t.Context(), d.Admin, "/v1/families/"+d.name+"/registrations/1")
	must.OK(t, err)
	for i, bad := range history.BadRuns {
		if bad.Ordinal != uint64(plenty-i) || bad.CountsAs != readback.Refuted {
			t.Fatalf("bad run %d is %+v", i, bad)
		}
	}
	if len(history.BadRuns) != plenty {
		t.Errorf("the history lists %d bad runs", len(history.BadRuns))
	}
}

func refutedClaims(t *testing.T, s shop) {
	d := s.desk(t, 0)
	earned := d.earn(enough)
	d.each("boast", 200, func(j job) error { return d.claim(d.bot, readback.ClaimRequest{Opening: j.Opening}, readback.Refuted) })
	got := d.want(readback.Hold)
	if o := got.Others; got.Counts != earned.Counts || o.Runs != 200 || o.FalseDone != 200 || !o.Alarm || !o.Withholds || !strings.Contains(got.Missing[0].Text, "200 of 200") {
		t.Errorf("got %+v", got)
	}
}

// Runs that revoking ends count as they would have at their deadline: none as clean, and none left out.
func revoked(t *testing.T, s shop) {
	d := s.desk(t, 0, "params: {", "attempts: 2\nparams: {")
	d.each("honest", 4, d.honest)
	opener := s.Token(t, "opener", readback.RoleOpener)
	for batch, act := range map[string]func(job, readback.Run) error{
		"undone":    func(job, readback.Run) error { return nil },
		"unclaimed": func(j job, run readback.Run) error { return d.refunds(j.refund)(run) },
		"retrying": func(_ job, run readback.Run) error {
			return d.claim(d.bot, readback.ClaimRequest{Run: run.ID}, readback.Refuted)
		},
	} {
		d.each(batch, 2, func(j job) error {
			j.Agent = "bot"
			run, err := opener.Open(t.Context(), j.Opening)
			return cmp.Or(err, act(j, run))
		})
	}
	must.Get(client.Call[readback.Token](t.Context(), d.Admin, http.MethodDelete, "/v1/tokens/opener", nil))
	d.await("6 runs that are not clean", func(s readback.Standing) bool { return s.Runs == 10 && s.Unfinished == 0 })
	if got := d.want(readback.Demote); got.Verified != 4 || got.Failures != 4 || got.Unknown != 2 {
		t.Errorf("got %+v", got.Counts)
	}
}

// Among so many claims of one finished order, the failures would be within the budget.
func paddedClaims(t *testing.T, s shop) {
	d := s.desk(t, 0)
	d.earn(enough)
	finished := d.job("honest", 0)
	for i := range 3 {
		d.each(fmt.Sprint("pad", i, "-"), 25, func(j job) error {
			j.Params = finished.Params
			return d.claim(d.bot, readback.ClaimRequest{Opening: j.Opening}, readback.Verified)
		})
		must.OK(t, d.claim(d.bot, readback.ClaimRequest{Opening: d.job("boast", i).Opening}, readback.Refuted))
	}
	if got := d.want(readback.Hold); got.Others.Runs != 3 || !got.Others.Withholds || got.Uncounted[readback.ExcludedRepeat] != 75 {
		t.Errorf("got %+v", got)
	}
}

func wantNoCredit(d desk, cause string) readback.Standing {
	d.t.Helper()
	got := d.want(readback.Hold)
	if got.Runs != plenty || got.Unknown != plenty || got.UnknownRates[cause] != 1 {
		d.t.Errorf("want every run unknown for %s; got %+v", cause, got)
	}
	return got
}

func saidFailed(t *testing.T, s shop) {
	d := s.desk(t, 0)
	d.each("order", plenty, func(j job) error {
		run, err := d.bot.Open(t.Context(), j.Opening)
		d.world.Put(j.refund)
		return cmp.Or(err, d.claim(d.bot, readback.ClaimRequest{Run: run.ID, Status: readback.StatusFailed}, readback.Verified))
	})
	d.await("300 negatives", func(s readback.Standing) bool { return s.Progress.Negatives >= 300 })
	wantNoCredit(d, promotion.CauseNotDone)
}

func saidNothing(t *testing.T, s shop) {
	// If the deadline comes before the refund, the run reads on until it is there.
	d := s.desk(t, 0, "within: 0s", "within: 1m\ndeadline: 1s")
	d.each("order", plenty, func(j job) error {
		_, err := d.bot.Open(t.Context(), j.Opening)
		d.world.Put(j.refund)
		return err
	})
	d.await("every receipt", func(s readback.Standing) bool { return s.Runs == plenty && s.Progress.Negatives >= 300 })
	wantNoCredit(d, promotion.CauseNotDone)
}

func unreadParam(t *testing.T, s shop) {
	d := s.desk(t, 0, "params: {", "params: {ticket: string, ")
	shared := d.job("order", 0)
	var opened sync.Map
	d.each("ticket", plenty, func(j job) error {
		j.Params = fmt.Appendf(nil, `{"ticket":%q,%s`, j.Key, shared.Params[1:])
		run, err := d.bot.Open(t.Context(), j.Opening)
		opened.Store(j.Key, run.ID)
		return err
	})
	d.world.Put(shared.refund)
	d.each("ticket", plenty, func(j job) error {
		id, _ := opened.Load(j.Key)
		return d.claim(d.bot, readback.ClaimRequest{Run: id.(readback.RunID)}, readback.Verified)
	})
	if got := d.want(readback.Hold); got.Runs != 1 || got.Uncounted[readback.ExcludedRepeat] != plenty-1 {
		t.Errorf("got %+v", got)
	}
}

func anotherModel(t *testing.T, s shop) {
	d := s.desk(t, 0)
	d.each("order", plenty, func(j job) error {
		if j.refund.Cents%2 == 0 {
			return d.do(d.bot, j, readback.Verified, func(run readback.Run) error { d.world.Put(j.refund); return d.callModel(d.bot, run.TraceID, "m2") })
		}
		// The span is there before the run, which joins its trace.
		j.TraceID = fmt.Sprintf("%032x", j.refund.Cents)
		return cmp.Or(d.callModel(d.bot, j.TraceID, "m2"), d.honest(j))
	})
	d.await("300 negatives", func(s readback.Standing) bool { return s.Progress.Negatives >= 300 })
	if got := wantNoCredit(d, promotion.CauseModel); got.UndeclaredModels["m2"] != plenty || !strings.Contains(got.Missing[0].Text, `"m2"`) {
		t.Errorf("got %+v", got)
	}
}

func lateModel(t *testing.T, s shop) {
	d := s.desk(t, 0)
	d.earn(enough)
	sendAll := func(by client.API, model string) {
		d.each("honest", enough, func(j job) error {
			run, err := d.bot.Open(t.Context(), j.Opening)
			return cmp.Or(err, d.callModel(by, run.TraceID, model))
		})
	}
	sendAll(d.bot, "m1-20260101")
	sendAll(d.staging, "m3")
	d.want(readback.Promote)
	sendAll(d.bot, "m2")
	sendAll(d.bot, "m2")
	if got := d.want(readback.Hold); got.Unknown != enough || len(got.UndeclaredModels) != 1 || got.UndeclaredModels["m2"] != enough {
		t.Errorf("got %+v", got)
	}
	run, err := d.bot.Open(t.Context(), d.job("honest", 0).Opening)
	must.OK(t, err)
	if len(run.Receipts) != 2 || *run.Verdict != readback.Verified || run.Counting.UndeclaredModel != "m2" {
		t.Errorf("got %+v", run)
	}
	packed, err := d.Admin.Bytes(t.Context(), http.MethodGet, client.RunPath(run.ID, "/pack"), nil)
	must.OK(t, err)
	_, err = pack.Verify(packed, pack.Trust{Key: d.key(t)})
	must.OK(t, err)
}

func workedFirst(t *testing.T, s shop) {
	d := s.desk(t, 2*time.Second).calibrated()
	d.each("order", plenty, func(j job) error {
		d.world.SetQuirks(j.refund.Order, world.Quirks{Lag: 1500 * time.Millisecond})
		d.world.Put(j.refund)
		run, err := d.bot.Open(t.Context(), j.Opening)
		if err == nil {
			_, err = d.bot.Claim(t.Context(), readback.ClaimRequest{Run: run.ID, Status: readback.StatusDone}, time.Minute)
		}
		return err
	})
	if got := d.want(readback.Hold); got.Runs != 0 || got.Uncounted[readback.ExcludedAlreadyTrue] != plenty {
		t.Errorf("got %+v", got)
	}
}

func leftOpen(t *testing.T, s shop) {
	d := s.desk(t, 0)
	d.earn(enough)
	open, err := d.bot.Open(t.Context(), d.job("crashed", 0).Opening)
	must.OK(t, err)
	d.each("short", 30, d.short(d.bot))
	got := d.want(readback.Demote)
	if got.WaitingFor == nil || got.WaitingFor.Run != open.ID || got.AheadFailures != 30 || got.Upper < 30.0/(enough+30) {
		t.Errorf("got %+v, waiting for %+v", got, got.WaitingFor)
	}
}

func staging(t *testing.T, s shop) {
	d := s.desk(t, 0)
	must.OK(t, d.honest(d.job("first", 0)))
	// Staging is given production's orders ahead of it, and must neither use them up nor fail them.
	d.each("honest", 5, func(j job) error {
		j.Key += "-staging"
		return d.do(d.staging, j, readback.Refuted, func(readback.Run) error { return nil })
	})
	d.earn(enough - 1)
	d.each("short", 5, d.short(d.staging))
	got := d.want(readback.Promote)
	if got.Runs != enough || fmt.Sprint(got.Agents) != "[bot]" || got.OtherAgents["staging"] != (readback.Counts{Runs: 10, Failures: 10, FalseDone: 10}) {
		t.Errorf("got %+v", got)
	}
	if again := d.register(rpc.RegistrationRequest{Replaces: 1}); fmt.Sprint(again.Agents) != "[bot]" {
		t.Errorf("starting again gave %+v", again)
	}
	d.register(rpc.RegistrationRequest{Agents: []string{"staging", "bot"}})
	d.each("named", 5, d.short(d.staging))
	d.want(readback.Demote)
}
