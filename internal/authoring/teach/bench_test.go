package teach_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/readback/readback/internal/authoring/draft"
	"github.com/readback/readback/internal/testkit/must"
)

func BenchmarkTeach(b *testing.B) {
	for _, rows := range []int{11, 50_001} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			var list strings.Builder
			for i := range rows {
				fmt.Fprintf(&list, `,{"id":%d,"order":"B-%[1]d","amount":%[1]d,"status":"succeeded","customer":{"id":"c%[1]d","tags":["a","b"]}}`, i+1)
			}
			before, after := "["+list.String()[1:]+"]", `[{"id":0,"order":"A-17","amount":1200,"status":"succeeded"}`+list.String()+"]"
			w := newWorld(b, before)
			for b.Loop() {
				w.set(before)
				_, err := taught(b, draft.Request{URL: w.URL, Params: params{"order": "A-17", "cents": "1200"}}, func() { w.set(after) })
				must.OK(b, err)
			}
		})
	}
}
