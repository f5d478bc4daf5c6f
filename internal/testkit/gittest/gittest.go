// Package gittest makes throwaway git repositories, and serves them as a real git server does.
package gittest

import (
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readback/readback/internal/testkit/must"
)

// Repo is a work tree. Its git knows nothing of the settings of whoever runs the tests.
type Repo struct {
	Dir string
	tb  testing.TB
}

// At gives the repository in dir.
func At(tb testing.TB, dir string) Repo { return Repo{Dir: dir, tb: tb} }

// New makes a repository on the branch main. Any files, each a path and its text, are its first commit.
func New(tb testing.TB, files ...string) Repo {
	tb.Helper()
	r := At(tb, must.Get(filepath.EvalSymlinks(tb.TempDir())))
	r.Git("init", "--quiet", "--initial-branch=main")
	if len(files) > 0 {
		r.Commit("Begin", files...)
	}
	return r
}

// Git runs git there, and gives its output without the last line's end.
func (r Repo) Git(args ...string) string {
	r.tb.Helper()
	var complaint strings.Builder
	cmd := exec.CommandContext(r.tb.Context(), "git", append([]string{"-c", "user.name=Agent", "-c", "user.email=agent@example.com", "-c", "gc.auto=0", "-c", "maintenance.auto=false"}, args...)...)
	cmd.Dir, cmd.Stderr = r.Dir, &complaint
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	out, err := cmd.Output()
	if err != nil {
		r.tb.Fatalf("git %s: %v: %s", strings.Join(args, " "), err, &complaint)
	}
	return strings.TrimSuffix(string(out), "\n")
}

// Path gives the full name of a file.
func (r Repo) Path(name string) string { return filepath.Join(r.Dir, name) }

// Write writes files, each a path and its text.
func (r Repo) Write(files ...string) {
	r.tb.Helper()
	for i := 0; i < len(files); i += 2 {
		must.OK(r.tb, os.MkdirAll(filepath.Dir(r.Path(files[i])), 0o755))
		must.OK(r.tb, os.WriteFile(r.Path(files[i]), []byte(files[i+1]), 0o644))
	}
}

// Commit writes files, commits all that is not ignored, and gives the commit's id.
func (r Repo) Commit(message string, files ...string) string {
	r.tb.Helper()
	r.Write(files...)
	r.Git("add", "--all")
	r.Git("commit", "--quiet", "--allow-empty", "--message", message)
	return r.Git("rev-parse", "HEAD")
}

// Bare makes a bare copy, to which r can push as origin.
func (r Repo) Bare() Repo {
	r.tb.Helper()
	bare := At(r.tb, r.tb.TempDir())
	r.Git("clone", "--quiet", "--bare", ".", bare.Dir)
	r.Git("remote", "add", "origin", bare.Dir)
	return bare
}

// Handler serves a bare repository at prefix, such as /acme/shop.git, by git's own HTTP back end.
func (r Repo) Handler(prefix string) http.Handler {
	return &cgi.Handler{
		Path: must.Get(exec.LookPath("git")), Args: []string{"http-backend"}, Root: prefix,
		Env: []string{"GIT_PROJECT_ROOT=" + r.Dir, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"},
	}
}
