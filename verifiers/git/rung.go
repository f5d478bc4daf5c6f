// Package git is the git rung: it reads a work tree or a remote's branch, and says what has changed since the run opened.
//
// Start at [Value], which is what checks see. Package snapshot does the reading and keeps the trees.
package git

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/git/snapshot"
	"github.com/readback/readback/verifiers/reading"
)

// Name is the rung's key in a source.
const Name readback.Rung = "git"

// maxDiff is the most bytes of the attached diff.
const maxDiff = 2 << 20

// Rung declares the rung.
var Rung = reading.Rung{
	Rung: contract.Rung{
		Name: Name, About: "Read a git work tree or remote, and what changed in it since the run opened.", Keys: (*gitSpec)(nil),
		AllOrNothing: true, Recognised: true, FixedKeys: true, NeverLags: true, AtOpening: true,
	},
	Open: func(env *reading.Env) reading.Reader {
		r := &reader{env: env, store: Snapshots(env)}
		r.pruning.SetLimit(1)
		return r
	},
}

// Snapshots gives the way to the store that an Env's readers share. The store is made at the first call.
func Snapshots(env *reading.Env) func() (*snapshot.Store, error) {
	return reading.Shared(env, func() func() (*snapshot.Store, error) {
		return sync.OnceValues(func() (*snapshot.Store, error) { return snapshot.Open(filepath.Join(env.CacheDir, "snapshots")) })
	})
}

type reader struct {
	env     *reading.Env
	store   func() (*snapshot.Store, error)
	pruning errgroup.Group
}

// Close lets a pruning end, or a short-lived command would never prune.
func (r *reader) Close() { _ = r.pruning.Wait() }

// Read gives the repository's state, and what has changed since opening.
func (r *reader) Read(ctx context.Context, job reading.Job) (expr.Value, error) {
	store, err := r.store()
	if err != nil {
		return expr.Value{}, err
	}
	defer r.pruning.TryGo(func() error { //nolint:unparam // a failure is logged, and fails no reading
		if err := store.Prune(context.WithoutCancel(ctx), time.Now(), snapshot.MaxStoreBytes); err != nil {
			slog.Warn("old snapshots could not be pruned", "error", err)
		}
		return nil
	})
	look := look{reader: r, store: store, job: job, source: job.Source.Compiled.(*source)}
	if err := look.read(ctx); err != nil {
		return expr.Value{}, explain(err)
	}
	return job.Whole(look.value, "changes", r.env.Clock.Now())
}

// explain gives a snapshot's error its reason.
func explain(err error) error {
	if _, ok := errors.AsType[*contract.Unresolved](err); ok {
		return err
	}
	reason := readback.ReasonUnreachable
	switch {
	case errors.Is(err, snapshot.ErrForbidden), errors.Is(err, fs.ErrPermission):
		reason = readback.ReasonAuth
	case errors.Is(err, snapshot.ErrTooLarge):
		reason = readback.ReasonTooLarge
	case errors.Is(err, snapshot.ErrMissing), errors.Is(err, snapshot.ErrChanging), errors.Is(err, snapshot.ErrNoRef):
		reason = readback.ReasonIncomplete
	case errors.Is(err, snapshot.ErrNotGit), errors.Is(err, snapshot.ErrNoRepository):
		reason = readback.ReasonWrongType
	}
	return reading.Unresolvedf(reason, "%v", err)
}

// look is one reading of one repository.
type look struct {
	*reader
	store  *snapshot.Store
	job    reading.Job
	source *source

	value Value
	// opening is nil at opening, and if this location was not read then. alone is false under for_each.
	opening *Value
	alone   bool
}

func (l *look) read(ctx context.Context) error {
	take := l.readRemote
	if l.source.folder != nil {
		take = l.readFolder
	}
	state, err := take(ctx)
	if err != nil {
		return err
	}
	v := &l.value
	v.Branch, v.Tree, v.Clean, v.IgnoreRules = orNil(state.Branch), state.Tree, state.Clean, state.Rules
	switch {
	case l.job.Opening:
		// Nothing is refused for a field that is not known, or later readings would have nothing to compare with.
		v.OpeningHead, v.OpeningTree, v.Commits, v.Changes = state.Head, state.Tree, []snapshot.Commit{}, []snapshot.Change{}
		v.NewlyIgnored = []string{}
		return nil
	case l.opening != nil:
		v.OpeningHead, v.OpeningTree, v.Commits = l.opening.OpeningHead, l.opening.OpeningTree, state.Commits
		v.NewlyIgnored = append([]string{}, state.NewlyIgnored...)
		if err := l.compare(ctx); err != nil {
			return err
		}
	}
	return l.requireKnown()
}

// at notes the location, and finds what was read there at opening.
func (l *look) at(location string) {
	l.value.Location = location
	if !l.job.Opening {
		l.opening, l.alone = openingAt(location, l.job.Before.Value)
	}
}

func (l *look) readFolder(ctx context.Context) (state snapshot.State, err error) {
	path, err := l.source.folderFor(l.job.Read)
	if err != nil {
		return state, err
	}
	switch roots := l.env.FileRoots; {
	case len(roots) == 0:
		return state, reading.Unresolvedf(readback.ReasonAuth, "no folder is open to git sources; name one with --file-root")
	case !filepath.IsAbs(path) && len(roots) > 1:
		return state, reading.Unresolvedf(readback.ReasonIncomplete, "%s could be under any of %d file roots; write the path in full", path, len(roots))
	case !filepath.IsAbs(path):
		path = filepath.Join(roots[0], path)
	}
	folder := snapshot.Folder{Path: path, Roots: l.env.FileRoots, Private: l.env.Private}
	// An agent waits for the opening.
	folder.WithoutClean = l.job.Opening && !l.job.Source.Names("clean")
	if folder.Path, err = folder.Locate(); err != nil {
		return state, err
	}
	l.job.Meter.Visit(folder.Path)
	l.at(folder.Path)
	if state, err = l.store.Read(ctx, folder, l.opening.start()); err != nil {
		return state, err
	}
	l.value.Head = orNil(state.Head)
	if l.job.Source.Exchange == nil {
		return state, nil
	}
	remote, err := l.remote()
	if err != nil {
		return state, err
	}
	pushed, err := l.store.Pushed(ctx, remote, state.Head)
	if err == nil {
		l.value.Pushed = &pushed
	} else if l.job.Opening {
		// The snapshot cannot be taken later, so a remote that is away must not cost it.
		return state, nil
	}
	return state, err
}

func (l *look) readRemote(ctx context.Context) (state snapshot.State, err error) {
	remote, err := l.remote()
	if err != nil {
		return state, err
	}
	l.job.Meter.Visit(remote.Name)
	location, ref := remote.Name, ""
	if l.source.ref != nil {
		if ref, err = l.source.ref.Expand(l.job.Read, nil); err != nil {
			return state, err
		}
		location += "#" + ref
	}
	l.at(location)
	state, err = l.store.Fetch(ctx, remote, ref, l.opening.start())
	pushed := err == nil
	if pushed && state.Branch == "" {
		// A remote may hand out a commit that none of its branches has.
		pushed, err = l.store.Pushed(ctx, remote, state.Head)
	}
	l.value.Head, l.value.Pushed = orNil(state.Head), &pushed
	if !errors.Is(err, snapshot.ErrNoRef) {
		return state, err
	}
	// A branch that is yet to be pushed has changed nothing. One that was there and is gone is unresolved.
	switch {
	case l.job.Opening:
		state, err = l.store.Fetch(ctx, remote, "", nil)
		if errors.Is(err, snapshot.ErrNoRef) {
			state.Tree, err = l.store.Empty(ctx)
		}
	case l.opening != nil && l.opening.Head == nil:
		state, err = *l.opening.start(), nil
	}
	state.Branch, state.Clean, state.Commits = "", new(true), []snapshot.Commit{}
	return state, err
}

// compare lists the changes since opening, and attaches their diff.
func (l *look) compare(ctx context.Context) (err error) {
	v := &l.value
	if v.Changes, err = l.store.Diff(ctx, v.OpeningTree, v.Tree); err != nil {
		return err
	}
	if i := slices.IndexFunc(v.Changes, func(c snapshot.Change) bool { return !utf8.ValidString(c.Path) || !utf8.ValidString(c.OldPath) }); i >= 0 {
		return reading.Unresolvedf(readback.ReasonWrongType, "the name of the changed file %q is not UTF-8, so a check cannot be given it", v.Changes[i].Path)
	}
	if len(v.Changes) > 0 && l.alone {
		var diff string
		diff, v.DiffCut, err = l.store.Patch(ctx, v.OpeningTree, v.Tree, maxDiff)
		l.job.Meter.Attach(DiffName, "text/plain; charset=utf-8", []byte(diff))
	}
	return err
}

// requireKnown says why a field that the contract reads is not there.
func (l *look) requireKnown() error {
	v, needs := &l.value, l.job.Source.Names
	unknown := func(why string, args ...any) error {
		return reading.Unresolvedf(readback.ReasonIncomplete, why, args...)
	}
	switch {
	case l.opening == nil && slices.ContainsFunc([]string{"changes", "commits", "newly_ignored", "opening_tree", "opening_head"}, needs):
		if before := l.job.Before; before.Detail != "" {
			return unknown("what changed is not known, as the repository could not be read when the run opened: %s", before.Detail)
		}
		return unknown("what changed is not known, as %s was not read when the run opened", v.Location)
	case v.Commits == nil && needs("commits"):
		return unknown("the commits since opening cannot be listed: there are more than %d, or the head of that time is gone from the repository", snapshot.MaxCommits)
	case v.Pushed == nil && needs("pushed"):
		return unknown("only a remote can say whether a commit is pushed; add its `url:` beside the folder")
	case v.Clean == nil && needs("clean"):
		return unknown("whether the folder is clean is not known: it differs from its head only where git was told to look away " +
			"(by a filter, skip-worktree, core.fileMode or an ignore rule that is new since opening)")
	}
	return nil
}
