package file

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/replies/content"
)

var format = contract.Format{Rung.Rung}

func fileContract(as, expect string) []byte {
	return fmt.Appendf(nil, `{"name": "c", "sources": {"f": {"file": {"path": "a", "as": %q}}}, "checks": [{"name": "c", "expect": %q}]}`, as, expect)
}

func TestATestForACarriageReturnNeedsTheRawText(t *testing.T) {
	for expect, refused := range map[string]bool{
		`!f.content.contains('\r')`:                       true,
		`f.content.split('\n').all(l, !l.endsWith('\r'))`: true,
		`!f.content.matches(r'\r\n')`:                     true,
		`!f.content.matches('[\\t\\x0D]')`:                true,
		`!f.content.startsWith('\ufeff')`:                 true,
		`f.content.matches(r'^a\r?\n[^\r\n]+')`:           false,
		`f.content.contains('C:\\reports')`:               false,
		`f.content.matches(r'C:\\reports')`:               false,
	} {
		if _, err := format.Parse("", fileContract("text", expect)); (err != nil) != refused || refused && !strings.Contains(err.Error(), "`as: raw`") {
			t.Errorf("%s gave %v", expect, err)
		}
		if _, err := format.Parse("", fileContract("raw", expect)); err != nil {
			t.Errorf("%s, as raw, gave %v", expect, err)
		}
		if c, err := format.Load(fileContract("text", expect)); err != nil || (c.Sources()[0].Compiled.(*source).decoder.Format == content.AsRaw) != refused {
			t.Errorf("%s, when stored, is not read as it should be: %v", expect, err)
		}
	}
}

func TestATimeInWholeSecondsNearTheOpening(t *testing.T) {
	c, err := format.Parse("", fileContract("text", "timestamp(f.modified) >= run.opened_at"))
	if err != nil {
		t.Fatal(err)
	}
	opened := time.Unix(100, 5e8)
	reads, err := c.Sources()[0].Plan(contract.Facts{OpenedAt: opened, Claim: &readback.Claim{Status: "done"}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for modified, unsure := range map[time.Time]bool{time.Unix(100, 0): true, time.Unix(101, 0): false, time.Unix(98, 0): false, time.Unix(100, 1): false} {
		if err := checkStamp(reads[0], modified); (err != nil) != unsure {
			t.Errorf("%v gave %v", modified, err)
		}
	}
}
