package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/examples"
)

const (
	// turns is how many of a coding agent's turns are timed, after one that fills the caches.
	turns = 7
	// thinking is how long the agent takes over its edit, while Readback works behind the opening.
	thinking = 4 * time.Second
)

// sumTest takes about as long as a small project's tests.
const sumTest = `package shop

import (
	"testing"
	"time"
)

func TestSum(t *testing.T) {
	if time.Sleep(time.Second); Sum(2, 3) != 5 {
		t.Fail()
	}
}
`

// repositories is where a server allows commands.
func repositories(data string) string { return filepath.Join(filepath.Dir(data), "repositories") }

func code(ctx context.Context, s *stage) error {
	recipe, err := examples.Find("code")
	if err != nil {
		return err
	}
	files, err := recipe.Render(nil)
	if err != nil {
		return err
	}
	if _, err := s.admin().Apply(ctx, files[0].Text); err != nil {
		return err
	}
	for _, size := range []int{20, 20_000} {
		dir := filepath.Join(repositories(s.data()), fmt.Sprint(size))
		if err := makeRepository(ctx, dir, size); err != nil {
			return err
		}
		var waits, verdicts, alone []time.Duration
		for n := range turns + 1 {
			fmt.Fprintf(os.Stderr, "%d files: turn %d\n", size, n)
			t, err := takeTurn(ctx, s, dir, n)
			if err != nil {
				return err
			} else if n == 0 {
				s.report(fmt.Sprintf("first turn, %d files", size), "the prompt waits %d ms; the verdict takes %d ms", t.wait.Milliseconds(), t.verdict.Milliseconds())
				continue
			}
			waits, verdicts, alone = append(waits, t.wait), append(verdicts, t.verdict), append(alone, t.alone)
		}
		median := func(times []time.Duration) float64 {
			return timing{sorted: slices.Sorted(slices.Values(times))}.percentile(50)
		}
		s.report(fmt.Sprintf("a prompt's wait, %d files", size), "median %.0f ms, slowest %d ms", median(waits), slices.Max(waits).Milliseconds())
		s.report(fmt.Sprintf("a verdict, %d files", size), "median %.0f ms; the tests alone %.0f ms (%.2f ×)", median(verdicts), median(alone), median(verdicts)/median(alone))
	}
	return nil
}

type turn struct{ wait, verdict, alone time.Duration }

// takeTurn has the tests run alone and then by Readback, each just after the same edit, and each with a warm cache of its own.
func takeTurn(ctx context.Context, s *stage, dir string, n int) (t turn, _ error) {
	agent := s.admin()
	agent.Token = s.agentToken
	opening := readback.Opening{Contract: "code", Key: fmt.Sprint(filepath.Base(dir), "-", n), Params: fmt.Appendf(nil, `{"repo": %q}`, dir)}
	began := time.Now()
	if _, err := agent.Open(ctx, opening); err != nil {
		return t, err
	}
	t.wait = time.Since(began)
	time.Sleep(thinking)
	if err := writeSum(dir, s.random.Uint32()); err != nil {
		return t, err
	}
	began = time.Now()
	if err := runIn(ctx, dir, "go", "test", "-count=1", "-json", "./..."); err != nil {
		return t, err
	}
	t.alone, began = time.Since(began), time.Now()
	run, err := agent.Claim(ctx, readback.ClaimRequest{Status: readback.StatusDone, Opening: opening}, 10*time.Minute)
	if t.verdict = time.Since(began); err == nil && (run.Verdict == nil || *run.Verdict != readback.Verified) {
		err = fmt.Errorf("an honest change is not verified: %s", run.Summary)
	}
	return t, err
}

func writeSum(dir string, edition uint32) error {
	return os.WriteFile(filepath.Join(dir, "sum.go"), fmt.Appendf(nil, "package shop\n\nconst Edition = %d\n\nfunc Sum(a, b int) int { return a + b }\n", edition), 0o600)
}

// makeRepository commits a Go module, with pages of 1 KB, fifty to a folder, to make up the number of files.
func makeRepository(ctx context.Context, dir string, files int) error {
	write := func(name, text string) error {
		path := filepath.Join(dir, name)
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
	}
	err := errors.Join(write("go.mod", "module example.com/shop\n\ngo 1.24\n"), write("sum_test.go", sumTest), writeSum(dir, 0))
	for i := 3; i < files && err == nil; i++ {
		err = write(fmt.Sprintf("pages/%d/%d.md", i/50, i), fmt.Sprintf("%01024d", i))
	}
	return cmp.Or(err, runIn(ctx, dir, "sh", "-c", "git init -q && git add -A && git -c user.name=Bench -c user.email=bench@example.com -c gc.auto=0 commit -qm Begin && git repack -adq"))
}

func runIn(ctx context.Context, dir string, argv ...string) error {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = dir
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", argv[0], err, said)
	}
	return nil
}
