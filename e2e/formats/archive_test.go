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

	"github.com/readback/readback/internal/testkit/must"
)

// tarFolder keeps no owner, time or file that belongs to one process.
func tarFolder(t *testing.T, dir string) []byte {
	var file bytes.Buffer
	w, folder := tar.NewWriter(&file), os.DirFS(dir)
	must.OK(t, fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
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
	must.OK(t, w.Close())
	return file.Bytes()
}

func untar(t *testing.T, file []byte) (dir string) {
	dir = t.TempDir()
	root, err := os.OpenRoot(dir)
	must.OK(t, err)
	defer root.Close()
	for r := tar.NewReader(bytes.NewReader(file)); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		must.OK(t, err)
		switch name := path.Clean(header.Name); header.Typeflag {
		case tar.TypeDir:
			must.OK(t, root.Mkdir(name, 0o700))
		case tar.TypeSymlink:
			must.OK(t, root.Symlink(header.Linkname, name))
		default:
			data, err := io.ReadAll(r)
			must.OK(t, errors.Join(err, root.WriteFile(name, data, 0o600)))
		}
	}
}

func compress(t *testing.T, data []byte) []byte {
	w, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression))
	must.OK(t, err)
	return w.EncodeAll(data, nil)
}

func decompress(t *testing.T, file []byte) []byte {
	r, err := zstd.NewReader(nil)
	must.OK(t, err)
	defer r.Close()
	data, err := r.DecodeAll(file, nil)
	must.OK(t, err)
	return data
}
