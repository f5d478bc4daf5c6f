package reading

import (
	"context"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"
)

// enter gives how long a request waited, in a bubble's time, and never leaves.
func enter(ctx context.Context, p *Pass, host string) (time.Duration, error) {
	began := time.Now()
	_, err := p.Enter(ctx, &url.URL{Scheme: "https", Host: host})
	return time.Since(began), err
}

func TestHungRequestsDelayOnlyTheirOriginAndOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewLimiter(clockwork.NewRealClock(), nil).Pass("", 0, func(time.Time) {})
		expect := func(host string, want time.Duration) {
			if waited, err := enter(t.Context(), p, host); waited != want || err != nil {
				t.Fatalf("%s: waited %s, want %s; %v", host, waited, want, err)
			}
		}
		for range promptRequests {
			expect("a.example", 0)
		}
		expect("b.example", 0)
		expect("A.example:443", patience)
	})
}

func TestLaterPagesWaitForTheirTurnAndNewReadsDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const perMinute = 1.0 / 60
		l := NewLimiter(clockwork.NewRealClock(), nil)
		begun := l.Pass("", perMinute, func(time.Time) {})
		for _, want := range []time.Duration{0, time.Minute} {
			if waited, err := enter(t.Context(), begun, "a.example"); waited.Round(time.Second) != want || err != nil {
				t.Fatalf("waited %s, want %s; %v", waited, want, err)
			}
		}
		var retry time.Duration
		_, err := enter(t.Context(), l.Pass("", perMinute, func(at time.Time) { retry = time.Until(at) }), "a.example")
		if err == nil || retry.Round(time.Second) != time.Minute-maxQueue {
			t.Errorf("a new read is to retry in %s; %v", retry, err)
		}
	})
}
