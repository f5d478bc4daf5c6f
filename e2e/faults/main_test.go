//go:build linux

// Package faults breaks whole installations of Readback while they are under load, and then checks from
// outside that nothing was lost or got wrong. Start at TestFaults; docs/contribute/testing.md says how to run it.
package faults

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/child"
	"github.com/readback/readback/internal/testkit/must"
)

var (
	faultCount = flag.Int("faults", 0, "how many faults to draw; without it, a short script is played")
	seed       = flag.Uint64("seed", 1, "picks the faults, their times and the load")
	logFolder  = flag.String("logs", "", "a folder in which to keep the processes' logs")
)

// patience bounds each wait for something that must happen. It outlasts the longest fault.
const patience = 3 * time.Minute

func TestMain(m *testing.M) {
	child.RunIfChild()
	rerunInNamespace()
	testkit.Main(m)
}

func TestFaults(t *testing.T) {
	inCluster := *faultCount / 2
	layouts := []struct {
		name   string
		start  func(*site)
		script script
		faults int
	}{
		{"cluster", (*site).startCluster, clusterScript, inCluster},
		{"embedded", (*site).startEmbedded, embeddedScript, *faultCount - inCluster},
	}
	var printing sync.Mutex
	var total tally
	t.Cleanup(func() { fmt.Printf("\nIn all, with seed %d\n%s", *seed, total.totals()) })
	for i, layout := range layouts {
		t.Run(layout.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, filepath.Join(cmp.Or(*logFolder, t.TempDir()), layout.name))
			layout.start(s)
			s.load = startLoad(s, *seed)
			plan := layout.script.short()
			if *faultCount > 0 {
				plan = layout.script.draw(rand.New(rand.NewPCG(*seed, uint64(i))), layout.faults)
			}
			counts := s.suffer(plan)
			before := s.load.finish()
			after := s.readBack(before)
			counts.count(before, after, judge(before, after))
			for check, found := range counts.findings {
				t.Errorf("%s: %d, such as %q", check, len(found), found[:min(len(found), 5)])
			}
			if before.retries == 0 {
				t.Error("nothing had to be sent twice, so the faults missed the load")
			}

			printing.Lock()
			defer printing.Unlock()
			total.add(counts)
			fmt.Printf("\n%s\n%s", layout.name, counts.byKind())
		})
	}
}

func folder(t *testing.T, path ...string) string {
	t.Helper()
	dir := filepath.Join(path...)
	must.OK(t, os.MkdirAll(dir, 0o700))
	return dir
}
