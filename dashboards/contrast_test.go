package dashboards

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
)

func TestValuesThatDifferNeverLookAlike(t *testing.T) {
	if was, is := contrast([]byte(`"a b"`), []byte("\"a\u00a0b\""), 200); was.Differs != "a b" || is.Differs != `a\u00a0b` {
		t.Errorf("two kinds of space are shown as %q and %q", was, is)
	}
	random := rand.New(rand.NewPCG(14, 2))
	text := func(most int) string {
		return strings.Repeat([]string{"a", "é", "aé"}[random.IntN(3)], random.IntN(most))
	}
	for range 2000 {
		head, tail := `"`+text(400), text(400)+`"`
		from, to := head+text(3)+tail, head+text(300)+tail
		was, is := contrast([]byte(from), []byte(to), 200)
		shown := is.Before + is.Differs + is.After
		if (was == is) != (from == to) || !utf8.ValidString(shown) || utf8.RuneCountInString(shown) > 200+2*contrastContext+3 {
			t.Fatalf("%s and %s are shown as %q and %q", from, to, was, is)
		}
		if len(from) <= 200 && len(to) <= 200 && shown != to {
			t.Fatalf("%s is cut to %s", to, shown)
		}
	}
}

func TestSlotsWithNoVerdictAreCountedFromTheNewest(t *testing.T) {
	if n := unjudged(rpc.Monitor{Slots: []rpc.RecentSlot{{}, {}, {Verdict: new(readback.Verified)}, {}}}); n != 2 {
		t.Errorf("%d slots, want 2", n)
	}
}
