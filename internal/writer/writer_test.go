package writer_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/writer"
	"github.com/readback/readback/lineage/store"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// sums is the least that rules can be. The tests of package ledger put the writer through its faults.
type sums struct {
	term  *writer.Term
	table writer.Table[int]
}

func (s *sums) Tables() writer.Tables { return writer.Tables{"sum": &s.table} }
func (*sums) Resume() error           { return nil }
func (*sums) Plan(*record.Record)     {}
func (*sums) Begin()                  {}
func (*sums) Stop()                   {}

var operations = writer.Operations[*sums]{}

var add = writer.Define(operations, "add", func(ctx context.Context, s *sums, n int) (int, error) {
	var sum int
	err := s.term.Submit(ctx, nil, func(*writer.Tx) error {
		sum, _ = s.table.Get("")
		sum += n
		s.table.Put("", sum)
		return nil
	})
	if err != nil {
		return 0, err
	}
	return sum, nil
})

func TestATableIsSharedAndOutlastsItsWriter(t *testing.T) {
	nc, db := testkit.NATS(t), must.Get(store.Open(t.Context(), testkit.ClickHouse(t)))
	t.Cleanup(func() { db.Close() })
	start := func(name string) (_ *writer.Node[*sums], stop func()) {
		config := writer.Config{Server: name, NATS: nc, Store: db, Clock: clockwork.NewRealClock(), Log: slog.New(slog.DiscardHandler)}
		node := must.Get(writer.New(config, operations, func(term *writer.Term) *sums { return &sums{term: term} }))
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() {
			if err := node.Run(ctx); err != nil {
				t.Error(err)
			}
		})
		stop = func() { cancel(); running.Wait() }
		t.Cleanup(stop)
		return node, stop
	}
	elected := func(node *writer.Node[*sums]) {
		must.Eventually(t, "the node is the writer", func() bool { _, writing := node.Writing(); return writing })
	}
	want := func(node *writer.Node[*sums], n, sum int) {
		t.Helper()
		if got, err := add.Call(t.Context(), node, n); err != nil || got != sum {
			t.Fatalf("adding %d gives %d, %v, want %d", n, got, err, sum)
		}
	}

	first, stopFirst := start("first")
	elected(first)
	second, _ := start("second")
	want(first, 1, 1)
	want(second, 2, 3)
	stopFirst()
	elected(second)
	want(second, 4, 7)
	want(first, 8, 15)
}
