package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/readback/readback/internal/testkit/must"
)

func folder(t *testing.T) string { return must.Get(filepath.EvalSymlinks(t.TempDir())) }

func plant(t *testing.T, path, text string) string {
	must.OK(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must.OK(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func newBox(t *testing.T) *Box {
	must.BeLong(t)
	return &Box{Copy: folder(t), Origin: folder(t), Scratch: folder(t), Toolchains: FindToolchains(t.Context())}
}

func run(t *testing.T, b *Box, line string) (int, string, error) {
	var output strings.Builder
	b.Scratch = folder(t)
	status, err := b.Run(t.Context(), line, &output, &output)
	return status, output.String(), err
}

func TestACommandWorksInItsCopyAndGivesItsStatus(t *testing.T) {
	b := newBox(t)
	b.Borrowed, b.Folders = []string{"web/modules"}, map[string]string{"OUT": folder(t)}
	plant(t, filepath.Join(b.Origin, "web/modules/a"), "borrowed")
	status, said, err := run(t, b, `cat web/modules/a | tee made "$OUT/made" "$HOME/made" "$TMPDIR/made" && exit 7`)
	if status != 7 || said != "borrowed" || err != nil {
		t.Fatalf("got %d, %q, %v", status, said, err)
	}
	for _, dir := range []string{b.Copy, b.Folders["OUT"]} {
		if got := string(must.Get(os.ReadFile(filepath.Join(dir, "made")))); got != "borrowed" {
			t.Errorf("%s has %q", dir, got)
		}
	}
}

func TestALoopbackServerIsOutOfReach(t *testing.T) {
	b := newBox(t)
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	line := fmt.Sprintf(`node -e "require('http').get('%s', r => r.resume()).on('error', e => console.log('refused'))"`, server.URL)
	if _, said, err := run(t, b, line); err != nil || said != "refused\n" || requests.Load() != 0 {
		t.Errorf("inside: %q, %v, %d requests", said, err, requests.Load())
	}
	if must.OK(t, exec.CommandContext(t.Context(), "sh", "-c", line).Run()); requests.Load() != 1 {
		t.Errorf("outside, the same line made %d requests", requests.Load())
	}
}

func TestNoSecretCanBeRead(t *testing.T) {
	const secret = "planted-7f3a"
	home, tools := folder(t), folder(t)
	b := newBox(t)
	t.Setenv("HOME", home)
	t.Setenv("CARGO_HOME", "")
	t.Setenv("READBACK_SECRET_PAY", secret)
	plant(t, filepath.Join(home, ".cargo/bin/tool"), "shown\n")
	plant(t, filepath.Join(tools, "tool"), "shown\n")
	b.Toolchains = FindToolchains(t.Context(), tools)
	b.Borrowed, b.Blank = []string{"modules"}, []string{"modules/.cache"}
	b.Private = []string{filepath.Join(tools, "data"), filepath.Join(b.Origin, "modules/data")}
	paths := []string{
		filepath.Join(home, ".netrc"), filepath.Join(home, ".cargo/credentials.toml"), filepath.Join(folder(t), "key"), filepath.Join(b.Origin, ".env"),
		filepath.Join(b.Private[0], "key"), filepath.Join(b.Private[1], "key"), filepath.Join(b.Origin, "modules/.cache/key"),
	}
	for _, path := range paths {
		plant(t, path, secret)
	}
	must.OK(t, os.Symlink(paths[0], filepath.Join(b.Copy, "link")))
	_, said, err := run(t, b, fmt.Sprintf("env; cat link %s %s/tool %s/.cargo/bin/tool", strings.Join(paths, " "), tools, home))
	if err != nil || strings.Contains(said, secret) || strings.Count(said, "shown\n") != 2 {
		t.Errorf("%v:\n%s", err, said)
	}
}

func TestNothingIsWrittenOutsideTheCopy(t *testing.T) {
	b, tools, other := newBox(t), folder(t), folder(t)
	b.Toolchains, b.Borrowed = FindToolchains(t.Context(), tools), []string{"modules"}
	kept := []string{filepath.Join(tools, "a"), filepath.Join(other, "a"), filepath.Join(b.Origin, "a"), filepath.Join(b.Origin, "modules/a")}
	line := "echo changed > link; echo ran"
	for _, path := range kept {
		line += fmt.Sprintf("; echo changed > %s; echo new > %[1]s.new", plant(t, path, "kept"))
	}
	must.OK(t, os.Symlink(kept[1], filepath.Join(b.Copy, "link")))
	if _, said, err := run(t, b, line); err != nil || !strings.Contains(said, "ran\n") {
		t.Fatalf("%q, %v", said, err)
	}
	for _, path := range kept {
		if _, err := os.Stat(path + ".new"); err == nil || string(must.Get(os.ReadFile(path))) != "kept" {
			t.Errorf("%s was written to", filepath.Dir(path))
		}
	}
}

func TestALinkInTheCopyLeadsNoMountAstray(t *testing.T) {
	b, other := newBox(t), folder(t)
	b.Borrowed = []string{"web/modules"}
	plant(t, filepath.Join(b.Origin, "web/modules/a"), "")
	must.OK(t, os.Symlink(other, filepath.Join(b.Copy, "web")))
	if _, _, err := run(t, b, "true"); err == nil || len(must.Get(os.ReadDir(other))) > 0 {
		t.Errorf("got %v", err)
	}
}

func TestACommandIsEndedWithAllThatItStarted(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can end a process that leaves its group")
	}
	for i, c := range []struct {
		name, line, want string
		limits           Limits
	}{
		{"hung", "trap '' TERM; NAP", "ran for more than 300ms", Limits{Time: 300 * time.Millisecond}},
		{"forking", "for i in $(seq 30); do setsid NAP & done; wait", "more than 10 processes", Limits{Processes: 10}},
		{"large", `NAP & node -e "b = Buffer.alloc(96 << 20, 1); setTimeout(() => b, 100000)"`, "more than 80 MiB of memory", Limits{Memory: 80 << 20}},
		{"loud", "NAP & head -c 2000000 /dev/zero; wait", "more than 1 MiB of output", Limits{Output: 1 << 20}},
		{"leaving a daemon", "(setsid NAP > /dev/null 2>&1 &); sleep 0.1", "", Limits{}},
	} {
		t.Run(c.name, func(t *testing.T) {
			b, seconds := newBox(t), fmt.Sprintf("100.%d%d", os.Getpid(), i)
			b.Limits = c.limits
			_, _, err := run(t, b, strings.ReplaceAll(c.line, "NAP", "sleep "+seconds))
			if _, limited := errors.AsType[*LimitError](err); c.want == "" && err != nil || c.want != "" && (!limited || !strings.Contains(err.Error(), c.want)) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			for _, path := range must.Get(filepath.Glob("/proc/[0-9]*/cmdline")) {
				if args, _ := os.ReadFile(path); strings.Contains(string(args), seconds) {
					t.Errorf("%q is left", args)
				}
			}
		})
	}
}

func TestTheEndOfTheContextEndsTheCommand(t *testing.T) {
	b := newBox(t)
	ctx, cancel := context.WithCancel(t.Context())
	started := writerFunc(func(p []byte) (int, error) { cancel(); return len(p), nil })
	if _, err := b.Run(ctx, "echo started; sleep 100", started, started); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestWithNoSandboxNothingRuns(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("macOS always has one")
	}
	b, refusing := newBox(t), folder(t)
	must.OK(t, os.Chmod(plant(t, filepath.Join(refusing, "bwrap"), "#!/bin/sh\necho no namespaces >&2; exit 1"), 0o700))
	for path, want := range map[string]string{folder(t): "not found", refusing: "no namespaces"} {
		t.Setenv("PATH", path)
		_, _, ran := run(t, b, "true")
		_, hid := Hide([]string{"true"})
		for _, err := range []error{ran, hid} {
			if !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "apt install bubblewrap") || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

func TestHideLeavesAllElseAsItIs(t *testing.T) {
	must.BeLong(t)
	dir := folder(t)
	plant(t, filepath.Join(dir, "data/key"), "hidden")
	plant(t, filepath.Join(dir, "a"), "shown")
	argv := must.Get(Hide([]string{"sh", "-c", "cat data/key a > b; echo $WORD >> b; echo changed > data/key; exit 3"}, filepath.Join(dir, "data"), filepath.Join(dir, "none")))
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "WORD=too")
	_ = cmd.Run()
	read := func(name string) string { return string(must.Get(os.ReadFile(filepath.Join(dir, name)))) }
	if cmd.ProcessState.ExitCode() != 3 || read("b") != "showntoo\n" || read("data/key") != "hidden" {
		t.Errorf("status %d, b %q, key %q", cmd.ProcessState.ExitCode(), read("b"), read("data/key"))
	}
}

func TestAProfileOfMacOSDeniesByDefaultAndKeepsPathsOutOfItsText(t *testing.T) {
	private := folder(t)
	b := &Box{Copy: `/c") (allow default`, Origin: "/o", Scratch: "/s", Borrowed: []string{"m"}, Private: []string{private}}
	p := seatbelt{}.profile(b)
	if !strings.HasPrefix(p.rules, "(version 1)\n(deny default)\n") || strings.Contains(p.rules, "allow default") || strings.Contains(p.rules, "network") {
		t.Errorf("the rules are\n%s", p.rules)
	}
	if want := []string{"-D", "P0=/o/m", "-D", "P1=" + private, "-D", "P2=" + b.Copy, "-D", "P3=/s"}; !slices.Equal(p.params, want) {
		t.Errorf("the parameters are %q", p.params)
	}
}
