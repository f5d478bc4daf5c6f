// Package outside gives tests real, throwaway servers that other people wrote: nginx, Mailpit, Gitea, MinIO, MariaDB and Dovecot.
// Each listens on loopback until the test ends. If its program is missing, the test is skipped, or fails when CI is true.
package outside

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/readback/readback/internal/testkit/must"
)

const patience = 2 * time.Minute

// program looks where scripts/test installs, and then on PATH.
func program(tb testing.TB, name string) string {
	tb.Helper()
	cache, err := os.UserCacheDir()
	must.OK(tb, err)
	for _, candidate := range []string{filepath.Join(cache, "readback", "tools", name, "bin", name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	missing(tb, name)
	return ""
}

func missing(tb testing.TB, name string) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatalf("%s is not installed", name)
	}
	tb.Skipf("%s is not installed; scripts/test installs it", name)
}

// command runs in dir, with none of the user's settings.
func command(tb testing.TB, dir, name string, args ...string) *exec.Cmd {
	tb.Helper()
	path := program(tb, name)
	cmd := exec.CommandContext(context.WithoutCancel(tb.Context()), path, args...) //nolint:gosec // The test names the program.
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "PATH=" + filepath.Dir(path) + string(filepath.ListSeparator) + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// serve starts a server and waits until it listens at each address.
func serve(tb testing.TB, cmd *exec.Cmd, addresses ...string) {
	tb.Helper()
	log, err := os.Create(filepath.Join(cmd.Dir, "output"))
	must.OK(tb, err)
	cmd.Stdout, cmd.Stderr = log, log
	must.OK(tb, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // its output says why
		_ = log.Close()
		close(exited)
	}()
	tb.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		<-exited
		if output, _ := os.ReadFile(log.Name()); tb.Failed() {
			tb.Logf("%s ended its output with: %s", cmd.Path, output[max(0, len(output)-1500):])
		}
	})
	late := time.After(patience)
	for len(addresses) > 0 {
		if conn, err := new(net.Dialer).DialContext(tb.Context(), "tcp", addresses[0]); err == nil {
			_ = conn.Close()
			addresses = addresses[1:]
			continue
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-exited:
		case <-late:
		}
		output, _ := os.ReadFile(log.Name())
		tb.Fatalf("%s did not start: %s", cmd.Path, output)
	}
}
