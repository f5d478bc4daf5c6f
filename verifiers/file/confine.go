package file

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/system"
	"github.com/readback/readback/verifiers/reading"
)

var errPrivate = reading.Unresolvedf(readback.ReasonAuth, "the path leads into Readback's own data or secrets, which no contract may read")

// locate gives the root that holds path, and the path within it.
func (r *reader) locate(path string) (root, name string, err error) {
	switch {
	case len(r.roots) == 0:
		return "", "", reading.Unresolvedf(readback.ReasonAuth, "no folder is open to file sources; name one with --file-root")
	case !filepath.IsAbs(path) && len(r.roots) > 1:
		return "", "", reading.Unresolvedf(readback.ReasonIncomplete, "%s could be under any of %d file roots; write the path in full", path, len(r.roots))
	case !filepath.IsAbs(path):
		path = filepath.Join(absolute(r.roots[0]), path)
	}
	// The innermost root counts: if it is missing, an outer one must not report that the file is.
	for _, candidate := range r.roots {
		dir := absolute(candidate)
		if rel, err := filepath.Rel(dir, path); candidate != "" && err == nil && filepath.IsLocal(rel) && len(dir) > len(root) {
			root, name = dir, rel
		}
	}
	if root == "" {
		return "", "", reading.Unresolvedf(readback.ReasonAuth, "%s is not under a folder that --file-root names", path)
	}
	return root, name, nil
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// open gives neither a file nor an error if the file provably does not exist: its folder is there, and does not hold it.
func (r *reader) open(path string) (*os.File, error) { return r.openAs(path, 0) }

// openAs is open for a plain file or, with fs.ModeDir, for a folder.
func (r *reader) openAs(path string, kind fs.FileMode) (*os.File, error) {
	dir, name, err := r.locate(path)
	if err != nil {
		return nil, err
	}
	var root *os.Root
	if dir, err = filepath.EvalSymlinks(dir); err == nil {
		root, err = os.OpenRoot(dir)
	}
	if err != nil {
		return nil, reading.Unresolvedf(readback.ReasonUnreachable, "the file root cannot be opened: %v", err)
	}
	defer func() { _ = root.Close() }()
	private, err := r.privateFolders()
	if err != nil {
		return nil, err
	}
	for above := dir; ; above = filepath.Dir(above) {
		if info, err := os.Stat(above); err != nil || private.holds(info) {
			return nil, errPrivate
		}
		if above == filepath.Dir(above) {
			break
		}
	}

	// Of a path that is not there, the part that is must pass the same checks.
	present := name
	for ; ; present = filepath.Dir(present) {
		if _, err = root.Lstat(present); present == "." || !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			break
		}
	}
	if _, err = root.Stat(present); errors.Is(err, fs.ErrPermission) {
		return nil, err
	} else if err != nil {
		return nil, reading.Unresolvedf(readback.ReasonUnreachable, "%s cannot be followed; a link must be relative, and lead to something under the file root: %v", path, err)
	}
	resolved, err := filepath.EvalSymlinks(filepath.Join(dir, present))
	if err == nil {
		resolved, err = filepath.Rel(dir, resolved)
	}
	if err != nil {
		return nil, err
	}
	f, err := private.descend(root, strings.Split(resolved, string(filepath.Separator)), present == name, kind)
	if err != nil {
		return nil, err
	}
	if f == nil {
		// A folder that is missing may be one that is not mounted, or a slip in the path.
		if folder, err := root.Stat(present); err != nil || !folder.IsDir() || present != filepath.Dir(name) {
			return nil, reading.Unresolvedf(readback.ReasonUnreachable,
				"there is no folder %s, so nothing is known of the file; check the path or, to show that a folder is gone, name the folder itself", filepath.Dir(path))
		}
		return nil, nil
	}
	if kind != fs.ModeDir && r.isLinkedPrivately(f) {
		return nil, errors.Join(errPrivate, f.Close())
	}
	return f, nil
}

// folders are known by identity, as one folder has many names.
type folders []fs.FileInfo

func (r *reader) privateFolders() (folders, error) {
	var private folders
	for _, dir := range r.private {
		if info, err := os.Stat(dir); err == nil {
			private = append(private, info)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return private, nil
}

func (f folders) holds(info fs.FileInfo) bool {
	return slices.ContainsFunc(f, func(folder fs.FileInfo) bool { return os.SameFile(folder, info) })
}

// descend walks a path that had no links, and opens its end if wanted. Each step is
// checked on what was opened, so that a link put there meanwhile leads nowhere.
func (f folders) descend(dir *os.Root, names []string, wanted bool, kind fs.FileMode) (*os.File, error) {
	seen, err := dir.Lstat(names[0])
	switch {
	case err != nil:
		return nil, err
	case f.holds(seen):
		return nil, errPrivate
	case len(names) > 1:
		// The final "." keeps a FIFO from being opened in the folder's place.
		inner, err := dir.OpenRoot(names[0] + "/.")
		if err != nil {
			return nil, err
		}
		defer func() { _ = inner.Close() }()
		if opened, err := inner.Stat("."); err != nil || !os.SameFile(seen, opened) {
			return nil, errChanging
		}
		return f.descend(inner, names[1:], wanted, kind)
	case !wanted:
		return nil, nil
	case kind == fs.ModeDir && !seen.IsDir():
		return nil, reading.Unresolvedf(readback.ReasonWrongType, "%s is not a folder; for one file, write path in place of list", names[0])
	case seen.Mode().Type() != kind:
		return nil, reading.Unresolvedf(readback.ReasonWrongType, "%s is a folder, a pipe or a device, not a file", names[0])
	}
	file, err := dir.OpenFile(names[0], os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if opened, err := file.Stat(); err != nil || !os.SameFile(seen, opened) {
		return nil, errors.Join(errChanging, file.Close())
	}
	return file, nil
}

// isLinkedPrivately reports whether the file is a hard link to one in a private folder.
func (r *reader) isLinkedPrivately(f *os.File) bool {
	info, err := f.Stat()
	if err != nil {
		return true
	}
	if system.HasOneName(info) {
		return false
	}
	return slices.ContainsFunc(r.private, func(dir string) bool {
		return dir != "" && fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, _ error) error {
			if other, err := os.Stat(filepath.Join(dir, name)); err == nil && os.SameFile(info, other) {
				return errPrivate
			}
			return nil
		}) != nil
	})
}
