package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
)

const (
	// floodPause is how long a refused sender waits. It is a tenth of what it is asked to.
	floodPause = 100 * time.Millisecond
	// claimEvery is the pause between the other token's claims, and usualFor how long it claims on an idle server.
	claimEvery = 50 * time.Millisecond
	usualFor   = 3 * time.Second
)

// fairBenchmarks gives each flood a server of its own, so that its peak is its own.
func fairBenchmarks() (all []benchmark) {
	for _, f := range floods {
		all = append(all, benchmark{name: "fair/" + f.name, about: "another token's claims, a monitor's slots and memory under " + f.what, once: f.run, byName: true})
	}
	return all
}

// run floods for half of the time alone, as that takes most memory, and for half beside another token's claims.
func (f flood) run(ctx context.Context, s *stage) error {
	mendSources, closeSources, err := s.applyFloodContracts(ctx)
	defer closeSources()
	if err != nil {
		return err
	}
	other, err := s.admin().CreateToken(ctx, "other", readback.RoleAgent)
	if err != nil {
		return err
	}
	agent, leave := s.pooledAgent()
	defer leave()
	agent.Token = other.Secret
	send, disconnect, err := f.connect(ctx, s)
	if err != nil {
		return err
	}
	usual, err := s.claimSteadily(ctx, agent, usualFor)
	if err != nil {
		return err
	}
	time.Sleep(usualFor) // until the server takes the flooding token to be alone

	var counts floodCounts
	var flooded timing
	var alone int64
	samples, err := sampleMemory(s.server.pid(), func() (err error) {
		flooding, stop := context.WithCancel(ctx)
		var senders sync.WaitGroup
		senders.Go(func() { counts.send(flooding, f.senders, send) })
		defer senders.Wait()
		defer stop()
		time.Sleep(s.flood / 2)
		alone = counts.taken.Load()
		return s.profiled("fair-"+f.name, func() (err error) {
			flooded, err = s.claimSteadily(ctx, agent, s.flood/2)
			return err
		})
	})
	disconnect()
	mendSources()
	if err != nil {
		return fmt.Errorf("the other token: %w", err)
	}
	slots, missed, err := s.countSlots(ctx)
	peak := samples[len(samples)-1]
	s.report(fmt.Sprintf("%d senders of %s", f.senders, f.what), "another's claim: %.1f × (%s; usually %s)", flooded.percentile(50)/usual.percentile(50), flooded, usual)
	s.report("", "%d of %d slots missed; at most %d MiB, %d of it the engine's", missed, slots+missed, peak.all>>10, (peak.all-peak.server)>>10)
	s.report("", "%d taken alone, %d beside it, %s", alone, counts.taken.Load()-alone, &counts)
	return err
}

// applyFloodContracts adds the contracts that floods use, and a monitor with a slot each second.
func (s *stage) applyFloodContracts(ctx context.Context) (mendSources, closeSources func(), _ error) {
	rows := "[" + strings.Repeat(`{"id":1,"text":"`+strings.Repeat("x", 180)+`"},`, 100_000) + "{}]"
	mended, mend := context.WithCancel(ctx)
	sources := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		body := "[1]"
		if r.URL.Path == "/hung" {
			select {
			case <-r.Context().Done():
			case <-mended.Done():
			}
		} else if r.URL.Path == "/large" && mended.Err() == nil {
			body = rows
		}
		_, _ = io.WriteString(w, body) // a reader that has no room hangs up
	}))
	var failures error
	for name, more := range map[string]string{
		"hung": "", "large": "", "quick": "", "bulky": "params: {text: string}, ", "monitor": "schedule: {cron: '@every 1s'}, ",
	} {
		text := "{name: %[1]s, %[3]ssettle: 0s, sources: {s: {http: {url: '%[2]s/%[1]s'}}}, checks: [{name: c, expect: size(s) > 0}]}"
		_, err := s.admin().Apply(ctx, fmt.Appendf(nil, text, name, sources.URL, more))
		failures = errors.Join(failures, err)
	}
	return mend, func() { mend(); sources.Close() }, failures
}

// claimSteadily times claims to their receipts, one at a time. A claim that is refused is an error, and is not sent again.
func (s *stage) claimSteadily(ctx context.Context, agent client.API, length time.Duration) (t timing, _ error) {
	for t.began = time.Now(); time.Since(t.began) < length; time.Sleep(claimEvery) {
		j, began := s.jobs(1)[0], time.Now()
		o, err := client.Post[outcome](ctx, agent, "/v1/claims?wait="+patience.String(), j.claim)
		if err == nil {
			err = j.check(o)
		}
		if err != nil {
			return t, err
		}
		t.sorted = append(t.sorted, time.Since(began))
	}
	t.ended = time.Now()
	slices.Sort(t.sorted)
	return t, nil
}

// countSlots finds the missed slots as gaps between those that have runs, up to now.
func (s *stage) countSlots(ctx context.Context) (opened, missed int, _ error) {
	ended := time.Now()
	list, err := client.Get[rpc.RunList](ctx, s.admin(), "/v1/runs?contract=monitor&limit=1000")
	if err != nil || len(list.Runs) == 0 {
		return 0, 0, errors.Join(err, errors.New("the monitor's slots were not listed"))
	}
	for _, r := range list.Runs {
		if !r.Slot.CatchUp {
			opened++
		}
	}
	due := int(ended.Sub(list.Runs[len(list.Runs)-1].Slot.At) / time.Second)
	return opened, max(0, max(due, int(list.Runs[0].Slot.At.Sub(list.Runs[len(list.Runs)-1].Slot.At)/time.Second)+1)-opened), nil
}

// floodCounts sorts the answers. Those that were still out at the end are in none.
type floodCounts struct {
	taken, refused, failed atomic.Int64
	failure                atomic.Pointer[error]
}

func (c *floodCounts) String() string {
	if cause := c.failure.Load(); cause != nil {
		return fmt.Sprintf("%d refused, %d failed (%.100s)", c.refused.Load(), c.failed.Load(), *cause)
	}
	return fmt.Sprint(c.refused.Load(), " refused")
}

func (c *floodCounts) send(ctx context.Context, senders int, send floodSender) {
	var sent atomic.Int64
	var all sync.WaitGroup
	for range senders {
		all.Go(func() {
			for ctx.Err() == nil {
				switch err := send(ctx, sent.Add(1)); {
				case err == nil:
					c.taken.Add(1)
					continue
				case ctx.Err() != nil:
				case isRefusal(err):
					c.refused.Add(1)
				default:
					c.failed.Add(1)
					c.failure.Store(&err)
				}
				time.Sleep(floodPause)
			}
		})
	}
	all.Wait()
}

// isRefusal goes by the server's own words, which are all that the transports' errors have in common.
func isRefusal(err error) bool {
	return strings.Contains(err.Error(), "; send ")
}
