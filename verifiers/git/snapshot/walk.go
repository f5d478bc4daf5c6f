package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// stamp changes whenever a file does: a program can put back a file's size and time of modification, but not its time of change.
type stamp struct {
	File              identity
	Size              int64
	Modified, Changed int64
}

func stampOf(stat *unix.Stat_t) stamp {
	return stamp{File: identify(stat), Size: stat.Size, Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano()}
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

// openAt opens a name in a folder, and never follows a link.
func openAt(dir int, name string, flags int) (*os.File, error) {
	for {
		fd, err := unix.Openat(dir, name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err == nil {
			return os.NewFile(uintptr(fd), name), nil
		} else if !errors.Is(err, unix.EINTR) {
			return nil, err
		}
	}
}

// problem names the path at which a call failed. What is gone, or of another kind, was listed a moment ago.
func (w *walk) problem(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) {
		err = ErrChanging
	}
	return fmt.Errorf("%s: %w", filepath.Join(w.top, name), err)
}

// visit lists the folder that is called name in parent. Its path from the top is folder: "" or ending in "/".
func (w *walk) visit(ctx context.Context, parent int, name, folder string, f filter) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	dir, err := openAt(parent, name, unix.O_DIRECTORY)
	if err != nil {
		return w.problem(folder, err)
	}
	defer func() { _ = dir.Close() }()
	fd := int(dir.Fd())
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return w.problem(folder, err)
	} else if w.bounds.private[identify(&stat)] {
		return nil
	}
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return w.problem(folder, err)
	}
	if f, err = w.enter(ctx, folder, names, f); err != nil {
		return err
	}
	for _, name := range names {
		if name == ".git" {
			continue
		}
		full := folder + name
		if err := unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return w.problem(full, err)
		}
		switch kind := stat.Mode & unix.S_IFMT; {
		case w.leavesOut(f, full, kind == unix.S_IFDIR):
		case kind == unix.S_IFDIR:
			err = w.visit(ctx, fd, name, full+"/", f)
		case kind == unix.S_IFLNK:
			err = w.add(full, modeLink, &stat)
		case kind == unix.S_IFREG && stat.Mode&0o100 != 0:
			err = w.add(full, modeExecutable, &stat)
		case kind == unix.S_IFREG:
			err = w.add(full, modeFile, &stat)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) add(name, mode string, stat *unix.Stat_t) error {
	if w.bytes += stat.Size; w.bytes > maxBytes || len(w.files) == maxFiles {
		return fmt.Errorf("%s has more than %d files or %d GiB that git does not ignore: %w", w.top, maxFiles, maxBytes>>30, ErrTooLarge)
	}
	if w.bounds.private[identify(stat)] {
		return errPrivate(filepath.Join(w.top, name))
	}
	w.files = append(w.files, file{Path: name, Mode: mode, Stamp: stampOf(stat)})
	return nil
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
