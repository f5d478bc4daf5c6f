package main

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

// A process is `readback serve`, as an operator runs it.
type process struct {
	cmd     *exec.Cmd
	admin   client.API
	natsURL string
}

// startProcess returns once the server is ready, and stops it when the test ends.
func startProcess(t *testing.T, data string, flags ...string) *process {
	t.Helper()
	return startProcessWith(t, nil, data, flags...)
}

// startProcessWith adds variables to the environment.
func startProcessWith(t *testing.T, variables []string, data string, flags ...string) *process {
	t.Helper()
	must.BeLong(t)
	p := &process{cmd: exec.CommandContext(t.Context(), "readback", append([]string{"serve", "--data", data}, flags...)...)}
	p.cmd.Env, p.cmd.Stderr = append(environment(t, t.TempDir()), variables...), t.Output()
	p.cmd.Cancel, p.cmd.WaitDelay = func() error { return p.cmd.Process.Signal(syscall.SIGTERM) }, servertest.Patience
	out, err := p.cmd.StdoutPipe()
	must.OK(t, err)
	must.OK(t, p.cmd.Start())
	t.Cleanup(func() { _ = p.cmd.Wait() })
	defer time.AfterFunc(2*servertest.Patience, func() { _ = p.cmd.Process.Kill() }).Stop()
	for lines := bufio.NewScanner(out); lines.Scan(); {
		label, value, _ := strings.Cut(strings.TrimSpace(lines.Text()), "  ")
		switch value = strings.TrimSpace(value); label {
		case "HTTP":
			p.admin.URL = value
		case "NATS":
			p.natsURL = value
		case "admin token":
			token, err := os.ReadFile(value)
			must.OK(t, err)
			p.admin.Token = strings.TrimSpace(string(token))
			return p
		}
	}
	t.Fatal("the server ended before it was ready")
	return nil
}

// kill is kill -9.
func (p *process) kill(t *testing.T) {
	t.Helper()
	must.OK(t, p.cmd.Process.Kill())
	_ = p.cmd.Wait() // reports the signal
}
