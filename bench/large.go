package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// largeFactor is how much larger a large input is than a small one.
	largeFactor = 10
	// A job that grows with its input may grow by half as much again, and one that does not, by that half.
	inProportion = largeFactor * scaleGoal
	steady       = scaleGoal
	// repeats is how often a step that changes nothing is timed. The median counts.
	repeats    = 5
	memoryPoll = 200 * time.Millisecond
)

// A trial takes one store through timed steps, as a user would. After a step fails, the later ones do nothing.
type trial struct {
	*stage
	ctx     context.Context //nolint:containedctx // it lives for one call, and spares every step the argument
	browser *http.Client
	laps    []lap
	err     error
	// commandTime is the CPU time of the commands that have ended.
	commandTime time.Duration
}

type lap struct {
	name   string
	goal   float64
	millis float64
	note   string
}

// largeInput compares the steps on an input of some size with those on a tenth of it, each on an empty store.
func largeInput(what string, size int, steps func(t *trial, n int)) func(context.Context, *stage) error {
	return func(ctx context.Context, first *stage) (err error) {
		second := &stage{settings: first.settings, table: first.table}
		defer func() { err = errors.Join(err, second.close()) }()
		if err := second.open(ctx); err != nil {
			return err
		}
		return compare(ctx, what, [2]*stage{first, second}, [2]int{size / largeFactor, size}, steps)
	}
}

// largeStore compares the steps on the full store with those on a tenth of it.
func largeStore(steps func(t *trial, n int)) func(context.Context, *stage, *stage) error {
	return func(ctx context.Context, tenth, full *stage) error {
		return compare(ctx, "runs", [2]*stage{tenth, full}, [2]int{tenth.filled, full.filled}, steps)
	}
}

func compare(ctx context.Context, what string, stores [2]*stage, sizes [2]int, steps func(t *trial, n int)) error {
	var trials [2]*trial
	for i, s := range stores {
		if err := s.buildCommand(ctx); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "%d %s\n", sizes[i], what)
		trials[i] = &trial{stage: s, ctx: ctx}
		if steps(trials[i], sizes[i]); trials[i].err != nil {
			return fmt.Errorf("with %d %s: %w", sizes[i], what, trials[i].err)
		}
	}
	for i, large := range trials[1].laps {
		small := trials[0].laps[i]
		row := fmt.Sprintf("%d → %d %s\t%s\t%s", sizes[0], sizes[1], what, large.name, growth(small.millis, large.millis, large.goal))
		if large.note != "" {
			row += "  " + small.note + " → " + large.note
		}
		_, _ = fmt.Fprintln(stores[1].table, row) // flushing reports a failure
	}
	return nil
}

// buildCommand builds the command line, unless one was given.
func (s *stage) buildCommand(ctx context.Context) error {
	if s.command != "" {
		return nil
	}
	s.command = filepath.Join(s.dir, "readback")
	build := exec.CommandContext(ctx, "go", "-C", "..", "build", "-o", s.command, "./cmd/readback")
	build.Stderr = os.Stderr
	return build.Run()
}

// prepare does work that is not timed.
func (t *trial) prepare(work func() error) {
	if t.err == nil {
		t.err = work()
	}
}

// once times a step that cannot be repeated.
func (t *trial) once(name string, goal float64, step func() error) {
	t.median(name, goal, 1, func(int) error { return step() })
}

func (t *trial) median(name string, goal float64, times int, step func(i int) error) {
	var took timing
	spent := t.cpuTime()
	for i := 0; i < times && t.err == nil; i++ {
		began := time.Now()
		if err := step(i); err != nil {
			t.err = fmt.Errorf("%s: %w", name, err)
		}
		took.sorted = append(took.sorted, time.Since(began))
	}
	if t.err == nil {
		slices.Sort(took.sorted)
		t.laps = append(t.laps, lap{name: name, goal: goal, millis: took.percentile(50)})
		fmt.Fprintf(os.Stderr, "  %s: %.1f ms, with %d ms of CPU\n", name, took.percentile(50), (t.cpuTime()-spent).Milliseconds()/int64(times))
	}
}

// cpuTime is that of the server, its engine and the commands so far. Other load disturbs it less than it does the clock.
func (t *trial) cpuTime() time.Duration {
	if t.server == nil {
		return t.commandTime
	}
	return t.commandTime + t.server.cpuTime()
}

// run runs the command line, which must succeed with nothing but a line or two on standard error.
func (t *trial) run(out io.Writer, args ...string) (peakKiB int, _ error) {
	var remarks bytes.Buffer
	cmd := exec.CommandContext(t.ctx, t.command, args...)
	cmd.Env = append(os.Environ(), "READBACK_URL="+t.server.URL, "READBACK_TOKEN="+t.server.AdminToken)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.dir, out, &remarks
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for running := true; running; {
		select {
		case err := <-ended:
			if running = false; err != nil {
				return 0, fmt.Errorf("%w: %s", err, &remarks)
			}
		case <-time.After(memoryPoll):
			peakKiB = max(peakKiB, pid(strconv.Itoa(cmd.Process.Pid)).kiB())
		}
	}
	t.commandTime += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	if bytes.Count(remarks.Bytes(), []byte("\n")) > 2 || bytes.ContainsRune(remarks.Bytes(), '\r') {
		return 0, fmt.Errorf("it wrote progress to a pipe: %.200q", &remarks)
	}
	return peakKiB, nil
}

// prints runs the command line, whose output must hold the wanted text.
func (t *trial) prints(want string, args ...string) error {
	var out bytes.Buffer
	_, err := t.run(&out, args...)
	if err != nil || !bytes.Contains(out.Bytes(), []byte(want)) {
		return errors.Join(fmt.Errorf("it should print %q, and printed %.500q", want, &out), err)
	}
	return nil
}

// reads times a command that changes nothing. It is named by its words, with a capital for each one that varies.
func (t *trial) reads(goal float64, want, line string, values ...string) {
	args := strings.Fields(line)
	for i, word := range args {
		if len(values) > 0 && word[0] >= 'A' && word[0] <= 'Z' {
			args[i], values = values[0], values[1:]
		}
	}
	t.median("readback "+line, goal, repeats, func(int) error { return t.prints(want, args...) })
}

// shows times a page of the dashboard.
func (t *trial) shows(name string, goal float64, v visit) {
	if t.browser == nil {
		t.prepare(func() (err error) { t.browser, err = t.signIn(t.ctx); return err })
	}
	t.median("page "+name, goal, repeats, func(int) error { return t.load(t.ctx, t.browser, v) })
}

// answers calls the API as the admin. The reply must hold the wanted text.
func (t *trial) answers(want, method, path, body string) error {
	reply, err := t.admin().Bytes(t.ctx, method, path, []byte(body))
	if err == nil && !bytes.Contains(reply, []byte(want)) {
		return fmt.Errorf("the reply should hold %q, and is %.500q", want, reply)
	}
	return err
}

// gets times a read of the API.
func (t *trial) gets(name string, goal float64, want, path string) {
	t.median("GET "+name, goal, repeats, func(int) error { return t.answers(want, http.MethodGet, path, "") })
}

// save writes a file for the command line.
func (t *trial) save(name string, content []byte) string {
	t.prepare(func() error { return os.WriteFile(filepath.Join(t.dir, name), content, 0o600) })
	return name
}

// restart times a start after a clean stop.
func (t *trial) restart(goal float64) {
	t.prepare(t.stop)
	t.browser = nil
	t.once("start-up", goal, func() error { return t.start(t.ctx) })
}
