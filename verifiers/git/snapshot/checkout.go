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
	return s.writeOut(ctx, tree, objects, root)
}

// Update turns an untouched [Store.Checkout] of from into one of to.
func (s *Store) Update(ctx context.Context, dir string, from, to Tree) error {
	done, err := s.use(ctx, from, to)
	if err != nil {
		return err
	}
	defer done()
	removed, set, err := s.steps(ctx, from, to, func(string) bool { return true })
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for _, name := range removed {
		if err := root.Remove(name); err != nil {
			return err
		}
		// Only an empty folder can be removed, and a tree has none.
		for name = path.Dir(name); name != "." && root.Remove(name) == nil; {
			name = path.Dir(name)
		}
	}
	return s.writeOut(ctx, to, set, root)
}

func (s *Store) writeOut(ctx context.Context, tree Tree, objects map[string]object, root *os.Root) error {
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
