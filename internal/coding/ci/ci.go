// Package ci holds a pull request to the contract of its base. [Find] the change, then [Change.Check] it on a server.
package ci

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/coding"
	"github.com/readback/readback/verifiers/rungs"
)

// The files of a [Result].
const (
	SummaryFile = "summary.md"
	PackFile    = "pack.zip"
	KeyFile     = "key.pub"
)

// Change is the commit that is checked out, beside the one at which it left its base.
type Change struct {
	Top        string
	From, Head string
	// branch is what is checked out: a branch's name, or else Head.
	branch   string
	contract *contract.Contract
}

// Find gives the change in the repository that holds folder. The contract is that of base itself,
// so that a branch cannot choose an older one by where it starts.
func Find(ctx context.Context, folder, base string) (c Change, err error) {
	if c.Top, err = coding.Top(folder); err != nil {
		return c, err
	}
	tip, err := c.git(ctx, "rev-parse", "--verify", "--end-of-options", base+"^{commit}")
	if err != nil {
		return c, fmt.Errorf("--base %s is no commit here; fetch it first: %w", base, err)
	}
	if c.Head, err = c.git(ctx, "rev-parse", "--verify", "HEAD"); err != nil {
		return c, err
	}
	if c.From, err = c.git(ctx, "merge-base", tip, c.Head); err != nil {
		return c, fmt.Errorf("%s and HEAD have no commit in common here; fetch their whole history: %w", base, err)
	}
	if c.branch, err = c.git(ctx, "branch", "--show-current"); err != nil {
		return c, err
	} else if c.branch == "" {
		c.branch = c.Head
	}
	if loose, err := c.git(ctx, "status", "--porcelain", "--untracked-files=normal"); err != nil {
		return c, err
	} else if loose != "" {
		return c, fmt.Errorf("only commits are checked, and the folder differs from HEAD; commit, remove or ignore:\n%s", loose)
	}
	text, err := c.git(ctx, "cat-file", "blob", tip+":"+coding.File)
	if err != nil {
		return c, fmt.Errorf("%s has no %s; write one with `readback init code`, and merge it first", base, coding.File)
	}
	c.contract, err = rungs.Format.Parse(base+":"+coding.File, []byte(text+"\n"))
	return c, err
}

func (c Change) git(ctx context.Context, args ...string) (string, error) {
	var said bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false"}, args...)...) //nolint:gosec // the user's ref is never an option
	cmd.Dir, cmd.Stderr = c.Top, &said
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(said.Bytes()))
	}
	return strings.TrimRight(string(out), "\n"), err
}

// Result is a change's verdict, with the files that show it.
type Result struct {
	Run     readback.Run
	Summary string
	pack    []byte
	key     []byte
}

// Check opens a run on the base and claims it on the head. The server must be allowed the repository.
func (c Change) Check(ctx context.Context, server client.API, versions readback.Versions) (r Result, err error) {
	if _, err := server.Apply(ctx, c.contract.Canonical()); err != nil {
		return r, err
	}
	if r.Run, err = c.openAtBase(ctx, server, versions); err != nil {
		return r, err
	}
	if r.Run, err = server.Claim(ctx, readback.ClaimRequest{Run: r.Run.ID, Status: readback.StatusDone}, 24*time.Hour); err != nil {
		return r, err
	}
	if r.pack, err = server.Bytes(ctx, http.MethodGet, client.RunPath(r.Run.ID, "/pack"), nil); err != nil {
		return r, err
	}
	repo, _ := coding.Repository(ctx, server, r.Run.ID, r.Run.Sources)
	r.Summary = summary(c, r.Run, coding.Finding(ctx, server, r.Run), repo.Changes)
	r.key, err = server.Bytes(ctx, http.MethodGet, "/v1/public-key", nil)
	return r, err
}

// openAtBase checks the base out for as long as a snapshot takes. It does so in place, as installed packages work only there.
func (c Change) openAtBase(ctx context.Context, server client.API, versions readback.Versions) (_ readback.Run, err error) {
	checkout := func(ref string) error {
		_, err := c.git(context.WithoutCancel(ctx), "checkout", "--quiet", "--no-overwrite-ignore", "--recurse-submodules", ref, "--")
		return err
	}
	defer func() { err = errors.Join(err, checkout(c.branch)) }()
	if err := checkout(c.From); err != nil {
		return readback.Run{}, err
	}
	return coding.Open(ctx, server, c.contract.Name, c.Top, versions)
}

// Save writes the files into a folder.
func (r Result) Save(folder string) error {
	write := func(name string, data []byte) error { return os.WriteFile(filepath.Join(folder, name), data, 0o600) }
	return errors.Join(write(SummaryFile, []byte(r.Summary)), write(PackFile, r.pack), write(KeyFile, r.key))
}
