package main

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

// A pageBlock is a fenced block of a Markdown page, with the prose that leads up to it.
type pageBlock struct{ prose, language, text string }

var (
	fencedBlock  = regexp.MustCompile("(?ms)(.*?)^```(\\w*)\n(.*?)^```$")
	savedAs      = regexp.MustCompile("Save this [^`]*`([^`]+)`")
	servingLine  = regexp.MustCompile(`^(readback|go run \./cmd/readback) (serve|demo)\b`)
	coveredApart = regexp.MustCompile(`^(scripts/test|go install \./cmd/readback)\s*(#.*)?$`)
)

const checkoutTop = "../.."

func blocksOf(t *testing.T, page string) (blocks []pageBlock) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(checkoutTop, page))
	must.OK(t, err)
	for _, m := range fencedBlock.FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, pageBlock{m[1], m[2], m[3]})
	}
	if len(blocks) == 0 || 2*len(blocks) != strings.Count(string(text), "```") {
		t.Fatalf("%s has fences that are not among the %d blocks found", page, len(blocks))
	}
	return blocks
}

// A console is where a reader follows a page. Variables last from one line to the next.
type console struct {
	dir string
	env []string
	// shown is what the last block of commands printed.
	shown string
}

// newTerminal has none of the user's Readback settings, and not the sample world's secret.
func newTerminal(t *testing.T, dir string) *console {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "READBACK_") })
	env = append(env, environment(t, t.TempDir())...)
	return &console{dir: dir, env: slices.DeleteFunc(env, func(v string) bool { return strings.HasPrefix(v, world.ReadKeyVariable+"=") })}
}

// follow runs commands, saves contracts under the name that the prose gives, and requires the output that is quoted.
func (term *console) follow(t *testing.T, blocks []pageBlock, filledIn ...string) {
	t.Helper()
	for _, block := range blocks {
		text := strings.NewReplacer(filledIn...).Replace(block.text)
		switch name := savedAs.FindStringSubmatch(block.prose); {
		case block.language == "yaml" && name != nil:
			must.OK(t, os.WriteFile(filepath.Join(term.dir, name[1]), []byte(text), 0o600))
		case block.language == "text":
			for line := range strings.Lines(text) {
				if !strings.Contains(term.shown, strings.TrimSpace(line)) {
					t.Errorf("the page quotes %q, but the commands printed:\n%s", line, term.shown)
				}
			}
		case block.language == "sh":
			term.shown = ""
			for line := range strings.Lines(text) {
				term.enter(t, strings.TrimSpace(line))
			}
		default:
			t.Fatalf("a reader would not know what to do with this block:\n%s", text)
		}
	}
}

func (term *console) enter(t *testing.T, line string) {
	t.Helper()
	switch {
	case coveredApart.MatchString(line):
	case servingLine.MatchString(line):
		term.leaveRunning(t, line)
	default:
		variables := filepath.Join(t.TempDir(), "variables")
		out, err := term.command(t.Context(), line+"\nenv -0 > \"$1\"", variables).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", line, err, out)
		}
		term.shown += string(out)
		env, err := os.ReadFile(variables)
		must.OK(t, err)
		term.env = strings.Split(strings.TrimSuffix(string(env), "\x00"), "\x00")
	}
}

// command is a shell that gets a Ctrl-C, with all that it started, when ctx ends.
func (term *console) command(ctx context.Context, script string, args ...string) *exec.Cmd {
	shell := exec.CommandContext(ctx, "bash", append([]string{"-eac", script, "bash"}, args...)...)
	shell.Dir, shell.Env, shell.SysProcAttr = term.dir, term.env, &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel, shell.WaitDelay = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGINT) }, servertest.Patience
	return shell
}

// leaveRunning returns once a server has printed its last address, and stops it when the test ends.
func (term *console) leaveRunning(t *testing.T, line string) {
	t.Helper()
	last := "admin token"
	if servingLine.FindStringSubmatch(line)[2] == "demo" {
		last = "sample world"
	}
	shell := term.command(t.Context(), line)
	shell.Stderr = t.Output()
	out, err := shell.StdoutPipe()
	must.OK(t, err)
	must.OK(t, shell.Start())
	t.Cleanup(func() { _ = shell.Wait() }) // reports the Ctrl-C
	for lines := bufio.NewScanner(out); lines.Scan(); {
		term.shown += lines.Text() + "\n"
		if strings.HasPrefix(lines.Text(), "  "+last) {
			return
		}
	}
	t.Fatalf("%s ended before it was ready:\n%s", line, term.shown)
}

// printedAfter gives what follows a label at the start of a line of the output.
func printedAfter(t *testing.T, label, output string) string {
	t.Helper()
	match := regexp.MustCompile(`(?m)^ *` + label + ` +(\S+)$`).FindStringSubmatch(output)
	if match == nil {
		t.Fatalf("no %q in:\n%s", label, output)
	}
	return match[1]
}
