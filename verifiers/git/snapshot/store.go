// Package snapshot keeps the states of folders and remote repositories in a git object store of Readback's own.
//
// Start at [Store.Read], which gives a folder's [State], and [Store.Fetch], which gives a remote's. Both name a [Tree],
// which can be compared, combined with another and written out.
//
// The user's repository is only ever data. Its files are read by this package, byte for byte, and git never runs with
// its configuration, so nothing that it configures can run, and nothing that it says of itself can hide a change.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/gofrs/flock"

	"github.com/readback/readback/internal/atomicfile"
	"github.com/readback/readback/internal/system"
)

// Tree is the id of a git tree in a store. Equal files give equal ids, in any store.
type Tree string

// The errors on which callers branch.
var (
	ErrMissing   = errors.New("the snapshot is not in this store: another worker took it, or it was pruned")
	ErrForbidden = errors.New("it may not be read")
	ErrTooLarge  = errors.New("it is too large for a snapshot")
	ErrChanging  = errors.New("it changed while it was being read")

	ErrNoRepository = errors.New("it is not the top of a git repository")
	ErrNotGit       = errors.New("it is no git server, or it wants a sign-in; check the url and the token")
	ErrNoRef        = errors.New("the remote has no such branch or tag")
)

// The store is a bare repository. Beside git's own folders it has these.
const (
	treeRefs   = "refs/trees"   // a loose ref for each snapshot, whose time is that of its last use
	remoteRefs = "refs/fetched" // likewise for each commit that was fetched, by remote
	rulesDir   = "rules"        // ignore rules, by digest
	seenDir    = "seen"         // the last listing of each folder
	scratchDir = "scratch"
)

const storeConfig = `[core]
	repositoryformatversion = 0
	bare = true
	quotePath = false
	compression = 1
	fsync = objects
	fsyncMethod = batch
[gc]
	auto = 0
[maintenance]
	auto = false
`

var objectID = regexp.MustCompile(`^[0-9a-f]{40}([0-9a-f]{24})?$`)

// Store is safe for concurrent use, also by several processes.
type Store struct {
	dir string
	git git
}

// Open makes the store in dir, if it is not there yet.
func Open(dir string) (*Store, error) {
	if system.Windows {
		return nil, fmt.Errorf("reading a git repository %w", system.ErrWindows)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, git: git{dir: dir}}
	for _, sub := range []string{"objects/pack", treeRefs, remoteRefs, rulesDir, seenDir, scratchDir} {
		if err := os.MkdirAll(s.path(sub), 0o700); err != nil {
			return nil, err
		}
	}
	for name, text := range map[string]string{"config": storeConfig, "HEAD": "ref: refs/heads/none\n"} {
		if there, _ := os.ReadFile(s.path(name)); string(there) != text {
			if err := s.write(name, []byte(text)); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

func (s *Store) path(names ...string) string {
	return filepath.Join(append([]string{s.dir}, names...)...)
}

func (s *Store) write(name string, data []byte) error {
	return atomicfile.WritePrivate(s.path(name), s.path(scratchDir), data)
}

// touch notes a use, and fails with ErrMissing if there is nothing to use.
func (s *Store) touch(name string) error {
	now := time.Now()
	err := os.Chtimes(s.path(name), now, now)
	if errors.Is(err, fs.ErrNotExist) {
		return ErrMissing
	}
	return err
}

// keep writes a file whose name settles its content, or notes another use of it.
func (s *Store) keep(name string, data []byte) error {
	if err := s.touch(name); !errors.Is(err, ErrMissing) {
		return err
	}
	return s.write(name, data)
}

func (s *Store) keepTree(tree Tree) error {
	return s.keep(filepath.Join(treeRefs, string(tree)), []byte(tree+"\n"))
}

func (s *Store) touchTree(tree Tree) error {
	if !objectID.MatchString(string(tree)) {
		return fmt.Errorf("%q is not the id of a tree", tree)
	}
	if err := s.touch(filepath.Join(treeRefs, string(tree))); err != nil {
		return fmt.Errorf("tree %s: %w", tree, err)
	}
	return nil
}

// use keeps pruning away until done is called, and fails unless the store has the trees.
func (s *Store) use(ctx context.Context, trees ...Tree) (done func(), err error) {
	lock := flock.New(s.path("lock"))
	if _, err := lock.TryRLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, err
	}
	done = func() { _ = lock.Close() }
	for _, tree := range trees {
		if err := s.touchTree(tree); err != nil {
			done()
			return nil, err
		}
	}
	return done, nil
}
