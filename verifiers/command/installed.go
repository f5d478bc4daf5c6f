package command

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers/reading"
)

// stampLag is the most by which a kernel's clock for files lags the true time.
const stampLag = 10 * time.Millisecond

// A stamp changes with every change to a file. Unlike the time of modification, a user cannot set it back.
type stamp struct {
	inode   uint64
	size    int64
	changed int64 // in Unix nanoseconds
}

// mayBeAfter allows for a file system that keeps whole seconds.
func (s stamp) mayBeAfter(t time.Time) bool {
	if s.changed%int64(time.Second) == 0 {
		t = t.Add(-2 * time.Second)
	}
	return s.changed >= t.Add(-stampLag).UnixNano()
}

// Test runners write into dependency folders whenever an agent runs them. That is no change, as no command reads it:
// Python is given another place for its bytecode, and the others are blank in the sandbox.
const bytecodeFolder = "__pycache__"

var runnerCaches = []string{".cache", ".vite", ".vite-temp", ".vitest", ".tmp"}

// cachesIn gives the runners' caches that are there now, as paths within the repository.
func cachesIn(folder string, dependencies []string) (caches []string) {
	for _, dependency := range dependencies {
		for _, name := range runnerCaches {
			if info, err := os.Lstat(filepath.Join(folder, dependency, name)); err == nil && info.IsDir() {
				caches = append(caches, filepath.Join(dependency, name))
			}
		}
	}
	return caches
}

// installed is the state of what tests use beside the snapshot: dependency folders and toolchains. An agent can change both.
type installed struct {
	digest [sha256.Size]byte
	// changed names something that changed after the run opened, if anything did.
	changed string
	// folders are the dependencies that are there.
	folders []string
}

// missing has, for each dependency that is yet to be installed, the first of the openings that have all found it so.
// Without that word, as after a restart, a folder that is not there may have been removed during the run.
type missing struct{ since sync.Map }

func isMissing(folder, name string) bool {
	_, err := os.Lstat(filepath.Join(folder, name))
	return errors.Is(err, fs.ErrNotExist)
}

func (m *missing) note(opening request) {
	for _, name := range opening.dependencies {
		if isMissing(opening.folder, name) {
			m.since.LoadOrStore(name, opening.opened.Truncate(time.Millisecond)) // a record may keep no finer time
		} else {
			m.since.Delete(name)
		}
	}
}

// without gives a request's dependencies, but for those that were missing when it opened and still are.
func (m *missing) without(r request) []string {
	return slices.DeleteFunc(slices.Clone(r.dependencies), func(name string) bool {
		since, known := m.since.Load(name)
		return known && !since.(time.Time).After(r.opened) && isMissing(r.folder, name)
	})
}

func surveyInstalled(folder string, dependencies, landmarks []string, opened time.Time) (installed, error) {
	s := survey{opened: opened, installed: installed{folders: dependencies}}
	for _, path := range landmarks {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			s.note(path, target)
		}
	}
	for _, name := range dependencies {
		dir := filepath.Join(folder, name)
		// A link could lead to any folder of the machine. A folder that is gone would make failures look old.
		if target, err := filepath.EvalSymlinks(dir); err != nil || target != dir {
			return installed{}, reading.Unresolvedf(readback.ReasonIncomplete, "%s is missing, or is a link; install it in place, or take it out of `dependencies`", dir)
		}
		if err := s.walk(folder, name, true); err != nil {
			return installed{}, fmt.Errorf("the dependencies cannot be listed: %w", err)
		}
	}
	s.digest = sha256.Sum256(s.listing)
	return s.installed, s.err
}

type survey struct {
	installed
	opened  time.Time
	listing []byte
	err     error
}

func (s *survey) note(name, path string) {
	now, err := stampOf(path)
	s.listing, s.err = fmt.Appendf(s.listing, "%q %v\n", name, now), errors.Join(s.err, err)
	if s.changed == "" && now.mayBeAfter(s.opened) {
		s.changed = name
	}
}

func (s *survey) walk(folder, name string, top bool) error {
	entries, err := os.ReadDir(filepath.Join(folder, name))
	if err != nil {
		return err
	}
	cached := false
	for _, entry := range entries {
		inner := filepath.Join(name, entry.Name())
		switch {
		case entry.Type()&fs.ModeDir == 0:
			s.note(inner, filepath.Join(folder, inner))
		case top && slices.Contains(runnerCaches, entry.Name()) || entry.Name() == bytecodeFolder:
			now, _ := stampOf(filepath.Join(folder, inner))
			cached = cached || now.mayBeAfter(s.opened)
		default:
			if err := s.walk(folder, inner, false); err != nil {
				return err
			}
		}
	}
	// A folder's own stamp tells of what was removed from it or moved with it, unless a new cache accounts for it.
	now, err := stampOf(filepath.Join(folder, name))
	if s.changed == "" && !cached && now.mayBeAfter(s.opened) {
		s.changed = name
	}
	return err
}
