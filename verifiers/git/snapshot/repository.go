package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// repository is a user's repository, seen through a stand-in: a git folder of Readback's own that links to the
// user's objects, refs and index, and has none of their configuration, hooks, attributes or grafts.
type repository struct {
	git git
	// common is the user's git folder, which linked worktrees share.
	common string
	// config is the user's own file, without what it includes.
	config map[string]string
	// head is "" before the first commit, and branch when the head is detached.
	head, branch string
	index        map[string]indexed
}

type indexed struct {
	object
	skipped, conflicted bool
}

// openRepository reads the repository at work. Its stand-in lasts as long as scratch.
func openRepository(ctx context.Context, work string, bounds bounds, scratch string) (*repository, error) {
	own, common, err := gitFolders(work, bounds)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(scratch, "")
	if err != nil {
		return nil, err
	}
	r := &repository{git: git{dir: dir, work: work}, common: common, config: map[string]string{}}
	if err := r.readConfig(ctx); err != nil {
		return nil, err
	}
	if err := r.standIn(own); err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return r.readIndex(ctx) })
	group.Go(func() error { return r.readHead(ctx) })
	group.Go(func() error { return r.checkBorrowed(ctx, bounds) })
	return r, group.Wait()
}

// gitFolders finds the git folder of a work tree, and the one that it shares with other worktrees.
func gitFolders(work string, bounds bounds) (own, common string, err error) {
	dotGit := filepath.Join(work, ".git")
	own = dotGit
	if text, err := readSmall(dotGit); err == nil {
		own = relativeTo(work, strings.TrimPrefix(string(text), "gitdir: "))
	}
	if own, err = filepath.EvalSymlinks(own); err == nil {
		_, err = os.Lstat(filepath.Join(own, "HEAD"))
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return "", "", fmt.Errorf("%s: %w", work, ErrNoRepository)
	} else if err != nil {
		return "", "", err
	}
	common = own
	if text, err := readSmall(filepath.Join(own, "commondir")); err == nil {
		if common, err = filepath.EvalSymlinks(relativeTo(own, string(text))); err != nil {
			return "", "", err
		}
	}
	// A repository that names this folder as one of its worktrees belongs to it, wherever it lies.
	if back, err := readSmall(filepath.Join(own, "gitdir")); err == nil && filepath.Dir(own) == filepath.Join(common, "worktrees") {
		if named, err := filepath.EvalSymlinks(relativeTo(own, string(back))); err == nil && named == dotGit {
			bounds.within = []string{common}
		}
	}
	return own, common, errors.Join(bounds.check(own), bounds.check(common))
}

func relativeTo(dir, line string) string {
	if line = strings.TrimRight(line, "\r\n"); filepath.IsAbs(line) {
		return line
	}
	return filepath.Join(dir, line)
}

// readSmall reads a file of git's or of rules. It follows no link, and waits for no pipe.
func readSmall(name string) ([]byte, error) {
	f, err := os.OpenFile(name, os.O_RDONLY|noFollow|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	const limit = 128 << 20
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%s is not a file of at most %d MiB", name, limit>>20)
	}
	return io.ReadAll(io.LimitReader(f, limit))
}

func (r *repository) readConfig(ctx context.Context) error {
	text, err := readSmall(filepath.Join(r.common, "config"))
	if err != nil {
		return err
	}
	out, err := git{dir: r.git.dir}.feed(ctx, strings.NewReader(string(text)), "config", "--file=-", "--no-includes", "--list", "-z")
	for _, entry := range records(out) {
		key, value, _ := strings.Cut(entry, "\n")
		r.config[key] = strings.ToLower(value)
	}
	return err
}

// borrowedSettings say how data is stored, and with these values can run nothing.
var borrowedSettings = map[string][]string{
	"extensions.objectformat": {"sha256"},
	"extensions.refstorage":   {"reftable"},
	"core.autocrlf":           {"true", "input"},
}

func (r *repository) standIn(own string) error {
	config := "[core]\nrepositoryformatversion = 1\ncommitGraph = false\n"
	for key, harmless := range borrowedSettings {
		if section, name, _ := strings.Cut(key, "."); slices.Contains(harmless, r.config[key]) {
			config += fmt.Sprintf("[%s]\n%s = %s\n", section, name, r.config[key])
		}
	}
	if r.config["extensions.refstorage"] == "reftable" && own != r.common {
		return fmt.Errorf("%s is a linked worktree with its refs in a reftable, which Readback cannot read", r.git.work)
	}
	if err := os.WriteFile(filepath.Join(r.git.dir, "config"), []byte(config), 0o600); err != nil {
		return err
	}
	// Git sets the time of a shared index when it reads one, so those are copied.
	shared, _ := fs.Glob(os.DirFS(own), "sharedindex.*")
	for _, name := range append(shared, "HEAD") {
		text, err := readSmall(filepath.Join(own, name))
		if err == nil {
			err = os.WriteFile(filepath.Join(r.git.dir, name), text, 0o600)
		}
		if err != nil {
			return err
		}
	}
	for name, from := range map[string]string{"index": own, "objects": r.common, "refs": r.common, "packed-refs": r.common, "reftable": r.common, "shallow": r.common} {
		target := filepath.Join(from, name)
		info, err := os.Lstat(target)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err == nil && !info.IsDir() && !info.Mode().IsRegular():
			return fmt.Errorf("%s is a link or a pipe: %w", target, ErrForbidden)
		case err == nil:
			err = os.Symlink(target, filepath.Join(r.git.dir, name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkBorrowed holds the repositories from which this one borrows objects to the bounds.
func (r *repository) checkBorrowed(ctx context.Context, bounds bounds) error {
	if _, err := os.Lstat(filepath.Join(r.common, "objects", "info", "alternates")); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	out, err := r.git.run(ctx, "count-objects", "--verbose")
	for line := range strings.Lines(out) {
		if dir, ok := strings.CutPrefix(line, "alternate: "); ok && err == nil {
			err = bounds.check(strings.TrimSuffix(dir, "\n"))
		}
	}
	return err
}

func (r *repository) readIndex(ctx context.Context) error {
	out, err := r.git.run(ctx, "ls-files", "--stage", "-t", "-z")
	lines := records(out)
	r.index = make(map[string]indexed, len(lines))
	if err != nil {
		return err
	}
	for _, line := range lines {
		facts, name, _ := strings.Cut(line, "\t") // tag, mode, id and stage
		r.index[name] = indexed{
			object:  object{Mode: facts[2:8], ID: facts[9 : len(facts)-2]},
			skipped: facts[0] == 'S', conflicted: facts[len(facts)-1] != '0',
		}
	}
	return nil
}

func (r *repository) readHead(ctx context.Context) error {
	if out, err := r.git.run(ctx, "rev-parse", "HEAD^{commit}", "--symbolic-full-name", "HEAD", "--"); err == nil {
		lines := strings.Split(out, "\n")
		r.head = lines[0]
		if branch, ok := strings.CutPrefix(lines[1], "refs/heads/"); ok {
			r.branch = branch
		}
		return nil
	}
	// Either the branch has no commit yet, or the repository is damaged.
	ref, err := r.git.run(ctx, "symbolic-ref", "HEAD")
	if err != nil {
		return fmt.Errorf("the head of %s cannot be read: %w", r.git.work, err)
	}
	if _, err := r.git.run(ctx, "rev-parse", "--quiet", "--verify", "HEAD"); !saidNo(err) {
		return fmt.Errorf("the head of %s is a commit that cannot be read; try git fsck there", r.git.work)
	}
	r.branch = strings.TrimPrefix(strings.TrimSpace(ref), "refs/heads/")
	return nil
}

// excludes gives the rules of info/exclude.
func (r *repository) excludes() []byte {
	// Rules that cannot be read ignore nothing, which only adds to a snapshot.
	text, _ := readSmall(filepath.Join(r.common, "info", "exclude"))
	return text
}
