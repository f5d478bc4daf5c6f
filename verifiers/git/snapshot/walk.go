package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// stamp changes whenever a file does: a program can put back a file's size and time of modification, but not its time of change.
type stamp struct {
	File              identity
	Size              int64
	Modified, Changed int64
}

// file is one file or link of a folder. The walk leaves ID to be filled in.
type file struct {
	Path, Mode, ID string
	Stamp          stamp
}

// walk lists the files that belong in a snapshot. It leaves one out only if no index tracks it, the opening's
// snapshot did not have it, and both today's rules and the opening's ignore it. So no edit of the rules hides a change.
type walk struct {
	top     string
	bounds  bounds
	scratch string
	user    []byte
	// then is nil at opening.
	then rules
	// No rule can leave out what an index tracks, or what the opening's snapshot had.
	tracked, had paths

	files []file
	bytes int64
	now   rules
	// repositories has the outer one at "", and nested ones at their folders.
	repositories map[string]*repository
	// newlyIgnored are the files that git would ignore, and that only the opening keeps in.
	newlyIgnored map[string]bool
}

// paths has files, and their folders with a final "/".
type paths map[string]bool

func (p paths) has(name string, isFolder bool) bool { return p[name] || isFolder && p[name+"/"] }

func (p paths) add(name string) {
	p[name] = true
	for end := len(name); ; {
		if end = strings.LastIndexByte(name[:end], '/'); end < 0 || p[name[:end+1]] {
			return
		}
		p[name[:end+1]] = true
	}
}

// filter applies both sets of rules in one folder.
type filter struct{ now, then ignorer }

func (w *walk) leavesOut(f filter, name string, isFolder bool) bool {
	if w.tracked.has(name, isFolder) || !f.now.ignores(name, isFolder) {
		return false
	}
	if w.then == nil || !w.had.has(name, isFolder) && f.then.ignores(name, isFolder) {
		return true
	}
	w.newlyIgnored[name] = true
	return false
}

// outermostIgnored names a newly ignored folder in place of its files, and leaves out one that has none.
func (w *walk) outermostIgnored() (names []string) {
	for _, f := range w.files {
		outermost := ""
		for name := f.Path; name != "." && len(w.newlyIgnored) > 0; name = path.Dir(name) {
			if w.newlyIgnored[name] {
				outermost = name
			}
		}
		if outermost != "" {
			names = append(names, outermost)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// problem names the path at which a call failed. What is gone, or of another kind, was listed a moment ago.
func (w *walk) problem(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.ENOTDIR) {
		err = ErrChanging
	}
	return fmt.Errorf("%s: %w", filepath.Join(w.top, name), err)
}

// enter reads a folder's own rules, and its repository if it is the top of one.
func (w *walk) enter(ctx context.Context, folder string, names []string, f filter) (filter, error) {
	var own folderRules
	var texts [][]byte
	if folder != "" && slices.Contains(names, ".git") {
		nested, err := openRepository(ctx, filepath.Join(w.top, folder), w.bounds, w.scratch)
		if err == nil {
			w.repositories[folder] = nested
		} else if !errors.Is(err, ErrNoRepository) {
			return f, err
		}
	}
	if r := w.repositories[folder]; r != nil {
		for name := range r.index {
			w.tracked.add(folder + name)
		}
		own.Top, texts = true, [][]byte{w.user, r.excludes()}
	}
	if slices.Contains(names, ".gitignore") {
		// Git too takes no rules from a link.
		text, _ := readSmall(filepath.Join(w.top, folder, ".gitignore"))
		texts = append(texts, text)
	}
	if own.Text = bytes.Join(texts, []byte("\n")); len(texts) > 0 {
		w.now[folder] = own
	}
	f.now = f.now.enter(folder, own)
	if w.then != nil {
		then, known := w.then[folder]
		if !known && !w.had[folder] && !w.tracked[folder] && slices.Contains(selfIgnoring, path.Base(folder)) {
			then = own
		}
		f.then = f.then.enter(folder, then)
	}
	return f, nil
}
