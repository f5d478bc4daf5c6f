package outside

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/readback/readback/internal/testkit/must"
)

// debian is the root of the packages that scripts/test unpacked for a server.
type debian string

func unpacked(tb testing.TB, name string) debian {
	tb.Helper()
	must.BeLong(tb)
	folder := filepath.Join(must.Get(os.UserCacheDir()), "readback", "tools", name)
	if _, err := os.Stat(filepath.Join(folder, ".complete")); err != nil {
		missing(tb, name)
	}
	return debian(filepath.Join(folder, "root"))
}

func (d debian) path(name string) string { return filepath.Join(string(d), name) }

// command runs one of the packages' programs in dir, with their libraries and none of the user's settings.
func (d debian) command(tb testing.TB, dir, program string, args ...string) *exec.Cmd {
	libraries := slices.Concat(must.Get(filepath.Glob(d.path("usr/lib/*"))), must.Get(filepath.Glob(d.path("lib/*"))))
	cmd := exec.CommandContext(context.WithoutCancel(tb.Context()), d.path(program), args...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "LD_LIBRARY_PATH=" + strings.Join(libraries, ":")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}
