package formats

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// tarFolder keeps no owner, time or file that belongs to one process.
func tarFolder(t *testing.T, dir string) []byte {
	var file bytes.Buffer
	w, folder := tar.NewWriter(&file), os.DirFS(dir)
	check(t, fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." || slices.Contains([]string{"lock", "pid", "status", "users.xml", "server.xml"}, entry.Name()) {
			return err
		}
		var data []byte
		header := &tar.Header{Name: name, Typeflag: tar.TypeDir, Mode: 0o700}
		switch {
		case entry.Type() == fs.ModeSymlink:
			header.Typeflag = tar.TypeSymlink
			header.Linkname, err = fs.ReadLink(folder, name)
		case !entry.IsDir():
			data, err = fs.ReadFile(folder, name)
			header.Typeflag, header.Mode, header.Size = tar.TypeReg, 0o600, int64(len(data))
		}
		if err := errors.Join(err, w.WriteHeader(header)); err != nil {
			return err
		}
		_, err = w.Write(data)
		return err
	}))
	check(t, w.Close())
	return file.Bytes()
}

func untar(t *testing.T, file []byte) (dir string) {
	dir = t.TempDir()
	root, err := os.OpenRoot(dir)
	check(t, err)
	defer root.Close()
	for r := tar.NewReader(bytes.NewReader(file)); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		check(t, err)
		switch name := path.Clean(header.Name); header.Typeflag {
		case tar.TypeDir:
			check(t, root.Mkdir(name, 0o700))
		case tar.TypeSymlink:
			check(t, root.Symlink(header.Linkname, name))
		default:
			data, err := io.ReadAll(r)
			check(t, errors.Join(err, root.WriteFile(name, data, 0o600)))
		}
	}
}

func compress(t *testing.T, data []byte) []byte {
	w, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression))
	check(t, err)
	return w.EncodeAll(data, nil)
}

func decompress(t *testing.T, file []byte) []byte {
	r, err := zstd.NewReader(nil)
	check(t, err)
	defer r.Close()
	data, err := r.DecodeAll(file, nil)
	check(t, err)
	return data
}
