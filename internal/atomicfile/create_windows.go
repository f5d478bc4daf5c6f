package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Create starts a file. On Windows its folder decides who may read it.
func Create(path string, _ fs.FileMode) (File, error) { return CreatePrivate(path, filepath.Dir(path)) }

// CreatePrivate starts a file in scratch, a folder on the same disk. That folder decides who may read it.
func CreatePrivate(path, scratch string) (File, error) {
	file, err := os.CreateTemp(scratch, "."+filepath.Base(path))
	return pending{file, path}, err
}

type pending struct {
	*os.File
	path string
}

func (p pending) CloseAtomicallyReplace() error {
	if err := errors.Join(p.Sync(), p.Close()); err != nil {
		return err
	}
	return os.Rename(p.Name(), p.path)
}

func (p pending) Cleanup() error {
	_ = p.Close() // it may be closed already
	if err := os.Remove(p.Name()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
