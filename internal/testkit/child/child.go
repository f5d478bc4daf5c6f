// Package child runs parts of a test as real processes, which the test can kill and pause.
// The test binary starts itself again in a [Role], so nothing more has to be built.
// Its TestMain must call [RunIfChild] first.
package child

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"

	"github.com/readback/readback/internal/engine"
)

const (
	// command is the hidden first argument of a child. Its role's name follows.
	command   = "__child"
	readyLine = "ready\n"
)

var roles = map[string]func(*json.Decoder) error{}

// A Role is something that a process can be, given settings of type S. They travel as JSON.
type Role[S any] struct{ name string }

// Define makes a role; call it in a package-level declaration. In the child, run calls ready
// once it serves. The process ends when run returns, and dies when its parent does.
func Define[S any](name string, run func(settings S, ready func()) error) Role[S] {
	roles[name] = func(input *json.Decoder) error {
		var settings S
		if err := input.Decode(&settings); err != nil {
			return err
		}
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin) // only the parent holds the other end
			os.Exit(1)
		}()
		return run(settings, func() { fmt.Print(readyLine) })
	}
	return Role[S]{name}
}

// RunIfChild never returns in a process that was started in a role, or as an engine.
func RunIfChild() {
	engine.RunIfChild()
	if len(os.Args) != 3 || os.Args[1] != command {
		return
	}
	fmt.Fprintln(os.Stderr, "the process ends:", roles[os.Args[2]](json.NewDecoder(os.Stdin)))
	os.Exit(1)
}

// Process is one life of a child.
type Process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	killed atomic.Bool
}

// Start returns once the child is ready. Only the start ends with ctx; the child runs until it is killed.
func (r Role[S]) Start(ctx context.Context, settings S, log io.Writer) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &Process{cmd: exec.Command(self, command, r.name), exited: make(chan struct{})} //nolint:noctx // it outlives ctx
	p.cmd.Stderr = log
	// The kernel hangs up on a paused process whose group has lost its parent.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.cmd.Env = append(os.Environ(), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	input, inputErr := p.cmd.StdinPipe()
	output, outputErr := p.cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	ready := make(chan struct{})
	go func() {
		defer close(p.exited)
		if line, _ := bufio.NewReader(output).ReadString('\n'); line == readyLine {
			close(ready)
		}
		_, _ = io.Copy(io.Discard, output)
		_ = p.cmd.Wait() // Ended reports it
	}()
	if err = json.NewEncoder(input).Encode(settings); err == nil {
		select {
		case <-ready:
			return p, nil
		case <-p.exited:
			return nil, fmt.Errorf("the %s ended before it was ready (%s)", r.name, p.cmd.ProcessState)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	p.Kill()
	return nil, fmt.Errorf("starting the %s: %w", r.name, err)
}

// Kill is kill -9, and returns once the process is gone.
func (p *Process) Kill() {
	p.killed.Store(true)
	_ = p.cmd.Process.Kill() // fails only if it is gone already
	<-p.exited
}

// Pause stops the process where it stands.
func (p *Process) Pause() error { return p.cmd.Process.Signal(syscall.SIGSTOP) }

// Resume lets a paused process go on.
func (p *Process) Resume() error { return p.cmd.Process.Signal(syscall.SIGCONT) }

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Ended gives an error if the process has ended without being killed.
func (p *Process) Ended() error {
	select {
	case <-p.exited:
		if !p.killed.Load() {
			return fmt.Errorf("it ended by itself (%s)", p.cmd.ProcessState)
		}
	default:
	}
	return nil
}
