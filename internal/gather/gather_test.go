package gather_test

import (
	"context"
	"errors"
	"iter"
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
		g := gather.NewLingering(100, time.Hour, gather.Linger{Time: time.Minute, Weight: 50}, func(_ context.Context, arriving iter.Seq[int]) ([]int, error) {
			items := slices.Collect(arriving)
			time.Sleep(time.Second)
			return items, nil
		})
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
		took(time.Second, first, 1)
		// The next flush waits for the first caller to come back.
		time.Sleep(time.Second)
		do(4)
		took(time.Second, second, 2, 3, 4)
		took(time.Minute+time.Second, do(5), 5)
		took(time.Second, do(6), 6)
	})
}

func TestAFlushThatLeavesItemsOutFails(t *testing.T) {
	g := gather.NewLingering(1, time.Hour, gather.Linger{Time: time.Minute, Weight: 1}, func(context.Context, iter.Seq[int]) (int, error) { return 0, nil })
	for range 2 {
		if _, err := g.Do(t.Context(), 1, 1); err == nil || errors.Is(err, gather.ErrFull) {
			t.Errorf("got %v", err)
		}
	}
}
