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
	"github.com/readback/readback/verifiers/replies"
)

const (
	// coarsestStamp is the longest that a file system may give two writes one modification time.
	coarsestStamp = 2 * time.Second
	// stampLag is the most by which a kernel's clock for files lags the true time.
	stampLag = 10 * time.Millisecond
)

// Rung declares the rung.
var Rung = reading.Rung{
	Rung: contract.Rung{Name: "file", About: "Read a file under a folder that the operator allows.", Keys: (*fileSpec)(nil), AllOrNothing: true, HoldsNothing: isMissingOrEmpty, ClockLag: stampLag},
	Open: func(env *reading.Env) reading.Reader { return &reader{env.Clock, env.FileRoots, env.Private} },
}

// reader reads under roots, but never under one of private.
type reader struct {
	clock          clockwork.Clock
	roots, private []string
}

// Close does nothing: no file stays open.
func (*reader) Close() {}

// facts is the source's value. All but Exists are null for a file that is not there.
type facts struct {
	Exists   bool           `json:"exists"`
	Size     *int64         `json:"size"`
	SHA256   *string        `json:"sha256"`
	Modified *time.Time     `json:"modified"`
	Content  jsontext.Value `json:"content,omitzero"`
}

func isMissingOrEmpty(file expr.Value) bool {
	exists, _ := file.Field("exists")
	size, _ := file.Field("size")
	return string(exists.JSON()) == "false" || string(size.JSON()) == "0"
}

// Read gives what is known of the file.
func (r *reader) Read(_ context.Context, job reading.Job) (expr.Value, error) {
	s := job.Source.Compiled.(*source)
	path, err := s.pathFor(job.Read)
	if err != nil {
		return expr.Value{}, err
	}
	job.Meter.Visit(path)
	found, err := r.inspect(path, s.as, job.Meter)
	if errors.Is(err, fs.ErrPermission) {
		return expr.Value{}, reading.Unresolvedf(readback.ReasonAuth, "Readback's user has no permission to read %s", path)
	} else if err != nil {
		return expr.Value{}, err
	}
	if found.Exists {
		if err := checkStamp(job.Read, *found.Modified); err != nil {
			return expr.Value{}, err
		}
	} else if s.as != "" {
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
	if body, err = s.withColumns(body); err != nil {
		return expr.Value{}, err
	}
	page, err := job.Page(contract.Reply{Body: body, Now: r.clock.Now()})
	return page.Items, err
}

// checkStamp refuses a time in whole seconds that is so close to the run's opening that either may have come first.
func checkStamp(read *contract.Read, modified time.Time) error {
	opened, compared := read.Opening()
	if lead := opened.Sub(modified); !compared || modified.Nanosecond() != 0 || lead <= 0 || lead >= coarsestStamp {
		return nil
	}
	return reading.Unresolvedf(readback.ReasonIncomplete, "the file's time is in whole seconds, so it may be from before or after the run's opening; compare its sha256 with that under `before`")
}

func (r *reader) inspect(path string, as replies.Format, meter *reading.Meter) (facts, error) {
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

func describe(f openFile, as replies.Format, meter *reading.Meter) (facts, error) {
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
		found.Content, err = as.Decode(content.Bytes())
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
