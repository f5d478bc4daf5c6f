package command

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/readback/readback/verifiers/git/snapshot"
)

// maxCacheBytes is the size past which a cache starts again.
const maxCacheBytes = 8 << 30

const bytecodeVariable = "PYTHONPYCACHEPREFIX"

// cacheVariables lead compilers to their folders in a cache.
var cacheVariables = []string{"GOCACHE", "CARGO_TARGET_DIR", bytecodeVariable}

// A cache holds what compilers built for one repository. Code under test can write to it, so each command's
// writes are undone before the next command, unless a run has since opened on the tree that made them.
type cache struct {
	dir  string
	kept map[string]keptFile
	// writer is the tree whose writes are neither kept nor undone.
	writer snapshot.Tree
}

type keptFile struct {
	stamp    stamp
	mode     fs.FileMode
	modified time.Time
	digest   [sha256.Size]byte
}

// lend gives the folders, by variable, with nothing in them that was not kept.
func (c *cache) lend(to snapshot.Tree) (map[string]string, error) {
	if c.writer != "" {
		if err := c.sift(c.restore); err != nil {
			return nil, err
		}
	}
	c.writer = to
	folders := map[string]string{}
	for _, name := range cacheVariables {
		folders[name] = filepath.Join(c.dir, name)
		if err := os.MkdirAll(folders[name], 0o700); err != nil {
			return nil, err
		}
	}
	return folders, nil
}

// restore reports whether a file is as it was kept. Go stamps what it reads, so the stamp alone does not tell.
func (c *cache) restore(path string, now keptFile) (bool, error) {
	then, known := c.kept[path]
	if !known || then.mode != now.mode || now.mode.IsDir() || then.stamp == now.stamp {
		return known && then.mode == now.mode, nil
	}
	if then.stamp.size != now.stamp.size {
		return false, nil
	}
	digest, err := digestOf(path)
	if err != nil || digest != then.digest {
		return false, err
	}
	if err := os.Chtimes(path, time.Time{}, then.modified); err != nil {
		return false, err
	}
	then.stamp, err = stampOf(path)
	c.kept[path] = then
	return true, err
}

// keep accepts what the last command wrote, but for the files that spoil.
func (c *cache) keep(spoils func(path string) bool) error {
	kept, size := map[string]keptFile{}, int64(0)
	err := c.sift(func(path string, now keptFile) (_ bool, err error) {
		if !now.mode.IsDir() {
			if size += now.stamp.size; spoils(path) || size > maxCacheBytes {
				return false, nil
			} else if then := c.kept[path]; then.stamp == now.stamp {
				now.digest = then.digest
			} else if now.digest, err = digestOf(path); err != nil {
				return false, err
			}
		}
		kept[path] = now
		return true, nil
	})
	switch {
	case err != nil:
	case size > maxCacheBytes:
		c.kept = nil
	default:
		c.kept, c.writer = kept, ""
	}
	return err
}

// sift removes all but the plain files and folders that stay.
func (c *cache) sift(stays func(path string, now keptFile) (bool, error)) error {
	return filepath.WalkDir(c.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		now, stay := keptFile{mode: info.Mode(), modified: info.ModTime()}, false
		if now.stamp, err = stampOf(path); err == nil && (now.mode.IsRegular() && now.mode&0o400 != 0 || now.mode.IsDir() && now.mode&0o700 == 0o700) {
			stay, err = stays(path, now)
		}
		if err != nil || stay {
			return err
		}
		if err := removeAll(path); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
}

func digestOf(path string) (digest [sha256.Size]byte, _ error) {
	f, err := os.Open(path)
	if err != nil {
		return digest, err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return [sha256.Size]byte(hash.Sum(nil)), errors.Join(err, f.Close())
}

// removeAll also removes folders that a command left without permissions.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // what stays shut fails below
		}
		return nil
	})
	return os.RemoveAll(path)
}
