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
	removed, set, err := s.steps(ctx, tree, other, match)
	if err != nil {
		return "", err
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

// steps turn the matching paths of one tree into those of another: first remove, then set.
func (s *Store) steps(ctx context.Context, from, to Tree, match func(string) bool) (removed []string, set map[string]object, err error) {
	out, err := s.git.run(ctx, "diff-tree", "-r", "-z", "--no-renames", string(from), string(to))
	if err != nil {
		return nil, nil, err
	}
	set = map[string]object{}
	for pair := range slices.Chunk(records(out), 2) {
		facts, name := strings.Fields(pair[0]), pair[1] // both modes, both ids, the status
		if !match(name) {
			continue
		}
		if facts[4] != "A" {
			removed = append(removed, name)
		}
		if facts[4] != "D" {
			set[name] = object{Mode: facts[1], ID: facts[3]}
		}
	}
	return removed, set, nil
}

const emptyTree Tree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

// Empty gives the tree with no files.
func (s *Store) Empty(ctx context.Context) (Tree, error) {
	done, err := s.use(ctx)
	if err != nil {
		return "", err
	}
	defer done()
	return emptyTree, s.keepTree(emptyTree)
}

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
	if err != nil {
		reports, _ := fs.Glob(os.DirFS(s.dir), "fast_import_crash_*")
		for _, name := range reports {
			_ = os.Remove(s.path(name))
		}
	}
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
