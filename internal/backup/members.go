package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/lineage/store"
)

const (
	// maxFile keeps logs and earlier backups that were put in the folder out of the next one.
	maxFile = 4 << 20
	// maxDepth ends a loop of links.
	maxDepth = 4
)

// A secret is one entry of the vault. It is kept in the clear, as the vault's key is in the same file.
type secret struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// parts refuses a member that no backup has, and says how many of the manifest's parts it is.
func (m member) parts() (uint64, error) {
	switch m.kind {
	case kindFile:
		if m.name == "" || datadir.Managed(m.folder()) {
			return 0, errors.New("a backup may not write there")
		}
		return 0, nil
	case kindSecret:
		return 0, nil
	case kindBlock:
		return store.BlockRows(m.data)
	case kindJournal, kindSpans:
		_, err := m.position()
		return 1, err
	}
	return 0, errors.New("no backup has such a member")
}

func (m member) folder() string {
	folder, _, _ := strings.Cut(m.name, "/")
	return folder
}

func (m member) position() (uint64, error) { return strconv.ParseUint(m.name, 10, 64) }

// folderFiles lists all that is in a data folder besides its stores. It follows links, as mounted secrets are links.
type folderFiles struct {
	dir           datadir.Dir
	kept, leftOut []string
}

func (f *folderFiles) list(folder string) error {
	entries, err := os.ReadDir(f.dir.Path(folder))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		if datadir.Managed(name) {
			continue
		}
		switch info, err := os.Stat(f.dir.Path(name)); {
		case errors.Is(err, fs.ErrNotExist): // a write in progress
		case err != nil:
			return err
		case info.IsDir() && strings.Count(name, "/") < maxDepth:
			if err := f.list(name); err != nil {
				return err
			}
		case info.Mode().IsRegular() && info.Size() <= maxFile && fs.ValidPath(name):
			f.kept = append(f.kept, name)
		default:
			f.leftOut = append(f.leftOut, strings.ToValidUTF8(name, "?"))
		}
	}
	return nil
}

func (f *folderFiles) copyTo(w *archiveWriter) error {
	for _, name := range f.kept {
		data, err := os.ReadFile(f.dir.Path(name))
		if err == nil {
			err = w.add(kindFile+"/"+name, data)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("copying %s: %w", name, err)
		}
	}
	return nil
}
