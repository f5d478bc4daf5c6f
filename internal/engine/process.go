package engine

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/readback/readback/internal/system"
)

const (
	startTimeout = 5 * time.Minute // generous, as every table's parts are loaded first
	stopTimeout  = 5 * time.Second
	keptLines    = 20
)

// process is one life of the child.
type process struct {
	cmd      *exec.Cmd
	lifeline *lifeline
	address  netip.AddrPort // in the child's network
	exited   chan struct{}
	cause    error // why it exited; set before exited is closed
}

// spawn starts a child, in a private network unless that is nil, and waits until it listens.
func spawn(ctx context.Context, cfg Config, private *syscall.SysProcAttr) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	lifeline, childEnd, err := newLifeline()
	if err != nil {
		return nil, err
	}
	defer childEnd.Close()

	network := privateArgument
	if private == nil {
		network = publicArgument
	}
	cmd := exec.Command(self, childCommand, cfg.Library, network) //nolint:noctx // it outlives ctx, until stop
	cmd.Dir = cfg.Dir
	cmd.Env = childEnvironment()
	cmd.ExtraFiles = []*os.File{childEnd}
	// In its own group it misses a terminal's Ctrl-C, and so stays up while the server drains.
	cmd.SysProcAttr = cmp.Or(private, system.OwnGroup())
	output, err := cmd.StdoutPipe()
	if err == nil {
		cmd.Stderr = cmd.Stdout
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, lifeline.Close())
	}

	p := &process{cmd: cmd, lifeline: lifeline, exited: make(chan struct{})}
	port := make(chan uint16, 1)
	go func() {
		defer close(p.exited)
		defer lifeline.Close()
		// The exit status says little: a refusal to start exits with 0.
		last := follow(output, port, cfg.Log)
		_ = cmd.Wait()
		switch cmd.ProcessState.ExitCode() {
		case exitWriteFailed:
			last = ": a write failed, so its disk is full or broken"
		case exitDiskFilling:
			last = fmt.Sprintf(": its disk is nearly full, and it stores nothing until more than %d MiB are free", Floor>>20)
		}
		p.cause = fmt.Errorf("the engine exited (%s)%s", cmd.ProcessState, last)
	}()

	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("the engine did not listen within %s", startTimeout))
	defer cancel()
	select {
	case <-p.exited:
		return nil, p.cause
	case <-ctx.Done():
		err = context.Cause(ctx)
	case number := <-port:
		p.address = netip.AddrPortFrom(loopback, number)
		err = writePrivate(cfg.Dir, pidFile, []byte(strconv.Itoa(cmd.Process.Pid)))
	}
	if err != nil {
		p.stop()
		return nil, err
	}
	return p, nil
}

// childEnvironment inherits nothing, as our own environment holds secrets.
func childEnvironment() []string {
	env := []string{"TZ=UTC", fmt.Sprint("FLOOR=", Floor)} // the configuration files read FLOOR
	if runtime.GOOS == "linux" {
		// Without the allocator's background thread, which macOS lacks, an idle engine stays as large as its biggest query.
		env = append(env, "JE_MALLOC_CONF=background_thread:true,dirty_decay_ms:1000")
	}
	return env
}

// follow reads a child's output to its end, passes on the port that it announces, and returns its last lines.
func follow(output io.Reader, port chan<- uint16, log *slog.Logger) string {
	var last []string
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadString('\n')
		line = strings.TrimSpace(line)
		var number uint16
		if _, other := fmt.Sscanf(line, portPrefix+"%d", &number); other == nil && port != nil {
			port <- number
			port = nil
		} else if line != "" {
			log.Debug("engine output", "line", line)
			last = append(last[max(0, len(last)+1-keptLines):], "\n"+line)
		}
		if err != nil {
			return strings.Join(last, "")
		}
	}
}

// stop returns once the child is gone.
func (p *process) stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}
