package e2e

import (
	"bytes"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/lineage/store"
)

func TestWhatIsCutSaysSo(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	agent := w.Token(t, "maker", readback.RoleAgent)
	small, large := w.finish(t, agent, "job/small", "m", ""), w.finish(t, agent, "job/large", "m", "")
	w.declare(t, agent, small.TraceID, "readback.used=little")

	t.Run("an export", func(t *testing.T) {
		home := prov.RunNode(large.ID)
		step := prov.StepNode(prov.KindTransform, &prov.Span{TraceID: large.TraceID, SpanID: "00000000000000a1", Sender: "maker"})
		edges := []prov.Edge{{From: home, Relation: prov.WasInformedBy, To: step, By: "maker", Within: home}}
		for i := range 50_001 {
			edges = append(edges, prov.Edge{From: step, Relation: prov.Used, To: prov.KindDatum.Node(fmt.Sprint(i)), By: "maker", Within: home})
		}
		must.OK(t, w.Service.Store.InsertEdges(t.Context(), edges))
		var out bytes.Buffer
		var runs int
		var err error
		for page, stopped := range w.Admin.Export(t.Context(), url.Values{"format": {"prov"}}) {
			runs, err = runs+page.Runs, stopped
			for _, line := range page.Lines {
				out.Write(line)
			}
		}
		if want := "the graphs of 1 are too large to be whole, first that of " + string(large.ID); runs != 2 || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%d runs, %v; want 2, and %q", runs, err, want)
		}
		if !strings.Contains(out.String(), "node:datum/little") {
			t.Error("the small run lost its edges beside the large one")
		}
	})
	t.Run("a page of large runs", func(t *testing.T) {
		const count, size = 205, 45_000
		var records []*record.Record
		for i := range count {
			run := readback.Run{ID: record.IDOf("wide", fmt.Sprint(i)), Position: uint64(1000 + i), Opening: readback.Opening{
				Contract: "wide", Key: strings.Repeat("k", size), TraceID: fmt.Sprintf("%032x", i+1),
			}}
			records = append(records, must.Get(record.Decode(must.Get(wire.Marshal(record.Record{Run: run})))))
		}
		must.OK(t, w.Service.Store.Project(t.Context(), 0, record.Events{Runs: records}))
		in := service.ExportInput{Format: rpc.ExportPROV, RunFilter: rpc.RunFilter{Contract: "wide", Limit: 1000}}
		for _, want := range []rpc.ExportPage{{Runs: 200, Next: 1005}, {Runs: 5}} {
			page, err := service.Export.Call(t.Context(), w.Service, readback.Token{Role: readback.RoleAdmin}, in)
			if in.Before = page.Next; err != nil || page.Runs != want.Runs || page.Next != want.Next {
				t.Errorf("%d runs, and more before %d: %v; want %+v", page.Runs, page.Next, err, want)
			}
		}
	})
	t.Run("a trace", func(t *testing.T) {
		spans, now := make([]prov.Span, store.MaxTraceSpans+1), time.Now()
		for i := range spans {
			spans[i] = prov.Span{TraceID: large.TraceID, SpanID: fmt.Sprintf("%016x", i+1), Sender: "maker", Start: now, End: now}
		}
		must.OK(t, w.Service.Store.InsertSpans(t.Context(), spans))
		for id, want := range map[string]bool{small.TraceID: false, large.TraceID: true} {
			if trace, err := service.GetTrace.Call(t.Context(), w.Service, readback.Token{Role: readback.RoleAdmin}, service.TraceInput{ID: id}); err != nil || trace.Cut != want {
				t.Errorf("%d spans, cut: %t, %v", len(trace.Spans), trace.Cut, err)
			}
		}
	})
}
