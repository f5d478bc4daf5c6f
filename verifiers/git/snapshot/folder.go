package snapshot

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// Folder is the top of a repository's work tree, and the limits of reading it.
type Folder struct {
	Path string
	// Roots are the folders under which it and its repository must lie.
	Roots []string
	// Private are folders that are never read, even where they lie within it.
	Private []string
	// WithoutClean leaves State.Clean unknown, which saves reading the head's tree.
	WithoutClean bool
}

// Locate gives the folder's absolute path without links, if it may be read.
func (f Folder) Locate() (string, error) { return newBounds(f.Roots, f.Private).locate(f.Path) }

// State is a folder or a remote's ref at one moment.
type State struct {
	Tree Tree
	// Rules names the ignore rules under which a folder was read.
	Rules string
	// Head is "" before the first commit, and Branch is "" when the head is detached.
	Head, Branch string
	// Clean is nil where only a program that the repository configures could tell.
	Clean *bool
	// Commits are those of Head that the earlier state's head did not have, newest first.
	// They are nil if that head can no longer be read, or if there are more than MaxCommits.
	Commits []Commit
	// NewlyIgnored are the outermost paths that git would ignore, and that only the earlier state keeps in Tree.
	NewlyIgnored []string
}

// Take is [Store.Read] for a caller that may read anything, and wants only the tree.
func (s *Store) Take(ctx context.Context, folder string) (Tree, error) {
	state, err := s.Read(ctx, Folder{Path: folder, Roots: []string{"/"}, Private: []string{s.dir}, WithoutClean: true}, nil)
	return state.Tree, err
}

// Read takes a snapshot of a folder as it is on disk: committed, uncommitted and untracked files, those of nested
// repositories too, but not ignored ones. A link is kept as a link. Opening is the state with which the snapshot will
// be compared, or nil; nothing is left out that was not ignored then.
func (s *Store) Read(ctx context.Context, folder Folder, opening *State) (state State, err error) {
	// An editor may save a file just then, and an opening cannot be read later.
	for range 3 {
		if state, err = s.read(ctx, folder, opening); !errors.Is(err, ErrChanging) {
			break
		}
	}
	return state, err
}

func (s *Store) read(ctx context.Context, folder Folder, opening *State) (State, error) {
	done, err := s.use(ctx)
	if err != nil {
		return State{}, err
	}
	defer done()
	w := &walk{
		bounds: newBounds(folder.Roots, folder.Private),
		now:    rules{}, repositories: map[string]*repository{}, newlyIgnored: map[string]bool{},
	}
	if w.top, err = w.bounds.locate(folder.Path); err != nil {
		return State{}, err
	}
	if w.scratch, err = os.MkdirTemp(s.path(scratchDir), ""); err != nil {
		return State{}, err
	}
	defer func() { _ = os.RemoveAll(w.scratch) }()

	var last listing
	var outer *repository
	group, loading := errgroup.WithContext(ctx)
	group.Go(func() (err error) { outer, err = openRepository(loading, w.top, w.bounds, w.scratch); return err })
	group.Go(func() (err error) { w.user, err = userRules(loading); return err })
	group.Go(func() error { last = s.lastListing(w.top); return s.recall(loading, opening, w) })
	if err := group.Wait(); err != nil {
		return State{}, err
	}
	w.repositories[""], w.tracked = outer, make(paths, len(outer.index)*5/4)

	state := State{Head: outer.head, Branch: outer.branch, Commits: []Commit{}}
	var committed map[string]object
	group, loading = errgroup.WithContext(ctx)
	group.Go(func() (err error) { state.Tree, err = s.take(loading, w, last, time.Now()); return err })
	group.Go(func() (err error) {
		if opening != nil {
			state.Commits = outer.git.commits(loading, opening.Head, outer.head)
		}
		if !folder.WithoutClean {
			committed, err = outer.committed(loading)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return State{}, err
	}
	state.NewlyIgnored = w.outermostIgnored()
	if state.Rules, err = s.keepRules(w.now); err != nil || folder.WithoutClean {
		return state, err
	}
	state.Clean, err = w.isClean(ctx, committed)
	return state, err
}

// recall gives the walk the opening's rules and paths.
func (s *Store) recall(ctx context.Context, opening *State, w *walk) (err error) {
	if opening == nil {
		return nil
	}
	if err := s.touchTree(opening.Tree); err != nil {
		return err
	}
	if w.then, err = s.loadRules(opening.Rules); err != nil {
		return err
	}
	objects, err := s.git.list(ctx, string(opening.Tree))
	w.had = make(paths, len(objects)*5/4)
	for name := range objects {
		w.had.add(name)
	}
	return err
}

// listing is the last snapshot of a folder, from which the next takes the ids of files whose stamps are the same.
type listing struct {
	Tree  Tree
	Files []file
}

func listingName(top string) string {
	digest := sha256.Sum256([]byte(top))
	return filepath.Join(seenDir, hex.EncodeToString(digest[:]))
}

// lastListing is empty if there is none to use, and every file is then read.
func (s *Store) lastListing(top string) (last listing) {
	text, err := os.ReadFile(s.path(listingName(top)))
	if err != nil || gob.NewDecoder(bytes.NewReader(text)).Decode(&last) != nil || s.touchTree(last.Tree) != nil {
		return listing{}
	}
	_ = s.touch(listingName(top))
	return last
}

// isSettled reports whether any write after the moment given would change the stamp. A file system
// stamps by a coarse clock: a few milliseconds or, where it keeps only whole seconds, up to two.
func (s stamp) isSettled(at time.Time) bool {
	grain := 100 * time.Millisecond
	if s.Changed%int64(time.Second) == 0 {
		grain = 3 * time.Second
	}
	return s.Changed < at.Add(-grain).UnixNano()
}

// take walks the folder, and stores what differs from the last listing.
func (s *Store) take(ctx context.Context, w *walk, last listing, began time.Time) (Tree, error) {
	w.files = make([]file, 0, len(last.Files))
	if err := w.visit(ctx, workingFolder, w.top, "", filter{}); err != nil {
		return "", err
	}
	gone := make(map[string]*file, len(last.Files))
	for i := range last.Files {
		gone[last.Files[i].Path] = &last.Files[i]
	}
	var unread []*file
	for i := range w.files {
		f := &w.files[i]
		if was := gone[f.Path]; was != nil && was.Stamp == f.Stamp && was.Mode == f.Mode {
			f.ID = was.ID
		} else {
			unread = append(unread, f)
		}
		delete(gone, f.Path)
	}
	if last.Tree != "" && len(unread)+len(gone) == 0 {
		return last.Tree, nil
	}
	tree, err := s.edit(ctx, last.Tree, slices.Collect(maps.Keys(gone)), func(to io.Writer) error {
		buffer := make([]byte, 1<<16)
		for _, f := range unread {
			if err := w.store(f, to, buffer); err != nil {
				return w.problem(f.Path, err)
			}
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	for _, f := range unread {
		if !f.Stamp.isSettled(began) {
			f.Stamp = stamp{}
		}
	}
	var text bytes.Buffer
	if err := gob.NewEncoder(&text).Encode(listing{Tree: tree, Files: w.files}); err != nil {
		return "", err
	}
	return tree, s.write(listingName(w.top), text.Bytes())
}

const maxLink = 4096
