package sql

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/util/vfsutil"
	"github.com/ncruces/go-sqlite3/vfs"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers/file"
	"github.com/readback/readback/verifiers/reading"
)

// readOnlyFiles opens every file for reading only, and makes and deletes none.
type readOnlyFiles struct{ vfs.VFSFilename }

const readOnlyName = "readback"

func init() { vfs.Register(readOnlyName, readOnlyFiles{vfs.Find("os").(vfs.VFSFilename)}) }

func (readOnlyFiles) Delete(string, bool) error { return sqlite3.READONLY }

func (readOnlyFiles) Open(string, vfs.OpenFlag) (vfs.File, vfs.OpenFlag, error) {
	return nil, 0, sqlite3.CANTOPEN
}

func (r readOnlyFiles) OpenFilename(name *vfs.Filename, flags vfs.OpenFlag) (vfs.File, vfs.OpenFlag, error) {
	if name == nil {
		return r.Open("", flags)
	}
	return r.VFSFilename.OpenFilename(name, flags&^(vfs.OPEN_READWRITE|vfs.OPEN_CREATE)|vfs.OPEN_READONLY)
}

// viewSQLite calls read with all that is committed to a database under a file root. It fails with sqlite3.BUSY if it should be tried again.
//
// SQLite's own read-only mode makes the files -wal and -shm where they are missing. Owned by Readback's user,
// they could lock the database's program out. So a database in WAL mode that has no log is read as a plain file.
func viewSQLite(env *reading.Env, path string, read func(*sqlite3.Conn) error) error {
	checked, err := file.Open(env, path)
	if err != nil {
		return err
	} else if checked == nil {
		return reading.Unresolvedf(readback.ReasonUnreachable, "there is no database at %s", path)
	}
	defer func() { _ = checked.Close() }()
	plain, opened, err := connectSQLite(checked, "&immutable=1")
	if err != nil {
		return err
	}
	defer func() { _ = plain.Close() }()
	// While this lock is held, no writer can delete a log or change the journal's mode.
	if err := opened.Lock(vfs.LOCK_SHARED); err != nil {
		return errors.Join(sqlite3.BUSY, err) // the VFS has error codes of its own
	}
	const magic, modeAt, walMode = "SQLite format 3\x00", 19, 2
	header := make([]byte, modeAt+1)
	if _, err := opened.ReadAt(header, 0); err != nil || !bytes.HasPrefix(header, []byte(magic)) {
		return reading.Unresolvedf(readback.ReasonWrongType, "%s is empty, encrypted or no SQLite database", path)
	}
	has, err := companions(env, checked.Name())
	switch {
	case err != nil:
		return err
	case has["-wal"] && !has["-shm"]:
		// A writer that has just come makes the one a moment before the other.
		return errors.Join(sqlite3.BUSY,
			reading.Unresolvedf(readback.ReasonIncomplete, "%s has a -wal file but no -shm file, which Readback does not make; open it once with its own program", path))
	case header[modeAt] == walMode && !has["-wal"]:
		err := read(plain)
		if _, absent := os.Lstat(checked.Name() + "-wal"); !errors.Is(absent, fs.ErrNotExist) {
			return sqlite3.BUSY // a writer came, and may have changed the file under the query
		}
		return err
	}
	conn, _, err := connectSQLite(checked, "")
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return read(conn)
}

// companions tells which of the files beside a database are there, and holds them to the same rules.
func companions(env *reading.Env, path string) (map[string]bool, error) {
	has := map[string]bool{}
	for _, suffix := range []string{"-wal", "-shm", "-journal"} {
		info, err := os.Lstat(path + suffix)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return nil, err
		case !info.Mode().IsRegular():
			return nil, reading.Unresolvedf(readback.ReasonUnreachable, "%s is a link, a folder or a device, not a file", path+suffix)
		}
		// The path has no links left, so its folder may be spelt unlike any root.
		f, err := file.Open(&reading.Env{FileRoots: []string{filepath.Dir(path)}, Private: env.Private}, path+suffix)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, sqlite3.BUSY // a writer has just rolled back
		} else if err != nil {
			return nil, err
		}
		if has[suffix] = f != nil; f != nil {
			_ = f.Close()
		}
	}
	return has, nil
}

// connectSQLite opens a file again by its name, and makes sure that it is still the one that was checked.
func connectSQLite(checked *os.File, options string) (*sqlite3.Conn, vfs.File, error) {
	address := fmt.Sprintf("file:%s?vfs=%s%s", (&url.URL{Path: filepath.ToSlash(checked.Name())}).EscapedPath(), readOnlyName, options)
	conn, err := sqlite3.OpenFlags(address, sqlite3.OPEN_READONLY|sqlite3.OPEN_URI)
	if err != nil {
		return nil, nil, err
	}
	pointer, err := conn.FileControl("main", sqlite3.FCNTL_FILE_POINTER)
	wrapped, _ := pointer.(vfs.File)
	if opened, ok := vfsutil.UnwrapFile[fileOnDisk](wrapped); ok {
		want, wantErr := checked.Stat()
		got, gotErr := opened.Stat()
		if err = errors.Join(wantErr, gotErr); err == nil && os.SameFile(want, got) {
			return conn, opened, nil
		}
	}
	return nil, nil, errors.Join(errors.New("the file was replaced while it was being opened"), err, conn.Close())
}

type fileOnDisk interface {
	vfs.File
	Stat() (fs.FileInfo, error)
}
