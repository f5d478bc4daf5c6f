package dashboards

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/lineage/prov"
)

func TestPreviewMarksWhatTheOtherReadingLacks(t *testing.T) {
	got := previewValue(
		[]byte(`[{"id":9007199254740992,"to":"a"},{"id":9007199254740993,"to":"a"},{"id":9007199254740992,"to":"a"},"7"]`),
		[]byte(`[{"to":"a", "id":9007199254740992}]`))
	want := valuePreview{Columns: []string{"id", "to", "value"}, Rows: []previewRow{
		{[]string{"9007199254740993", `"a"`, ""}, true},
		{[]string{"9007199254740992", `"a"`, ""}, true},
		{[]string{"", "", `"7"`}, true},
		{[]string{"9007199254740992", `"a"`, ""}, false},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPreviewIsBounded(t *testing.T) {
	var items []string
	for i := range 100 {
		items = append(items, fmt.Sprintf(`{"a%d":%q,"b%d":1}`, i, strings.Repeat("é", 1000), i))
	}
	p := previewValue([]byte("["+strings.Join(items, ",")+"]"), nil)
	if len(p.Rows) != previewRows || p.MoreRows != 100-previewRows || len(p.Columns) != previewColumns || !p.MoreColumns {
		t.Errorf("%d rows and %d more, %d columns", len(p.Rows), p.MoreRows, len(p.Columns))
	}
	if cell := []rune(p.Rows[0].Cells[0]); len(cell) != previewCell+1 {
		t.Errorf("a cell has %d characters", len(cell))
	}
	if text := previewValue([]byte(`{"a":"`+strings.Repeat("x", 1<<20)+`"}`), nil).Text; !strings.HasSuffix(text, "x…") || len(text) > 2*previewText {
		t.Errorf("the text has %d bytes", len(text))
	}
}

func TestWaterfallHoldsAnyTrace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spans := make([]prov.Span, rapid.IntRange(1, 2*waterfallRows).Draw(t, "spans"))
		for i := range spans {
			spans[i] = prov.Span{
				SpanID: strconv.Itoa(i), ParentID: strconv.Itoa(rapid.IntRange(-1, len(spans)).Draw(t, "parent")), Error: i%4 > 0,
				Start: time.Unix(rapid.Int64Range(0, 9).Draw(t, "start"), 0), End: time.Unix(rapid.Int64Range(0, 9).Draw(t, "end"), 0),
			}
		}
		guilty := spans[len(spans)-1].SpanID
		w := drawWaterfall(&readback.Run{Effects: []readback.Effect{{SpanID: guilty, Forbidden: true}}}, spans)
		if len(w.Rows) != min(len(spans), waterfallRows) || len(w.Rows)+w.Omitted != len(spans) {
			t.Fatalf("%d rows and %d omitted, of %d spans", len(w.Rows), w.Omitted, len(spans))
		}
		if !slices.ContainsFunc(w.Rows, func(r waterfallRow) bool { return r.SpanID == guilty && slices.Contains(r.Alerts, "forbidden effect") }) {
			t.Fatal("the span that convicts is not shown")
		}
		for _, r := range w.Rows {
			if !(r.Left >= 0 && r.Width > 0 && r.Left+r.Width < 100.001) {
				t.Fatalf("a bar lies from %v for %v", r.Left, r.Width)
			}
		}
	})
}

func TestAnyGraphIsDrawnWithoutOverlap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var g prov.Graph
		for i := range rapid.IntRange(1, drawnNodes+10).Draw(t, "nodes") {
			g.Nodes = append(g.Nodes, prov.Node{ID: prov.KindDatum.Node(strconv.Itoa(i))})
		}
		last := &g.Nodes[len(g.Nodes)-1]
		last.Basis = prov.Observed
		for range rapid.IntRange(0, 30).Draw(t, "edges") {
			g.Edges = append(g.Edges, prov.Edge{From: rapid.SampledFrom(g.Nodes).Draw(t, "from").ID, To: rapid.SampledFrom(g.Nodes).Draw(t, "to").ID})
		}
		d, err := drawGraph(g)
		if err != nil {
			t.Fatal(err)
		}
		if len(d.Nodes)+d.UndrawnNodes != len(g.Nodes) || len(d.Edges)+d.UndrawnEdges != len(g.Edges) || len(d.Sentences) != len(g.Edges) {
			t.Fatalf("something is neither drawn nor counted: %+v", d)
		}
		if d.Nodes[0].ID != last.ID {
			t.Fatal("assertions took the place of an observed node")
		}
		for i, a := range d.Nodes {
			if a.X < 0 || a.Y < 0 || a.X+nodeWidth > d.Width || a.Y+nodeHeight > d.Height {
				t.Fatalf("%s lies outside the drawing", a.ID)
			}
			for _, b := range d.Nodes[:i] {
				if max(a.X-b.X, b.X-a.X) < nodeWidth && max(a.Y-b.Y, b.Y-a.Y) < nodeHeight {
					t.Fatalf("%s covers %s", a.ID, b.ID)
				}
			}
		}
	})
}
