package writer

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/lineage/store"
)

const runsPerTestFilter = 160

// shelf is the real store. It counts the handles that are read from it.
type shelf struct {
	*store.Store
	t    *testing.T
	runs []*record.Record
	read int
}

func newShelf(t *testing.T) *shelf {
	t.Parallel()
	s := &shelf{Store: must.Get(store.Open(t.Context(), testkit.ClickHouse(t))), t: t}
	t.Cleanup(func() { s.Close() })
	return s
}

func (s *shelf) EachHandle(ctx context.Context, after uint64, visit func(uint64, record.Handle)) error {
	return s.Store.EachHandle(ctx, after, func(position uint64, h record.Handle) {
		s.read++
		visit(position, h)
	})
}

// takeOver loads the filters as a new writer does, and checks that they know every stored run.
func (s *shelf) takeOver() *knownHandles {
	s.t.Helper()
	s.read = 0
	k := newKnownHandles(s, runsPerTestFilter)
	if err := k.load(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
	for _, r := range s.runs {
		for _, h := range r.Handles() {
			if !k.mayHave(h) {
				s.t.Fatalf("run %d of %d is not known by %s", r.Position, len(s.runs), h)
			}
		}
	}
	return k
}

// commit stores so many new runs, and tells the filters as a commit does.
func (s *shelf) commit(k *knownHandles, n int) {
	s.t.Helper()
	from := len(s.runs)
	for range n {
		position := uint64(len(s.runs) + 1)
		r := &record.Record{Revision: 1, Run: readback.Run{
			ID: record.IDOf("job", fmt.Sprint(position)), Opening: readback.Opening{TraceID: fmt.Sprintf("%032x", position)},
			Position: position, OpenedAt: time.Now(),
		}}
		if err := r.Encode(record.ContentKey{}); err != nil {
			s.t.Fatal(err)
		}
		s.runs = append(s.runs, r)
		k.add(position, r.Handles()...)
		k.reach(position)
	}
	if err := s.Project(s.t.Context(), uint64(len(s.runs)), record.Events{Runs: s.runs[from:]}); err != nil {
		s.t.Fatal(err)
	}
}

func (s *shelf) save(k *knownHandles) {
	s.t.Helper()
	if err := k.save(s.t.Context(), func(context.Context) error { return nil }); err != nil {
		s.t.Fatal(err)
	}
}

func TestANewWriterKnowsEveryRunAndReadsOnlyTheNewest(t *testing.T) {
	s := newShelf(t)
	random := rand.New(rand.NewPCG(1, 2))
	k := s.takeOver()
	for range 8 {
		s.commit(k, runsPerTestFilter/savesPerFilter+random.IntN(2*runsPerTestFilter))
		s.save(k)
		unsaved := random.IntN(30)
		s.commit(k, unsaved)
		if k = s.takeOver(); s.read != 2*unsaved {
			t.Fatalf("%d handles were read for %d unsaved runs of %d", s.read, unsaved, len(s.runs))
		}
	}
	needless := 0
	for i := range 10_000 {
		if k.mayHave(record.HandleOf(record.IDOf("never", fmt.Sprint(i)))) {
			needless++
		}
	}
	if needless > 20 {
		t.Errorf("%d needless lookups in 10,000, among %d runs", needless, len(s.runs))
	}
}

func TestASavedFilterCountsOnlyIfItIsWholeAndFollowsTheOneBefore(t *testing.T) {
	s := newShelf(t)
	k := s.takeOver()
	s.commit(k, 3*runsPerTestFilter)
	outage := errors.New("outage")
	if err := k.save(t.Context(), func(context.Context) error { return outage }); !errors.Is(err, outage) {
		t.Fatalf("saving before the store has the runs: %v", err)
	}
	if s.takeOver(); s.read != 2*len(s.runs) {
		t.Fatalf("%d handles were read, though no filter may have been saved", s.read)
	}

	s.save(k)
	const second = runsPerTestFilter
	if err := s.SaveHandleFilter(t.Context(), second, 2*second, []byte("damaged")); err != nil {
		t.Fatal(err)
	}
	if s.takeOver(); s.read != 2*(len(s.runs)-second+1) {
		t.Fatalf("%d handles were read, want those of all runs from the damaged filter on", s.read)
	}
}
