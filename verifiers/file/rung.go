// Package file is the file rung: it reads one file under the folders that the operator names.
package file

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
)

// coarsestStamp is the longest that a file system may give two writes one modification time.
const coarsestStamp = 2 * time.Second

// Rung reads file sources.
type Rung struct {
	clock          clockwork.Clock
	roots, private []string
}

// New makes a Rung that reads under roots, but never under one of private.
func New(clock clockwork.Clock, roots []string, private ...string) *Rung {
	return &Rung{clock: clock, roots: roots, private: private}
}

// Close does nothing: no file stays open.
func (*Rung) Close() {}

// facts is the source's value. All but Exists are null for a file that is not there.
type facts struct {
	Exists   bool           `json:"exists"`
	Size     *int64         `json:"size"`
	SHA256   *string        `json:"sha256"`
	Modified *time.Time     `json:"modified"`
	Content  jsontext.Value `json:"content,omitzero"`
}

// Read gives what is known of the file.
func (r *Rung) Read(_ context.Context, job reading.Job) (expr.Value, error) {
	path, as, err := job.Read.File()
	if err != nil {
		return expr.Value{}, err
	}
	job.Meter.Visit(path)
	found, err := r.inspect(path, as, job.Meter)
	if errors.Is(err, fs.ErrPermission) {
		return expr.Value{}, reading.Unresolvedf(readback.ReasonAuth, "Readback's user has no permission to read %s", path)
	} else if err != nil {
		return expr.Value{}, err
	}
	if found.Exists {
		if err := job.Read.CheckStamp(*found.Modified, coarsestStamp); err != nil {
			return expr.Value{}, err
		}
	} else if as != "" {
		found.Content = jsontext.Value("null")
	}
	text, err := json.Marshal(found)
	if err != nil {
		return expr.Value{}, err
	}
	if err := job.Meter.Page(len(text)); err != nil {
		return expr.Value{}, err
	}
	body, err := expr.Decode(text)
	if err != nil {
		return expr.Value{}, reading.Unresolvedf(readback.ReasonTooLarge, "%s is refused: %v", path, err)
	}
	if body, err = job.Read.WithColumns(body); err != nil {
		return expr.Value{}, err
	}
	page, err := job.Page(contract.Reply{Body: body, Now: r.clock.Now()})
	return page.Items, err
}

func (r *Rung) inspect(path string, as contract.FileFormat, meter *reading.Meter) (facts, error) {
	f, err := r.open(path)
	if f == nil {
		return facts{}, err
	}
	defer func() { _ = f.Close() }()
	return describe(f, as, meter)
}

type openFile interface {
	io.ReaderAt
	Stat() (fs.FileInfo, error)
}

var errChanging = reading.Unresolvedf(readback.ReasonIncomplete, "the file changed while it was being read")

func describe(f openFile, as contract.FileFormat, meter *reading.Meter) (facts, error) {
	before, err := f.Stat()
	if err != nil {
		return facts{}, err
	}
	size, modified := before.Size(), before.ModTime().UTC()
	var content bytes.Buffer
	keep := io.Discard
	switch {
	case size > reading.MaxSourceBytes:
		return facts{}, reading.Unresolvedf(readback.ReasonTooLarge, "the file is larger than %d MiB", reading.MaxSourceBytes>>20)
	case as != "" && size > reading.MaxPageBytes:
		return facts{}, reading.Unresolvedf(readback.ReasonTooLarge, "the file is larger than %d MiB; leave out `as` to check only its size and sha256", reading.MaxPageBytes>>20)
	case as != "":
		if err := meter.Reserve(int(size)); err != nil {
			return facts{}, err
		}
		keep = &content
	}
	digest, err := digestOf(f, size, keep)
	if err != nil {
		return facts{}, err
	}
	if time.Since(modified) < coarsestStamp {
		if again, err := digestOf(f, size, io.Discard); err != nil || again != digest {
			return facts{}, errChanging
		}
	}
	if after, err := f.Stat(); err != nil || after.Size() != size || !after.ModTime().Equal(modified) {
		return facts{}, errChanging
	}
	found := facts{Exists: true, Size: &size, SHA256: &digest, Modified: &modified}
	if as != "" {
		found.Content, err = contentOf(content.Bytes(), as)
	}
	return found, err
}

func digestOf(f io.ReaderAt, size int64, keep io.Writer) (string, error) {
	hash := sha256.New()
	n, err := io.Copy(io.MultiWriter(hash, keep), io.NewSectionReader(f, 0, size+1))
	if err == nil && n != size {
		err = errChanging
	}
	return hex.EncodeToString(hash.Sum(nil)), err
}
