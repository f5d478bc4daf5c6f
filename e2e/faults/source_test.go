//go:build linux

package faults

import (
	"context"
	"hash/crc32"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/must"
)

const (
	// within is shorter than most faults, so a verifier that spent it on Readback's own outage would give UNKNOWN.
	within = 2 * time.Second
	// pageTimeout is short for the sake of the hung source, and leaves a slow machine time to answer.
	pageTimeout = 6 * time.Second
	// latency lets a fault meet readings that are under way.
	latency = 40 * time.Millisecond
)

// A source is the sample world, which can hang and which remembers whom it kept waiting.
type source struct {
	*world.World
	url  string
	turn turn

	mu      sync.Mutex
	release chan struct{} // nil unless it hangs
	// held is, by order, the longest time for which one read got no answer.
	held map[string]time.Duration
}

func startSource(t *testing.T) *source {
	s := &source{World: world.New(), held: map[string]time.Duration{}}
	listener, err := net.Listen("tcp", hub+":0")
	must.OK(t, err)
	site := &httptest.Server{Listener: listener, Config: &http.Server{Handler: s}}
	site.Start()
	t.Cleanup(site.Close)
	s.url = site.URL
	return s
}

func (s *source) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	order := r.URL.Query().Get("order")
	s.mu.Lock()
	release := s.release
	s.mu.Unlock()
	began := time.Now()
	sleep(r.Context(), latency)
	// The other orders must not be held up by these.
	if release != nil && crc32.ChecksumIEEE([]byte(order))%2 == 0 {
		select {
		case <-release:
		case <-r.Context().Done():
		}
		s.mu.Lock()
		s.held[order] = max(s.held[order], time.Since(began))
		s.mu.Unlock()
	}
	s.World.ServeHTTP(w, r)
}

// hang takes the reads of half the orders, and does not answer them.
func (s *source) hang(ctx context.Context, lasts time.Duration, begun func()) {
	defer s.turn.take()()
	release := make(chan struct{})
	s.setRelease(release)
	begun()
	sleep(ctx, lasts)
	s.setRelease(nil)
	close(release)
}

func (s *source) setRelease(release chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.release = release
}

func (s *source) longestHold(order string) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held[order]
}
