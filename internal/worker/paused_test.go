package worker

import (
	"errors"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/worker/reading"
)

func TestAStandstillIsNotHeldAgainstTheSource(t *testing.T) {
	clock := clockwork.NewFakeClock()
	p := startPulse(t.Context(), clock)
	defer p.stop()
	unread, read := readback.Judgement{Sources: []readback.Evidence{{}}}, readback.Judgement{Sources: []readback.Evidence{{Resolved: true}}}

	began := clock.Now()
	for range 100 {
		clock.Advance(pulseEvery)
		p.beat()
	}
	if err := p.excuse(unread, began); err != nil {
		t.Errorf("a source that hung was excused: %v", err)
	}
	clock.Advance(time.Minute)
	if err := p.excuse(unread, began); !errors.Is(err, errStoodStill) {
		t.Errorf("a time-out across a standstill gave %v", err)
	}
	if err := errors.Join(p.excuse(read, began), p.excuse(unread, clock.Now())); err != nil {
		t.Errorf("a whole reading, or a later one, was thrown away: %v", err)
	}
}

func TestOnlyAVerifierThatTookASuspectTaskIsLostToIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ suspect, takes, lost bool }{
		"paused":           {suspect: true},
		"dies of it":       {suspect: true, takes: true, lost: true},
		"not suspect, yet": {lost: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nc := testkit.NATS(t)
			_, err := nc.Subscribe(bus.SubjectVerify, func(m *nats.Msg) {
				if c.takes {
					_ = m.Respond(nil) // one heartbeat; without it the test fails
				}
			})
			if err != nil {
				t.Fatal(err)
			}
			_, err = Queue{NATS: nc}.Verify(t.Context(), reading.Task{Suspect: c.suspect})
			if err == nil || errors.Is(err, reading.ErrVerifierLost) != c.lost {
				t.Errorf("got %v", err)
			}
		})
	}
}
