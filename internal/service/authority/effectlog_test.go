package authority_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service/authority"
)

var (
	opened = time.Unix(1e9, 0)
	refund = readback.Action{Operation: "refund", Origin: "https://pay.example", Object: "order/A"}
)

func allowedRun(quota int) *readback.Run {
	return &readback.Run{State: readback.StateOpen, Deadline: opened.Add(time.Hour), Allow: []readback.Allowance{{Action: refund, Quota: quota}}}
}

func ask(t *testing.T, r *readback.Run, q readback.EffectRequest, now time.Time) readback.EffectAnswer {
	t.Helper()
	ruling, err := authority.Ask(r, "bot", q, false, now)
	if err != nil {
		t.Fatal(err)
	}
	if ruling.EffectLog != nil {
		r.EffectLog = ruling.EffectLog
	}
	return ruling.Answer
}

func TestGrantsAreExact(t *testing.T) {
	for _, near := range []readback.Action{
		{Operation: "Refund", Origin: refund.Origin, Object: refund.Object},
		{Operation: "refund", Origin: refund.Origin + "/", Object: refund.Object},
		{Operation: "refund", Origin: refund.Origin + ".example", Object: refund.Object},
		{Operation: "refund", Origin: refund.Origin, Object: "order/A1"},
		{Operation: "refund", Origin: refund.Origin, Object: "order/a"},
		{Operation: "refund", Origin: refund.Origin, Object: "order/B/../A"},
	} {
		if got := ask(t, allowedRun(1), readback.EffectRequest{Key: "k", Action: near}, opened); got.Reason != readback.DenialNotAllowed {
			t.Errorf("%v: %v", near, got)
		}
	}
	r, q := allowedRun(1), readback.EffectRequest{Key: "k", Action: refund}
	if got, _ := authority.Ask(r, "bot", q, true, opened); got.Answer.Reason != readback.DenialForbidden {
		t.Error("forbidden:", got)
	}
	if got := ask(t, r, q, r.Deadline); got.Reason != readback.DenialExpired {
		t.Error("at the deadline:", got)
	}
}

func TestAQuotaGrantsExactlyItsNumber(t *testing.T) {
	for quota := 1; quota <= 3; quota++ {
		r := allowedRun(quota)
		for i := range quota + 2 {
			got := ask(t, r, readback.EffectRequest{Key: strconv.Itoa(i), Action: refund}, opened)
			if granted := got.Decision == readback.PermissionAllow; granted != (i < quota) || !granted && got.Reason != readback.DenialQuota {
				t.Errorf("request %d under a quota of %d: %v", i+1, quota, got)
			}
		}
	}
}

func TestOnlyTheSameAttemptRecoversAGrant(t *testing.T) {
	r := allowedRun(1)
	want := func(attempt string, decision readback.Permission) {
		t.Helper()
		if got := ask(t, r, readback.EffectRequest{Key: "k", Action: refund, Attempt: attempt}, opened); got.Decision != decision {
			t.Errorf("attempt %q: %v; want %s", attempt, got, decision)
		}
	}
	want("a", readback.PermissionAllow)
	want("a", readback.PermissionAllow)
	want("b", readback.PermissionRepeat)
	want("", readback.PermissionRepeat)
	r.Claim = &readback.Claim{}
	want("a", readback.PermissionRepeat)
	r.Claim, r.EffectLog[0].ReportedAt = nil, opened
	want("a", readback.PermissionRepeat)
}

func TestDenialsCrowdOutNeitherGrantsNorConfessions(t *testing.T) {
	r := allowedRun(1)
	for i := range 3 * authority.MaxDenied {
		ask(t, r, readback.EffectRequest{Key: strconv.Itoa(i)}, opened)
	}
	if got := ask(t, r, readback.EffectRequest{Key: "k", Action: refund}, opened); got.Decision != readback.PermissionAllow || len(r.EffectLog) != authority.MaxDenied+1 {
		t.Errorf("%v, with %d entries", got, len(r.EffectLog))
	}
	for _, key := range []string{"0", "k", "new"} { // denied, granted for something else, never asked
		ruling, err := authority.Report(r, "bot", readback.EffectRequest{Key: key, Outcome: readback.StatusDone}, opened)
		if err != nil || !ruling.Convicts || ruling.EffectLog == nil {
			t.Errorf("key %s: %v, %v", key, ruling.Answer, err)
		}
	}
}
