package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"time"
)

// The limits that a Box has unless it states others.
const (
	DefaultTime      = 10 * time.Minute
	DefaultMemory    = 8 << 30
	DefaultProcesses = 512
	DefaultOutput    = 64 << 20
)

// watchEvery is how often memory and processes are counted. The kernel's own limits do not serve: that on processes
// spares root, that on memory counts addresses which Go and Node only reserve, and few users may make a cgroup.
const watchEvery = 50 * time.Millisecond

// Limits hold for a command and all that it starts, together. Sizes are in bytes.
type Limits struct {
	Time           time.Duration
	Memory, Output int64
	Processes      int
}

func (l Limits) orDefaults() Limits {
	return Limits{cmp.Or(l.Time, DefaultTime), cmp.Or(l.Memory, DefaultMemory), cmp.Or(l.Output, DefaultOutput), cmp.Or(l.Processes, DefaultProcesses)}
}

// A LimitError says for which limit a command was ended.
type LimitError struct{ did string }

func (e *LimitError) Error() string { return "the command was ended, as it " + e.did }

func exceeded(format string, args ...any) error { return &LimitError{fmt.Sprintf(format, args...)} }

type usage struct {
	processes int
	memory    int64
}

// watch returns when the process must be ended.
func (l Limits) watch(ctx context.Context, p process) error {
	ctx, cancel := context.WithTimeoutCause(ctx, l.Time, exceeded("ran for more than %s", l.Time))
	defer cancel()
	tick := time.NewTicker(watchEvery)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-tick.C:
		}
		switch used, err := p.usage(); {
		case err != nil:
			return fmt.Errorf("the command was ended, as its processes cannot be counted: %w", err)
		case used.processes > l.Processes:
			return exceeded("had more than %d processes", l.Processes)
		case used.memory > l.Memory:
			return exceeded("held more than %d MiB of memory", l.Memory>>20)
		}
	}
}

// An allowance is shared by a command's two outputs. It lets one write at a time, so both may go to one writer.
type allowance struct {
	mu    sync.Mutex
	left  int64
	spent func()
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (a *allowance) writer(to io.Writer) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.left -= int64(len(p)); a.left < 0 {
			a.spent()
			return len(p), nil
		}
		return to.Write(p)
	})
}
