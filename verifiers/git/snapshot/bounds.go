package snapshot

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
)

// identity tells a file or folder under any of its names.
type identity struct{ Device, Inode uint64 }

// bounds say where a reading may go.
type bounds struct {
	within  []string
	private map[identity]bool
	// privateFiles are all that is in the private folders. They are listed only when a hard link is met.
	privateFiles func() map[identity]bool
}

func newBounds(within, private []string) bounds {
	b := bounds{private: map[identity]bool{}}
	for _, dir := range within {
		if dir, err := resolve(dir); err == nil {
			b.within = append(b.within, dir)
		}
	}
	add := func(to map[identity]bool, name string) {
		if id, err := identityOf(name); err == nil {
			to[id] = true
		}
	}
	for _, dir := range private {
		add(b.private, dir)
	}
	b.privateFiles = sync.OnceValue(func() map[identity]bool {
		files := map[identity]bool{}
		for _, dir := range private {
			if dir, err := resolve(dir); err == nil {
				_ = filepath.WalkDir(dir, func(name string, _ fs.DirEntry, _ error) error { add(files, name); return nil })
			}
		}
		return files
	})
	return b
}

func resolve(name string) (string, error) {
	if name == "" {
		return "", fs.ErrNotExist
	}
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}

// check fails unless dir is within the bounds, and in no private folder.
func (b bounds) check(dir string) error {
	resolved, err := resolve(dir)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(b.within, func(root string) bool {
		rel, err := filepath.Rel(root, resolved)
		return err == nil && filepath.IsLocal(rel)
	}) {
		return errOutside(dir)
	}
	for above := resolved; above != filepath.Dir(above); above = filepath.Dir(above) {
		if id, err := identityOf(above); err != nil || b.private[id] {
			return errPrivate(dir)
		}
	}
	return nil
}

func errPrivate(name string) error {
	return fmt.Errorf("%s leads into Readback's own data or secrets, so %w", name, ErrForbidden)
}

// locate gives a folder's path without links. Of one that is out of bounds, it does not tell whether it is there.
func (b bounds) locate(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	present := dir
	for _, err := resolve(present); err != nil && present != filepath.Dir(present); _, err = resolve(present) {
		present = filepath.Dir(present)
	}
	if err := b.check(present); err != nil && present != dir {
		return "", errOutside(dir)
	} else if err != nil {
		return "", err
	}
	return resolve(dir)
}

func errOutside(dir string) error {
	return fmt.Errorf("%s is not under a folder that --file-root names, so %w", dir, ErrForbidden)
}
