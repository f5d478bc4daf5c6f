package hook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/coding"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/verifiers/rungs"
)

// Setup is what [Hook.Install] or [Hook.Remove] did.
type Setup struct {
	// Files are those that were written, changed or removed, from the top of the repository.
	Files []string `json:"files"`
	// Notes say all of it in words, with what is still to do.
	Notes []string `json:"notes"`
}

func (s *Setup) note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// WriteContract gives the repository a contract, unless it has one.
func WriteContract(top string) (s Setup, _ error) {
	path := filepath.Join(top, coding.File)
	if _, err := os.Lstat(path); err == nil {
		s.note("Kept %s, which was there.", coding.File)
		return s, nil
	}
	project, err := coding.Detect(top)
	if err != nil {
		return s, fmt.Errorf("the tests of %s were not found: %w\n"+
			"To give the command yourself, run `readback init code` outside any repository, edit code.yaml, and move it here as %s", top, err, coding.File)
	}
	text, err := project.Contract()
	if err != nil {
		return s, err
	}
	s.Files = []string{coding.File}
	s.note("Wrote %s. It runs: %s", coding.File, strings.SplitN(project.Run, "\n", 2)[0])
	return s, os.WriteFile(path, text, 0o644) //nolint:gosec // it is to be committed
}

func readContract(top string) (*contract.Contract, error) {
	text, err := os.ReadFile(filepath.Join(top, coding.File))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no %s; write one with `readback init code`", top, coding.File)
	} else if err != nil {
		return nil, err
	}
	return rungs.Format.Parse(coding.File, text)
}

// Install writes the repository's contract, puts it in force on a running server, and adds the agent's hooks.
func (h Hook) Install(ctx context.Context, top string) (Setup, error) {
	program, err := program()
	if err != nil {
		return Setup{}, err
	}
	saveSettings, err := h.Agent.edit(top, program)
	if err != nil {
		return Setup{}, err
	}
	s, err := WriteContract(top)
	if err != nil {
		return s, err
	}
	c, err := readContract(top)
	if err != nil {
		return s, err
	}
	if err := h.Home.enrol(ctx, repository{top, c.Name}); err != nil {
		return s, err
	}
	server, err := h.Connect(ctx)
	if err != nil {
		return s, err
	}
	if _, err := server.Apply(ctx, c.Canonical()); err != nil {
		return s, err
	}
	s.note("The contract %s is in force on %s.", c.Name, server.URL)
	if h.Home.held() {
		s.note("That server runs in the background until `readback hook stop`.")
	} else {
		s.note("That server must have been started with --file-root and --allow-commands for %s.", top)
	}
	s.Files = append(s.Files, h.Agent.Settings)
	s.note("Added hooks to %s. %s", h.Agent.Settings, h.Agent.Note)
	return s, saveSettings()
}

// Remove takes the agent's hooks out. With the last agent go the server's access to the repository, and a contract's file that was never edited or added to git.
func (h Hook) Remove(ctx context.Context, top string) (s Setup, _ error) {
	if !h.Agent.installedIn(top) {
		return s, fmt.Errorf("%s has no hooks of Readback's", filepath.Join(top, h.Agent.Settings))
	}
	saveSettings, err := h.Agent.edit(top, "")
	if err == nil {
		err = saveSettings()
	}
	if err != nil {
		return s, err
	}
	s.Files = []string{h.Agent.Settings}
	s.note("Removed the hooks from %s. The runs and their receipts are kept.", h.Agent.Settings)
	if slices.ContainsFunc(agents, func(a Agent) bool { return a.installedIn(top) }) {
		return s, nil
	}
	if isAsWritten(top) && isUntracked(ctx, top) {
		s.Files, err = append(s.Files, coding.File), os.Remove(filepath.Join(top, coding.File))
		s.note("Removed %s.", coding.File)
	}
	return s, errors.Join(err, h.Home.forget(ctx, top))
}

// isUntracked is false for a contract that others, and `readback ci`, may rely on.
func isUntracked(ctx context.Context, top string) bool {
	list := exec.CommandContext(ctx, "git", "ls-files", "--", coding.File)
	list.Dir = top
	tracked, err := list.Output()
	return err == nil && len(tracked) == 0
}

func isAsWritten(top string) bool {
	project, undetected := coding.Detect(top)
	written, unmade := project.Contract()
	text, unread := os.ReadFile(filepath.Join(top, coding.File))
	return errors.Join(undetected, unmade, unread) == nil && bytes.Equal(text, written)
}

// program gives this program as a word of shell: its name if PATH has it, as settings are shared with other machines.
func program() (string, error) {
	const name = "readback"
	if _, err := exec.LookPath(name); err == nil {
		return name, nil
	}
	path, err := os.Executable()
	if err == nil && (strings.Contains(path, "/go-build") || !strings.HasPrefix(filepath.Base(path), name)) {
		err = errors.New("hooks need readback on the PATH; `go install ./cmd/readback` puts it there")
	}
	return strings.TrimPrefix(say.Command(path), name+" "), err
}
