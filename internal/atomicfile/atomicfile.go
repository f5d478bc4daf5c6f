// Package atomicfile writes files that appear whole or not at all. It is renameio, with a stand-in for Windows.
package atomicfile

import (
	"errors"
	"io"
	"io/fs"
)

// A File is written under another name until it is complete.
type File interface {
	io.Writer
	// CloseAtomicallyReplace syncs the file, and gives it its name.
	CloseAtomicallyReplace() error
	// Cleanup removes the file, unless it has been given its name.
	Cleanup() error
}

// Write replaces a file, as [Create] does.
func Write(path string, data []byte, perm fs.FileMode) error {
	file, err := Create(path, perm)
	if err != nil {
		return err
	}
	return fill(file, data)
}

// WritePrivate replaces a file, as [CreatePrivate] does.
func WritePrivate(path, scratch string, data []byte) error {
	file, err := CreatePrivate(path, scratch)
	if err != nil {
		return err
	}
	return fill(file, data)
}

func fill(file File, data []byte) error {
	_, err := file.Write(data)
	if err == nil {
		err = file.CloseAtomicallyReplace()
	}
	return errors.Join(err, file.Cleanup())
}
