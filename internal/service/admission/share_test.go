package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func TestFloodsLeaveRoomForANewcomer(t *testing.T) {
	const limit = 100_000
	rapid.Check(t, func(t *rapid.T) {
		var pool Pool
		sizes := rapid.SliceOfN(rapid.Int64Range(10, 2000), 1, 5).Draw(t, "sizes")
		for i, size := range sizes {
			for ok := true; ok; {
				_, ok = pool.Take(fmt.Sprint(i), size, limit)
			}
		}
		if total, first := pool.Held("0"); total > limit || first < limit*85/100 {
			t.Fatalf("%d is held, %d of it by a token that was alone", total, first)
		}
		if _, ok := pool.Take("newcomer", limit/200, limit); !ok {
			t.Fatalf("no room beside %v", pool.held)
		}
		for holder, held := range pool.held {
			pool.Give(holder, held)
		}
		if pool.total != 0 || len(pool.held) != 0 {
			t.Fatalf("%d is left: %v", pool.total, pool.held)
		}
	})
}

func TestALongQueueLeavesAnotherTokenATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns, started := NewTurns(16), make(chan func(), 100)
		flood, stop := context.WithCancel(t.Context())
		for range cap(started) {
			go func() {
				if end, err := turns.Take(flood, "flooder"); err == nil {
					started <- end
				}
			}()
		}
		synctest.Wait()
		end, err := turns.Take(t.Context(), "other")
		if err != nil || len(started) != 14 {
			t.Fatalf("%d of the flood began: %v", len(started), err)
		}
		stop()
		synctest.Wait()
		for end(); len(started) > 0; {
			(<-started)()
		}
		if len(turns.queues) != 0 || !turns.all.TryAcquire(16) {
			t.Errorf("%v are left", turns.queues)
		}
	})
}

func TestRepliesThatAreNotTakenHoldUpOnlyTheirOwnToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Capacity
		// Each request reads three times, as a page does, and is then left unsent.
		request := func(holder string) (sent func(), err error) {
			ctx, sent, err := c.Enter(t.Context())
			for i := 0; i < 3 && err == nil; i++ {
				var read func()
				if _, read, err = c.Query(ctx, holder); err == nil {
					read()
				}
			}
			return sent, err
		}
		var sent func()
		for _, holder := range []string{"slow", "slow", "also slow", "also slow", "other", "other"} {
			var err error
			if sent, err = request(holder); err != nil {
				t.Fatalf("%s: %v", holder, err)
			}
		}
		if _, err := request("other"); !errors.Is(err, queryRoom.past) {
			t.Errorf("a third unsent reply: %v", err)
		}
		sent()
		if _, err := request("other"); err != nil {
			t.Errorf("after one was sent: %v", err)
		}
	})
}

func TestABusyTokenIsPacedOnlyBesideAQuietOne(t *testing.T) {
	const pace, seconds = 100, 10
	for name, c := range map[string]struct {
		kind  Kind
		every time.Duration
		paced bool
	}{
		"a quiet token at work":  {Work, time.Second, true},
		"one that only reads":    {Other, time.Second, false},
		"another that is busy":   {Work, time.Millisecond, false},
		"one that has gone home": {Work, time.Hour, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			pacer := Pacer{Calls: pace}
			send := func(ctx context.Context, holder string, kind Kind, every time.Duration) (taken int) {
				for ; pacer.Admit(ctx, holder, kind, 0) == nil && ctx.Err() == nil; taken++ {
					select {
					case <-time.After(every):
					case <-ctx.Done():
					}
				}
				return taken
			}
			go send(t.Context(), "other", c.kind, c.every)
			warm, cancel := context.WithTimeout(t.Context(), 5*time.Second)
			defer cancel()
			send(warm, "busy", Work, time.Millisecond)
			counted, cancel := context.WithTimeout(t.Context(), seconds*time.Second)
			defer cancel()
			if rate := send(counted, "busy", Work, time.Millisecond) / seconds; c.paced && (rate < pace-5 || rate > pace+5) || !c.paced && rate < 990 {
				t.Errorf("beside %s, it made %d calls a second", name, rate)
			}
		})
	}
}

func TestTheMoreAreRefusedTheLongerEachWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pacer Pacer
		wait := func(size int64) time.Duration {
			began := time.Now()
			pacer.PutOff(t.Context(), size)
			return time.Since(began)
		}
		beside := func(others int) time.Duration {
			crowd, leave := context.WithCancel(t.Context())
			defer synctest.Wait()
			defer leave()
			for range others {
				go pacer.PutOff(crowd, 0)
			}
			synctest.Wait()
			return wait(0)
		}
		got := []time.Duration{wait(0), wait(7 << 20), beside(1000), beside(5000), beside(maxPutOff), wait(0)}
		if want := []time.Duration{time.Second, 4 * time.Second, 3 * time.Second, longestPutOff, 0, time.Second}; !slices.Equal(got, want) {
			t.Errorf("they waited %v, want %v", got, want)
		}
	})
}
