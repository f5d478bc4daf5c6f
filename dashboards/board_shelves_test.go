package dashboards

import (
	"testing"

	"github.com/readback/readback"
)

func TestOnlyAWhollyPromotedFamilyIsLeftAlone(t *testing.T) {
	with := func(d readback.Decision, retired readback.Retirement) readback.Standing {
		return readback.Standing{Assessment: readback.Assessment{Decision: d}, Retired: retired}
	}
	promoted, held, demoted := with(readback.Promote, ""), with(readback.Hold, ""), with(readback.Demote, "")
	for i, c := range []struct {
		want      string
		standings []readback.Standing
	}{
		{"held", nil},
		{"held", []readback.Standing{with(readback.Promote, readback.RetiredEdited)}},
		{"alone", []readback.Standing{promoted, with(readback.Demote, readback.RetiredReplaced)}},
		{"partly", []readback.Standing{promoted, demoted}},
		{"partly", []readback.Standing{promoted, promoted, promoted, promoted, promoted, held}},
		{"demoted", []readback.Standing{held, demoted}},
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
