package dashboards

import (
	"testing"

	"github.com/readback/readback"
)

func TestOnlyAWhollyPromotedFamilyIsLeftAlone(t *testing.T) {
	with := func(model string, d readback.Decision, retired readback.Retirement) readback.Standing {
		return readback.Standing{
			Tuple: readback.Tuple{Versions: readback.Versions{"model": model}}, Registration: new(readback.Registration),
			Assessment: readback.Assessment{Decision: d}, Retired: retired,
		}
	}
	promoted, held, demoted, blind := with("a", readback.Promote, ""), with("b", readback.Hold, ""), with("c", readback.Demote, ""), with("d", readback.Hold, "")
	blind.Alarms.Blind = true
	for i, c := range []struct {
		want      string
		standings []readback.Standing
	}{
		{"held", nil},
		{"held", []readback.Standing{with("a", readback.Hold, readback.RetiredEdited)}},
		{"alone", []readback.Standing{promoted, with("a", readback.Demote, readback.RetiredReplaced)}},
		{"partly", []readback.Standing{held, promoted}},
		{"partly", []readback.Standing{with("b", readback.Hold, readback.RetiredRestored), promoted}},
		{"demoted", []readback.Standing{demoted, promoted}},
		{"demoted", []readback.Standing{blind, promoted}},
		{"demoted", []readback.Standing{with("a", readback.Demote, readback.RetiredEdited)}},
	} {
		var got string
		for _, s := range shelve([]readback.Family{{Registrations: c.standings}}) {
			if len(s.families) > 0 {
				got += s.id
			}
		}
		if got != c.want {
			t.Errorf("case %d is on the shelf %q, want %q", i, got, c.want)
		}
	}
}
