package snapshot

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// Git's modes.
const (
	modeFile       = "100644"
	modeExecutable = "100755"
	modeLink       = "120000"
	modeSubmodule  = "160000"
)

// The limits of a snapshot.
const (
	maxFiles = 500_000
	maxBytes = 4 << 30
)

// object is what a tree or an index holds at a path.
type object struct{ Mode, ID string }

func (g git) list(ctx context.Context, tree string) (map[string]object, error) {
	// A small tree that names one subtree over and over lists without end.
	const maxListing = maxFiles * 256
	var out strings.Builder
	err := g.stream(ctx, nil, func(from io.Reader) error {
		n, err := io.Copy(&out, io.LimitReader(from, maxListing))
		if n == maxListing {
			return fmt.Errorf("tree %s: %w", tree, ErrTooLarge)
		}
		return err
	}, "ls-tree", "-r", "-z", tree)
	if err != nil {
		return nil, err
	}
	lines := records(out.String())
	objects := make(map[string]object, len(lines))
	for _, line := range lines {
		facts, name, _ := strings.Cut(line, "\t")
		objects[name] = object{Mode: facts[:len(modeFile)], ID: facts[strings.LastIndexByte(facts, ' ')+1:]}
	}
	return objects, nil
}

// Paths gives the files of a tree, in order.
func (s *Store) Paths(ctx context.Context, tree Tree) ([]string, error) {
	done, err := s.use(ctx, tree)
	if err != nil {
		return nil, err
	}
	defer done()
	objects, err := s.git.list(ctx, string(tree))
	return slices.Sorted(maps.Keys(objects)), err
}

// Overlay gives tree with the matching paths as they are in other, whether added, changed or removed.
// Where a file of one is a folder of the other, the matching path wins.
func (s *Store) Overlay(ctx context.Context, tree, other Tree, match func(path string) bool) (Tree, error) {
	done, err := s.use(ctx, tree, other)
	if err != nil {
		return "", err
	}
	defer done()
	out, err := s.git.run(ctx, "diff-tree", "-r", "-z", "--no-renames", string(tree), string(other))
	if err != nil {
		return "", err
	}
	var removed []string
	set := map[string]object{}
	for pair := range slices.Chunk(records(out), 2) {
		facts, name := strings.Fields(pair[0]), pair[1] // both modes, both ids, the status
		switch {
		case !match(name):
		case facts[4] == "D":
			removed = append(removed, name)
		default:
			set[name] = object{Mode: facts[1], ID: facts[3]}
		}
	}
	if len(removed)+len(set) == 0 {
		return tree, nil
	}
	return s.edit(ctx, tree, removed, func(to io.Writer) error {
		for name, o := range set {
			fmt.Fprintf(to, "M %s %s %s\n", o.Mode, o.ID, quote(name))
		}
		return nil
	})
}

const emptyTree Tree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

// edit makes a tree from base, which may be "", without the removed paths and with the
// files that set writes as commands of git fast-import.
func (s *Store) edit(ctx context.Context, base Tree, removed []string, set func(io.Writer) error) (Tree, error) {
	input, pipe := io.Pipe()
	written := make(chan error, 1)
	go func() {
		to := bufio.NewWriterSize(pipe, 1<<16)
		// Only the commit's tree is wanted: the reset leaves its ref unwritten.
		fmt.Fprint(to, "commit refs/unwritten\ncommitter Readback <> 0 +0000\ndata 0\n")
		if base != "" && base != emptyTree {
			fmt.Fprintf(to, "M 040000 %s \"\"\n", base)
		}
		for _, name := range removed {
			fmt.Fprintf(to, "D %s\n", quote(name))
		}
		err := set(to)
		if err == nil {
			fmt.Fprint(to, "ls \"\"\n\nreset refs/unwritten\n\ndone\n")
			err = to.Flush()
		}
		written <- err
		_ = pipe.Close()
	}()
	out, err := s.git.feed(ctx, input, "fast-import", "--quiet", "--done", "--depth=0")
	_ = input.Close()
	if cause := <-written; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return "", cause
	}
	if err != nil {
		return "", err
	}
	facts := strings.Fields(out)
	if len(facts) < 3 || facts[1] != "tree" {
		return "", fmt.Errorf("git fast-import answered %q, and named no tree", out)
	}
	return Tree(facts[2]), s.keepTree(Tree(facts[2]))
}

// Checkout writes a tree's files into dir, which must be empty or not there. They are the bytes that were
// read, as no attribute applies. No .git is written, and a remote's submodule is an empty folder.
func (s *Store) Checkout(ctx context.Context, tree Tree, dir string) error {
	done, err := s.use(ctx, tree)
	if err != nil {
		return err
	}
	defer done()
	objects, err := s.git.list(ctx, string(tree))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()

	var names []string
	var ids strings.Builder
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		if !fs.ValidPath(strings.ToValidUTF8(name, "_")) || strings.Contains("/"+strings.ToLower(name)+"/", "/.git/") {
			return fmt.Errorf("tree %s has a file named %q, which is not safe to write", tree, name)
		}
		if objects[name].Mode == modeSubmodule {
			if err := root.MkdirAll(name, 0o755); err != nil {
				return err
			}
			continue
		}
		names = append(names, name)
		ids.WriteString(objects[name].ID + "\n")
	}
	return s.git.stream(ctx, strings.NewReader(ids.String()), func(out io.Reader) error {
		c := copier{from: bufio.NewReaderSize(out, 1<<16), root: root}
		defer c.leave()
		for _, name := range names {
			if err := c.next(name, objects[name].Mode); err != nil {
				return fmt.Errorf("writing %s of tree %s: %w", name, tree, err)
			}
		}
		return nil
	}, "cat-file", "--batch", "--buffer")
}

// copier writes the output of git cat-file --batch to files.
type copier struct {
	from  *bufio.Reader
	root  *os.Root
	bytes int64
	// The folder of the last file stays open for the next.
	folder string
	open   *os.Root
}

func (c *copier) leave() {
	if c.open != nil {
		_ = c.open.Close()
	}
}

func (c *copier) next(name, mode string) error {
	var id string
	var size int64
	if _, err := fmt.Fscanf(c.from, "%s blob %d\n", &id, &size); err != nil {
		return fmt.Errorf("the store does not have it: %w", err)
	}
	if c.bytes += size; c.bytes > maxBytes {
		return ErrTooLarge
	}
	if folder := path.Dir(name); folder != c.folder {
		c.leave()
		err := c.root.MkdirAll(folder, 0o755)
		if err != nil {
			return err
		}
		if c.open, err = c.root.OpenRoot(folder); err != nil {
			return err
		}
		c.folder = folder
	}
	if err := c.write(path.Base(name), mode, size); err != nil {
		return err
	}
	_, err := c.from.Discard(len("\n"))
	return err
}

func (c *copier) write(name, mode string, size int64) error {
	if mode == modeLink {
		var target strings.Builder
		if size > maxLink {
			return ErrTooLarge
		}
		if _, err := io.CopyN(&target, c.from, size); err != nil {
			return err
		}
		return c.open.Symlink(target.String(), name)
	}
	perm := fs.FileMode(0o644)
	if mode == modeExecutable {
		perm = 0o755
	}
	f, err := c.open.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	for err == nil && size > 0 {
		var part []byte
		if part, err = c.from.Peek(int(min(size, int64(c.from.Size())))); err == nil {
			_, err = f.Write(part)
			_, _ = c.from.Discard(len(part))
			size -= int64(len(part))
		}
	}
	return errors.Join(err, f.Close())
}
