package main

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/readback/readback/internal/chromium/chromiumtest"
	"github.com/readback/readback/internal/testkit/must"
)

const ownContract = `name: report
sources:
  report:
    file: {path: report.txt, as: text}
checks:
  - name: it is signed off
    expect: report.exists && report.content == "signed off"
`

var fromClone = flag.Bool("from-clone", false, "also install from a clone of the checkout, and delete the clone before the program runs")

// The builds inherit GOFLAGS and add no flag, so they share the test run's compiled dependencies.
func TestInstalledOutsideTheCheckout(t *testing.T) {
	chromiumtest.Need(t)
	root, err := filepath.Abs("../..")
	must.OK(t, err)
	t.Run("go build", func(t *testing.T) {
		t.Parallel()
		bin := t.TempDir()
		succeeds(t, root, nil, "go", "build", "-o", bin, "./cmd/readback")
		tryInstalled(t, bin)
	})
	t.Run("go install from a clone", func(t *testing.T) {
		t.Parallel()
		if !*fromClone {
			t.Skip("it compiles everything again; run it with -from-clone")
		}
		bin, clone := t.TempDir(), t.TempDir()
		succeeds(t, clone, nil, "git", "clone", "--quiet", "--depth=1", "file://"+root, ".")
		succeeds(t, clone, []string{"GOBIN=" + bin}, "go", "install", "./cmd/readback")
		must.OK(t, os.RemoveAll(clone)) // the program may need nothing of its source
		tryInstalled(t, bin)
	})
}

var packaged = flag.Bool("packaged", false, "build this platform's archive and Debian package with goreleaser, and run the program in each")

func TestInstalledFromARelease(t *testing.T) {
	if !*packaged {
		t.Skip("it compiles everything again; run it with -packaged, and goreleaser and dpkg on PATH")
	}
	chromiumtest.Need(t)
	platform, work := runtime.GOOS+"_"+runtime.GOARCH, t.TempDir()
	dist, config := filepath.Join(work, "dist"), filepath.Join(work, "goreleaser.yaml")
	oneTarget := regexp.MustCompile(`targets: .*`).ReplaceAllString(textOf(t, "../../.goreleaser.yaml"), "targets: ["+platform+"]")
	must.OK(t, os.WriteFile(config, []byte(oneTarget+"dist: "+dist), 0o600))
	succeeds(t, "../..", nil, "goreleaser", "release", "--snapshot", "--timeout=1h", "--config", config)
	checked := succeeds(t, dist, nil, "sha256sum", "--check", "checksums.txt")
	built := func(ending string) string {
		name := regexp.MustCompile(`(?m)^(readback_.*_` + platform + ending + `): OK$`).FindStringSubmatch(checked)
		if name == nil {
			t.Fatalf("no %s has a checksum:\n%s", ending, checked)
		}
		return filepath.Join(dist, name[1])
	}

	unpacked := t.TempDir()
	succeeds(t, unpacked, nil, "tar", "-xzf", built(".tar.gz"))
	tryInstalled(t, unpacked)

	// This root has no packages, so the machine's own stand in for the dependencies.
	root := t.TempDir()
	must.OK(t, os.MkdirAll(filepath.Join(root, "var/lib/dpkg"), 0o700))
	succeeds(t, root, nil, "dpkg", "--root", root, "--log=/dev/null", "--force-not-root", "--force-bad-path", "--force-depends", "--install", built(".deb"))
	tryInstalled(t, filepath.Join(root, "usr/bin"))
}

func tryInstalled(t *testing.T, bin string) {
	program, folder, env := filepath.Join(bin, "readback"), t.TempDir(), environment(t, t.TempDir())
	demo := succeeds(t, folder, env, program, "demo", "--once")
	for _, part := range []string{
		"UNKNOWN", "PROMOTE", `5\. .*Chromium\.\n   REFUTED .*"right amount" failed`,
		`(?s)A coding agent .*\n   REFUTED .*three items.*got 1400.*sent back.*\n   VERIFIED `,
	} {
		if !regexp.MustCompile(part).MatchString(demo) {
			t.Errorf("the demo shows no %s:\n%s", part, demo)
		}
	}

	must.OK(t, os.WriteFile(filepath.Join(folder, "report.yaml"), []byte(ownContract), 0o600))
	check := []string{"check", "report.yaml", "--file-root", folder}
	out, err := runIn(t, folder, env, program, check...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != int(exitRefuted) || !strings.Contains(out, "REFUTED") {
		t.Errorf("before the work: %v\n%s", err, out)
	}
	must.OK(t, os.WriteFile(filepath.Join(folder, "report.txt"), []byte("signed off"), 0o600))
	if out := succeeds(t, folder, env, program, check...); !strings.Contains(out, "VERIFIED") {
		t.Errorf("after the work:\n%s", out)
	}
}

func runIn(t *testing.T, folder string, env []string, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = folder
	cmd.Env = append(cmd.Environ(), env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func succeeds(t *testing.T, folder string, env []string, program string, args ...string) string {
	t.Helper()
	out, err := runIn(t, folder, env, program, args...)
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return out
}
