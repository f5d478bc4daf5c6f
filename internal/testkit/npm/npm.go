// Package npm gives tests packages from npm, which it installs once into the user's cache.
package npm

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readback/readback/internal/testkit/must"
)

// Install gives a folder whose node_modules has the packages, each named as NAME@VERSION.
// Tests share the folder and must not write to it. Without npm it skips the test, or fails it when CI is true.
func Install(tb testing.TB, packages ...string) string {
	tb.Helper()
	must.BeLong(tb)
	must := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatalf("install %s: %v", strings.Join(packages, " "), err)
		}
	}
	if _, err := exec.LookPath("npm"); err != nil {
		if os.Getenv("CI") == "true" {
			must(err)
		}
		tb.Skip("npm is not on PATH; install Node.js")
	}
	cache, err := os.UserCacheDir()
	must(err)
	dir := filepath.Join(cache, "readback", "npm", fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(packages, " ")))))
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	// The folder appears whole or not at all, whichever test binary gets there first.
	must(os.MkdirAll(filepath.Dir(dir), 0o750))
	staging, err := os.MkdirTemp(filepath.Dir(dir), "installing-")
	must(err)
	defer func() { _ = os.RemoveAll(staging) }()
	args := append([]string{"install", "--prefix", staging, "--save-exact", "--ignore-scripts", "--no-audit", "--no-fund"}, packages...)
	if out, err := exec.CommandContext(tb.Context(), "npm", args...).CombinedOutput(); err != nil { //nolint:gosec // The test names the packages.
		must(fmt.Errorf("%w: %s", err, out))
	}
	if err := os.Rename(staging, dir); !os.IsExist(err) {
		must(err)
	}
	return dir
}

// Node gives a command that runs a script as an ES module, which may import the packages that are installed in dir.
func Node(tb testing.TB, dir, script string) *exec.Cmd {
	cmd := exec.CommandContext(tb.Context(), "node", "--input-type=module")
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(script)
	return cmd
}
