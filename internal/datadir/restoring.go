package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const (
	// Restored marks a folder that came from a backup, until a server first starts on it. It has the restored store's name.
	Restored = "restored"

	restoringFile = "restoring"
	// lostAndFound is at the root of a new volume, and belongs to the file system.
	lostAndFound = "lost+found"
)

// CheckWhole refuses a folder whose restore did not finish.
func (d Dir) CheckWhole() error {
	if _, err := os.Stat(d.Path(restoringFile)); err == nil {
		return fmt.Errorf("a restore into %s did not finish; empty the folder, and restore again", d)
	}
	return nil
}

// Fill has fill write into a new or empty folder, which no server can use meanwhile. If fill fails, the folder is
// left as it was found. If the process dies, it stays marked as unfinished. The folder itself may be a mount point.
func Fill(ctx context.Context, path string, fill func(Dir) error) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	d := Dir(path)
	existed := d.Has("")
	if err := d.checkEmpty(); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	unlock, err := d.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	// Another process may have come and gone before the lock was taken.
	if err := d.checkEmpty(); err != nil {
		return err
	}
	if err = d.fill(fill); err == nil {
		return nil
	}
	if err = errors.Join(err, d.empty()); !existed {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

func (d Dir) fill(fill func(Dir) error) error {
	if err := d.Write(restoringFile, nil); err != nil {
		return err
	}
	if _, err := Open(string(d)); err != nil {
		return err
	}
	if err := fill(d); err != nil {
		return err
	}
	if err := os.Remove(d.Path(restoringFile)); err != nil {
		return err
	}
	return errors.Join(SyncFolder(string(d)), SyncFolder(filepath.Dir(string(d))))
}

func (d Dir) contents() ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		return e.Name() == lostAndFound || e.Name() == lockFile
	}), err
}

func (d Dir) checkEmpty() error {
	entries, err := d.contents()
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty: it has %s. A restore replaces nothing; move the folder aside, or name another with --data", d, entries[0].Name())
	}
	return err
}

// empty removes the mark last, so that a folder which cannot be emptied stays unusable.
func (d Dir) empty() error {
	entries, err := d.contents()
	for _, e := range entries {
		if e.Name() != restoringFile {
			err = errors.Join(err, os.RemoveAll(d.Path(e.Name())))
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(d.Path(restoringFile)), os.Remove(d.Path(lockFile)))
}
