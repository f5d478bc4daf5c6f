package dashboards

import (
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/lineage/prov"
)

func TestOnlyComparedSlotsReadAsNoChange(t *testing.T) {
	uncompared := []rpc.RecentSlot{
		{Verdict: new(readback.Verified)},
		{Kind: readback.SlotMissed},
		{Change: new(readback.ChangeUnknown)},
		{Change: new(readback.ChangeBaseline)},
	}
	for n := range len(uncompared) + 1 {
		if got, _ := noChangeWords([]rpc.Monitor{{Slots: uncompared[:n]}}); got != "Nothing was compared in these slots" {
			t.Errorf("%d uncompared slots read as %q", n, got)
		}
	}
	got, _ := noChangeWords([]rpc.Monitor{{Slots: uncompared}, {Slots: []rpc.RecentSlot{{Change: new(readback.Unchanged)}}}})
	if got != "No change in the 1 slot that was compared" {
		t.Errorf("one compared slot reads as %q", got)
	}
}

func TestHeadlineLeavesOutTheDetailOfAFailedRead(t *testing.T) {
	var v runView
	v.Sources = []readback.Evidence{{Name: "refunds", Reason: "auth", Detail: "it answered 401."}}
	if got := v.withoutReadDetails("Unknown: refunds is unresolved (auth): it answered 401."); got != "Unknown: refunds is unresolved (auth)." {
		t.Error(got)
	}
}

func TestSpansOfAnEffectAreCounted(t *testing.T) {
	var v runView
	for _, effect := range []string{"refund", "email", "refund"} {
		row := waterfallRow{Span: &prov.Span{Effect: effect}}
		v.Spans.Rows = append(v.Spans.Rows, row)
	}
	if got := v.spansShowing("refund"); got != 2 {
		t.Errorf("%d spans, want 2", got)
	}
}
