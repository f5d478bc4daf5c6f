package spanblock_test

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"

	"github.com/readback/readback/internal/record/spanblock"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/lineage/prov"
)

func someSpans(n int) (spans []prov.Span) {
	for i := range n {
		spans = append(spans, prov.Span{
			TraceID: fmt.Sprintf("%032x", i/3), SpanID: fmt.Sprintf("%016x", i), Name: fmt.Sprint("step", i%5), Error: i%2 == 0,
			Attributes: map[string]string{"k": strings.Repeat("v", i%1500)},
		})
	}
	return spans
}

func TestEverySpanIsInOneBlock(t *testing.T) {
	spans := someSpans(5000)
	blocks := must.Get(spanblock.Encode(spans))
	var c spanblock.Columns
	n := 0
	for _, block := range blocks {
		must.OK(t, c.Decode(block))
		table := c.Table()
		for row := range c.SpanID {
			got := fmt.Sprint(hex.EncodeToString([]byte(table[c.TraceID[row]])), c.SpanID[row], table[c.Name[row]], c.Failed[row], table[c.Attributes[row]])
			if s := spans[n]; got != fmt.Sprint(s.TraceID, n, s.Name, s.Error, `{"k":"`+s.Attributes["k"]+`"}`) {
				t.Fatalf("span %d is %.200s", n, got)
			}
			n++
		}
	}
	if n != len(spans) || len(blocks) < 4 {
		t.Errorf("%d spans in %d blocks", n, len(blocks))
	}
}

func TestADamagedBlockPointsNowhereOutsideItself(t *testing.T) {
	plain := must.Get(s2.Decode(nil, must.Get(spanblock.Encode(someSpans(4)))[0]))
	random, refused := rand.New(rand.NewPCG(1, 2)), 0
	for range 2000 {
		damaged := slices.Clone(plain)
		damaged[random.IntN(len(damaged))] = byte(random.Uint32())
		var c spanblock.Columns
		if c.Decode(s2.Encode(nil, damaged[:len(damaged)-random.IntN(2)*random.IntN(len(damaged))])) != nil {
			refused++
			continue
		}
		if table := c.Table(); len(c.Name) > 0 && int(slices.Max(slices.Concat(c.Name, c.TraceID, c.Effects))) >= len(table) {
			t.Fatalf("took %x", damaged)
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}
