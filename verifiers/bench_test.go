package verifiers_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/rungs"
)

// The source runs in the benchmark's process, so its work is in the figures too.

func BenchmarkSmallRead(b *testing.B) {
	w, request := world.New(), world.NewRequest("o1", 1200)
	w.Put(request)
	c, err := rungs.Format.Parse("refund.yaml", world.RefundContract(serve(b, w), 0, time.Minute))
	if err != nil {
		b.Fatal(err)
	}
	v, facts := newVerifier(b, verifiers.Config{Getenv: world.Getenv}), contract.Facts{Params: request.Params()}
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if e := v.Read(b.Context(), c, facts)[0]; e.Items != 1 {
				b.Errorf("got %+v", e)
				return
			}
		}
	})
}

func Benchmark100000Items(b *testing.B) {
	const items, perPage = 100_000, 1000
	pages := make([][]byte, items/perPage)
	for i := range items {
		page := &pages[i/perPage]
		*page = fmt.Appendf(*page, `,{"id":"re_%d","amount":%d,"currency":"usd","status":"succeeded"}`, i, i)
	}
	url := serve(b, numbered(len(pages), func(w http.ResponseWriter, n int) {
		_, _ = fmt.Fprintf(w, `{"data":[%s],"has_more":%t}`, pages[n-1][1:], n < len(pages))
	}))
	v, c := newVerifier(b, verifiers.Config{}), single(b, url, data+", "+withKey)
	b.ReportAllocs()
	for b.Loop() {
		if e := v.Read(b.Context(), c, noFacts)[0]; e.Items != items {
			b.Fatalf("read %d items: %s", e.Items, e.Detail)
		}
	}
}
