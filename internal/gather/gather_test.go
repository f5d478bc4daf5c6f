package gather_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/readback/readback/internal/gather"
)

// slowGroup's flushes take a second and give their items back. They fail on a negative one.
func slowGroup(limit int) *gather.Group[int, []int] {
	return gather.New(limit, time.Minute, func(ctx context.Context, items []int) ([]int, error) {
		time.Sleep(time.Second)
		if slices.Min(items) < 0 {
			return nil, errNegative
		}
		return items, ctx.Err()
	})
}

var errNegative = errors.New("negative")

// start calls Do, and returns once that call is blocked or over.
func start(ctx context.Context, g *gather.Group[int, []int], item, weight int) func() ([]int, error) {
	var (
		wg    sync.WaitGroup
		items []int
		err   error
	)
	wg.Go(func() { items, err = g.Do(ctx, item, weight) })
	synctest.Wait()
	return func() ([]int, error) { wg.Wait(); return items, err }
}

func want(t *testing.T, call func() ([]int, error), wantErr error, wantItems ...int) {
	t.Helper()
	if items, err := call(); !errors.Is(err, wantErr) || !slices.Equal(items, wantItems) {
		t.Errorf("got %v, %v; want %v, %v", items, err, wantItems, wantErr)
	}
}

func TestWaitersShareTheNextFlushWithNoDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := slowGroup(2), time.Now()
		heavy, b, c := start(t.Context(), g, 1, 99), start(t.Context(), g, 2, 1), start(t.Context(), g, 3, 1)
		want(t, start(t.Context(), g, 4, 1), gather.ErrFull)
		want(t, heavy, nil, 1)
		want(t, b, nil, 2, 3)
		want(t, c, nil, 2, 3)
		if took := time.Since(began); took != 2*time.Second {
			t.Errorf("two flushes took %v of simulated time", took)
		}
	})
}

func TestAFailureReachesItsOwnCallersOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := slowGroup(9)
		a, b, c := start(t.Context(), g, 1, 1), start(t.Context(), g, 2, 1), start(t.Context(), g, -3, 1)
		want(t, a, nil, 1)
		want(t, b, errNegative)
		want(t, c, errNegative)
		want(t, start(t.Context(), g, 4, 1), nil, 4)
	})
}

func TestCallersWhoLeaveHarmNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := slowGroup(1)
		ctx, cancel := context.WithCancel(t.Context())
		flushing, waiting := start(ctx, g, 1, 1), start(ctx, g, 2, 1)
		cancel()
		want(t, waiting, context.Canceled)
		want(t, start(t.Context(), g, 3, 1), nil, 3)
		want(t, flushing, nil, 1)
	})
}

func TestAFlushLingersOnlyAfterACrowd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := slowGroup(100)
		g.Linger = time.Minute
		took := func(least time.Duration, call func() ([]int, error), items ...int) {
			t.Helper()
			began := time.Now()
			if want(t, call, nil, items...); time.Since(began) != least {
				t.Errorf("%v took %s, want %s", items, time.Since(began), least)
			}
		}
		do := func(item int) func() ([]int, error) { return start(t.Context(), g, item, 1) }
		first, second := do(1), do(2)
		do(3)
		do(4)
		took(time.Second, first, 1)
		took(time.Second, second, 2, 3, 4)
		// Two of those three are enough.
		fifth := do(5)
		do(6)
		took(time.Second, fifth, 5, 6)

		first, second = do(7), do(8)
		do(9)
		do(10)
		took(2*time.Second, second, 8, 9, 10)
		want(t, first, nil, 7)
		took(time.Minute+time.Second, do(11), 11)
		took(time.Second, do(12), 12)
	})
}
