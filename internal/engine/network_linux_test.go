package engine_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/readback/readback/internal/engine"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
)

const (
	// againVariable is set in a test that runs again in a namespace of its own.
	againVariable = "READBACK_TEST_AGAIN"
	// ordinaryUser is the id that the caller has in there, unless it needs to be root.
	ordinaryUser = 1000
)

// again runs the calling test in new user and mount namespaces, and reports whether this is that run.
// In there the test harms nothing, and an id other than 0 has none of root's rights.
func again(t *testing.T, id int) bool {
	t.Helper()
	if os.Getenv(againVariable) != "" {
		return true
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), must.Get(os.Executable()), "-test.run=^"+t.Name()+"$", "-test.v")
	cmd.Env = append(os.Environ(), againVariable+"=1", "READBACK_ENGINE_LIBRARY="+testkit.EngineLibrary(t))
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Getgid(), Size: 1}},
	}
	said, err := cmd.CombinedOutput()
	if cmd.Process == nil {
		t.Skip("this system allows no user namespace: ", err)
	}
	if err != nil || !strings.Contains(string(said), "--- PASS: "+t.Name()) {
		t.Errorf("%v\n%s", err, said)
	}
	return false
}

// listensHere reports whether the kernel lists one of the engine's listening sockets in this process's network.
func listensHere(t *testing.T, e *engine.Engine) bool {
	t.Helper()
	const listening = "0A"
	for _, fd := range must.Get(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", e.PID()))) {
		target, _ := os.Readlink(fd) // it may be closed by now
		if !strings.HasPrefix(target, "socket:") {
			continue
		}
		for line := range strings.Lines(read(t, "/proc/self/net/tcp")) {
			if row := strings.Fields(line); row[3] == listening && target == "socket:["+row[9]+"]" {
				return true
			}
		}
	}
	return false
}

func wantPrivatePort(t *testing.T) {
	dir := t.TempDir()
	must.OK(t, engine.CheckPrivatePort(t.Context(), dir, false))
	e := start(t, dir)
	db := connect(t, e.Options())
	for range 2 {
		must.Eventually(t, "the engine answers", func() bool { return db.Ping(t.Context()) == nil })
		if listensHere(t, e) {
			t.Error("the port is in everyone's network")
		}
		must.OK(t, engine.CheckPrivatePort(t.Context(), dir, true))
		killed := e.PID()
		must.OK(t, syscall.Kill(killed, syscall.SIGKILL))
		must.Eventually(t, "the engine is replaced", func() bool { return e.PID() != killed })
	}
	if _, _, err := net.SplitHostPort(e.Options().Addr[0]); err == nil {
		t.Errorf("%s could lead a caller to a stranger's port", e.Options().Addr)
	}
}

func TestThePortIsPrivateForRoot(t *testing.T) {
	if again(t, 0) {
		wantPrivatePort(t)
	}
}

func TestThePortIsPrivateForAnOrdinaryUser(t *testing.T) {
	if again(t, ordinaryUser) {
		wantPrivatePort(t)
	}
}

func TestWithNoNamespacesTheEngineRunsAndSaysThatItsPortIsOpen(t *testing.T) {
	if !again(t, 0) {
		return
	}
	// The limit is this user namespace's own.
	must.OK(t, os.WriteFile("/proc/sys/user/max_net_namespaces", []byte("0"), 0))
	dir := t.TempDir()
	e := start(t, dir)
	must.OK(t, connect(t, e.Options()).Ping(t.Context()))
	if !listensHere(t, e) {
		t.Error("the port was not found")
	}
	for _, running := range []bool{false, true} {
		wantError(t, engine.CheckPrivatePort(t.Context(), dir, running), "refuses a network namespace")
	}
}
