package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/servertest"
)

// The kernel stamps files by a clock that lags, so one written at once could seem older than its run.
func TestAFileWrittenAtOnceIsNoOlderThanItsRun(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	s := servertest.Start(t, func(c *server.Config) { c.Verifiers.FileRoots = []string{folder} })
	s.Apply(t, []byte(`{name: report, settle: 0s, within: 0s, params: {day: string}, sources: {report: {file: {path: "{day}"}}},
checks: [{name: written, expect: "report.exists && timestamp(report.modified) >= run.opened_at"}]}`))
	agent := s.Token(t, "agent", readback.RoleAgent)
	for i := range 100 {
		day, honest := strconv.Itoa(i), i%10 > 0
		write := func() {
			if err := os.WriteFile(filepath.Join(folder, day), nil, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		want := readback.Verified
		if !honest {
			write()
			want = readback.Refuted
		}
		opened, err := agent.Open(t.Context(), readback.Opening{Contract: "report", Key: day, Params: []byte(`{"day":"` + day + `"}`)})
		if honest {
			write()
		}
		if err == nil {
			_, err = agent.Claim(t.Context(), readback.ClaimRequest{Run: opened.ID, Status: readback.StatusDone}, 0)
		}
		if err != nil {
			t.Fatal(err)
		}
		if run := s.Finished(t, opened.ID); *run.Verdict != want {
			t.Errorf("run %d: %s", i, run.Summary)
		}
	}
}
