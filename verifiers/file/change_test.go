package file

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/readback/readback/verifiers/replies/content"
)

// rewritten is a file that is written again after the first read from it.
type rewritten struct {
	*os.File
	with string
}

func (f rewritten) ReadAt(p []byte, offset int64) (int, error) {
	defer func() { _ = os.WriteFile(f.Name(), []byte(f.with), 0o600) }()
	return f.File.ReadAt(p, offset)
}

func TestChangeWhileReading(t *testing.T) {
	for _, with := range []string{"new", "longer", ""} {
		f, err := os.Create(filepath.Join(t.TempDir(), "f"))
		if err != nil {
			t.Fatal(err)
		}
		_, writeErr := f.WriteString("old")
		if _, err := describe(rewritten{f, with}, &content.Decoder{}, nil); !errors.Is(err, errChanging) || errors.Join(writeErr, f.Close()) != nil {
			t.Errorf("rewritten with %q: got %v", with, err)
		}
	}
}
