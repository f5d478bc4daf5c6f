package command

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"github.com/readback/readback/internal/sandbox"
	"github.com/readback/readback/verifiers/git/snapshot"
)

// maxRemembered is how many trials a workshop remembers.
const maxRemembered = 16

// A workshop runs one command for one repository, one trial at a time.
type workshop struct {
	*reader
	dir string
	// next is the work that waits to be done behind an opening. A later opening's takes its place.
	next    atomic.Pointer[request]
	missing missing

	// turn guards the rest.
	turn *semaphore.Weighted
	// remembered is in memory alone, where no command and no agent can change it.
	remembered *lru.Cache[trialKey, trial]
	cache      cache
	// spare is the tree of a copy that was made ahead, and in which nothing has run. It is younger than all
	// that the cache keeps, as Cargo takes a file that is older than its output for unchanged.
	spare snapshot.Tree
}

// The command, the repository and the dependencies' names are the workshop's own.
type trialKey struct {
	tree      snapshot.Tree
	installed [sha256.Size]byte
	second    bool
}

// A request asks for the tests of a tree.
type request struct {
	*source
	// folder is empty for a remote, and opening for a run whose start was not read.
	folder        string
	tree, opening snapshot.Tree
	opened        time.Time
	newlyIgnored  []string
}

// A sitting is a request that has the workshop to itself.
type sitting struct {
	*workshop
	request
	toolchains sandbox.Toolchains
	installed  installed
}

// sit waits for the workshop, and then for room on the machine.
func (w *workshop) sit(ctx context.Context, work func() error) error {
	for _, place := range []*semaphore.Weighted{w.turn, w.room} {
		if place.Acquire(ctx, 1) != nil {
			return fmt.Errorf("the command had no turn to run: %w", context.Cause(ctx))
		}
		defer place.Release(1)
	}
	return work()
}

func (w *workshop) begin(ctx context.Context, r request) (s *sitting, err error) {
	s = &sitting{workshop: w, request: r, toolchains: sandbox.FindToolchains(ctx, w.env.Toolchains...)}
	if s.installed, err = s.survey(); err == nil {
		err = os.MkdirAll(w.dir, 0o700)
	}
	return s, err
}

func (s *sitting) survey() (installed, error) {
	return surveyInstalled(s.folder, s.missing.without(s.request), s.toolchains.Landmarks, s.opened)
}

// prepare runs the opening's tests and makes a spare copy, and does not wait for either. A claim does what is left undone, and meets its errors.
func (w *workshop) prepare(r request) {
	if w.next.Swap(&r) != nil {
		return
	}
	w.behind(func(ctx context.Context) {
		_ = w.sit(ctx, func() error {
			s, err := w.begin(ctx, *w.next.Swap(nil))
			if err == nil && s.report != "" {
				_, err = s.openingTrials(ctx, false)
			}
			if err == nil {
				err = s.moveSpare(ctx, s.opening)
			}
			return err
		})
	})
}

// openingTrials runs a failing opening twice, or a test that failed by chance could be broken for free.
func (s *sitting) openingTrials(ctx context.Context, twice bool) (trials []trial, _ error) {
	for len(trials) == 0 || len(trials) == 1 && (twice || trials[0].failed()) {
		t, err := s.recall(ctx, s.opening, len(trials) == 1)
		if err == nil && s.cache.writer == s.opening {
			s.dropSpare()
			err = s.cache.keep(s.spoiling())
		}
		if err != nil {
			return nil, fmt.Errorf("on the tree at opening, %w", err)
		}
		trials = append(trials, t)
	}
	return trials, nil
}

// spoiling picks out the bytecode of the repository's own files. Python knows a file by its size and its time
// in seconds, which two copies may share.
func (s *sitting) spoiling() func(path string) bool {
	own := filepath.Join(s.cache.dir, bytecodeVariable, s.box().WorkDir())
	return func(path string) bool {
		borrowed := func(name string) bool { return sandbox.Within(filepath.Join(own, name), path) }
		return sandbox.Within(own, path) && !slices.ContainsFunc(s.dependencies, borrowed)
	}
}

func (s *sitting) recall(ctx context.Context, tree snapshot.Tree, second bool) (trial, error) {
	if t, ok := s.remembered.Get(trialKey{tree, s.installed.digest, second}); ok {
		return t, nil
	}
	return s.try(ctx, tree, second)
}

func (s *sitting) box() *sandbox.Box {
	return &sandbox.Box{
		Copy: filepath.Join(s.dir, "copy"), Scratch: filepath.Join(s.dir, "scratch"),
		Origin: s.folder, Borrowed: s.installed.folders, Blank: cachesIn(s.folder, s.dependencies),
		Toolchains: s.toolchains, Private: s.env.Private, Env: environment, Limits: sandbox.Limits{Time: s.timeout},
	}
}

// try runs the command on a new copy of a tree. A runner's cache that appeared meanwhile was not blank, so that trial does not count.
func (s *sitting) try(ctx context.Context, tree snapshot.Tree, second bool) (trial, error) {
	for range 3 {
		box := s.box()
		t, err := s.tryIn(ctx, box, tree)
		if !slices.Equal(box.Blank, cachesIn(s.folder, s.dependencies)) {
			continue
		} else if err == nil {
			s.remembered.Add(trialKey{tree, s.installed.digest, second}, t)
		}
		return t, err
	}
	return trial{}, errors.New("the dependencies keep changing while the command runs")
}

func (s *sitting) tryIn(ctx context.Context, box *sandbox.Box, tree snapshot.Tree) (t trial, err error) {
	reports := filepath.Join(s.dir, "reports")
	if err := s.moveSpare(ctx, tree); err != nil {
		return t, err
	}
	s.spare = ""
	defer s.discard(box.Copy, box.Scratch, reports)
	if err := errors.Join(os.Rename(s.spareDir(), box.Copy), os.Mkdir(box.Scratch, 0o700), os.Mkdir(reports, 0o700)); err != nil {
		return t, err
	}
	if box.Folders, err = s.cache.lend(tree); err != nil {
		return t, fmt.Errorf("the build cache cannot be cleaned: %w", err)
	}
	box.Folders[reportsVariable] = reports
	return runTrial(ctx, box, s.source)
}

func (w *workshop) spareDir() string { return filepath.Join(w.dir, "spare") }

func (w *workshop) dropSpare() {
	w.spare = ""
	w.discard(w.spareDir())
}

// moveSpare makes the spare a copy of the tree.
func (w *workshop) moveSpare(ctx context.Context, tree snapshot.Tree) error {
	store, err := w.store()
	switch {
	case err != nil || w.spare == tree:
		return err
	case w.spare == "":
		err = store.Checkout(ctx, tree, w.spareDir())
	default:
		err = store.Update(ctx, w.spareDir(), w.spare, tree)
	}
	if w.spare = tree; err != nil {
		w.dropSpare()
	}
	return err
}

// clear frees the workshop's disk. It stays fit for use.
func (w *workshop) clear(ctx context.Context) {
	_ = w.sit(ctx, func() error { // Close removes what is left
		w.spare, w.cache = "", cache{dir: w.cache.dir}
		w.discard(w.dir)
		return nil
	})
}
