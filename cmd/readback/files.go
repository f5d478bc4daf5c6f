package main

import (
	"errors"
	"fmt"
	"io"
	"os"
)

func errFileTooLarge(path string, limit int64) error {
	return fmt.Errorf("%s is over the limit of %d MiB", path, limit>>20)
}

// openInput opens a file, or standard input for "-", which done leaves open.
func openInput(path string) (file *os.File, done func(), err error) {
	if path == "-" {
		return os.Stdin, func() {}, nil
	}
	file, err = os.Open(path)
	return file, func() { _ = file.Close() }, err
}

// readFile reads what [openInput] opens. It stops just past limit, for the reader's own refusal.
func readFile(path string, limit int64) ([]byte, error) {
	file, done, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer done()
	return io.ReadAll(io.LimitReader(file, limit+1))
}

// readWhole is [readFile] for a reader that has no refusal of its own.
func readWhole(path string, limit int64) ([]byte, error) {
	data, err := readFile(path, limit)
	if int64(len(data)) > limit {
		return nil, errFileTooLarge(path, limit)
	}
	return data, err
}

// createFile writes a private file whole or not at all. It replaces none, and fails with [os.ErrExist].
func createFile(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
