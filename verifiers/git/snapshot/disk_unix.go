//go:build unix

package snapshot

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	workingFolder = unix.AT_FDCWD
	noFollow      = unix.O_NOFOLLOW
)

func identify(stat *unix.Stat_t) identity {
	return identity{uint64(stat.Dev), stat.Ino} //nolint:unconvert // the device's type differs between systems
}

func identityOf(name string) (identity, error) {
	var stat unix.Stat_t
	err := unix.Stat(name, &stat)
	return identify(&stat), err
}

func stampOf(stat *unix.Stat_t) stamp {
	return stamp{File: identify(stat), Size: stat.Size, Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano()}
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

// store writes a file as a command of git fast-import, and fills in its id.
func (w *walk) store(f *file, to io.Writer, buffer []byte) error {
	name := filepath.Join(w.top, f.Path)
	var content io.Reader
	var stat unix.Stat_t
	restat := func() error { return unix.Lstat(name, &stat) }
	if f.Mode == modeLink {
		target, err := os.Readlink(name)
		if err != nil {
			return err
		}
		content = strings.NewReader(target)
	} else {
		opened, err := openAt(unix.AT_FDCWD, name, unix.O_NONBLOCK)
		if err != nil {
			return err
		}
		defer func() { _ = opened.Close() }()
		content, restat = opened, func() error { return unix.Fstat(int(opened.Fd()), &stat) }
	}
	// The stamp also shows that this is the file that was listed, and none that a link now leads to.
	unchanged := func() bool { return restat() == nil && stampOf(&stat) == f.Stamp }
	if !unchanged() {
		return ErrChanging
	}
	if stat.Nlink > 1 && w.bounds.privateFiles()[f.Stamp.File] {
		return errPrivate("this hard link")
	}
	hash := sha1.New()
	fmt.Fprintf(hash, "blob %d\x00", f.Stamp.Size)
	fmt.Fprintf(to, "M %s inline %s\ndata %d\n", f.Mode, quote(f.Path), f.Stamp.Size)
	n, err := io.CopyBuffer(io.MultiWriter(hash, to), io.LimitReader(content, f.Stamp.Size), buffer)
	if err == nil && (n != f.Stamp.Size || !unchanged()) {
		err = ErrChanging
	}
	f.ID = hex.EncodeToString(hash.Sum(nil))
	_, end := io.WriteString(to, "\n")
	return errors.Join(err, end)
}
