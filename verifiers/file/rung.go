// Package file is the file rung: it reads a file, or lists several, under the folders that the operator names.
package file

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"cel.dev/cel-go/common/types"
	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies/content"
)

const (
	// coarsestStamp is the longest that a file system may give two writes one modification time.
	coarsestStamp = 2 * time.Second
	// stampLag is the most by which a kernel's clock for files lags the true time.
	stampLag = 10 * time.Millisecond
)

// Rung declares the rung.
var Rung = reading.Rung{
	Rung: contract.Rung{Name: "file", About: "Read a file, or list several, under a folder that the operator allows.", Keys: (*fileSpec)(nil), AllOrNothing: true, HoldsNothing: isMissingOrEmpty, ClockLag: stampLag},
	Open: func(env *reading.Env) reading.Reader { return &reader{env.Clock, env.FileRoots, env.Private} },
}

// reader reads under roots, but never under one of private.
type reader struct {
	clock          clockwork.Clock
	roots, private []string
}

// Close does nothing: no file stays open.
func (*reader) Close() {}

// facts is what is known of a file. Its zero value is one that is not there.
type facts struct {
	exists   bool
	size     int64
	sha256   string
	modified time.Time
	content  expr.Value
}

// value has null for all that a missing file lacks.
func (f facts) value(withContent bool) *expr.Object {
	members := []expr.Member{
		{Name: "size", Value: types.Int(f.size)}, {Name: "sha256", Value: types.String(f.sha256)}, {Name: "modified", Value: stamp(f.modified)},
	}
	if withContent {
		members = append(members, expr.Member{Name: "content", Value: f.content.Val()})
	}
	for i := range members {
		if !f.exists {
			members[i].Value = types.NullValue
		}
	}
	return expr.ObjectOf(append(members, expr.Member{Name: "exists", Value: types.Bool(f.exists)})...)
}

func stamp(t time.Time) types.String { return types.String(t.UTC().Format(time.RFC3339Nano)) }

func isMissingOrEmpty(file expr.Value) bool {
	exists, _ := file.Field("exists")
	size, _ := file.Field("size")
	return string(exists.JSON()) == "false" || string(size.JSON()) == "0"
}

// Read gives what is known of the file, or of each that is listed.
func (r *reader) Read(ctx context.Context, job reading.Job) (expr.Value, error) {
	s, read := job.Source.Compiled.(*source), r.readOne
	if s.isList {
		read = r.list
	}
	body, err := read(ctx, job, s)
	if errors.Is(err, fs.ErrPermission) {
		return expr.Value{}, reading.Unresolvedf(readback.ReasonAuth, "Readback's user has no permission to read it: %v", err)
	} else if err != nil {
		return expr.Value{}, err
	}
	page, err := job.Page(contract.Reply{Body: body, Now: r.clock.Now()})
	return page.Items, err
}

func (r *reader) readOne(_ context.Context, job reading.Job, s *source) (expr.Value, error) {
	path, err := s.pathFor(job.Read)
	if err != nil {
		return expr.Value{}, err
	}
	job.Meter.Visit(path)
	found, err := r.inspect(path, s.decoder, job.Meter)
	if err == nil && found.exists {
		err = checkStamp(job.Read, found.modified)
	}
	if err == nil && (!found.exists || !keepsContent(s.decoder)) {
		err = job.Meter.Page(0)
	}
	return expr.Value{Raw: found.value(s.decoder.Format != "")}, err
}

// keepsContent reports whether a file's bytes go to the decoder, which counts them as a page.
func keepsContent(d *content.Decoder) bool { return d.Format != "" && d.Format != content.AsBytes }

// checkStamp refuses a time in whole seconds that is so close to the run's opening that either may have come first.
func checkStamp(read *contract.Read, modified time.Time) error {
	opened, compared := read.Opening()
	if lead := opened.Sub(modified); !compared || modified.Nanosecond() != 0 || lead <= 0 || lead >= coarsestStamp {
		return nil
	}
	return reading.Unresolvedf(readback.ReasonIncomplete, "the file's time is in whole seconds, so it may be from before or after the run's opening; compare its sha256 with that under `before`")
}

func (r *reader) inspect(path string, decoder *content.Decoder, meter *reading.Meter) (facts, error) {
	f, err := r.open(path)
	if f == nil {
		return facts{}, err
	}
	defer func() { _ = f.Close() }()
	return describe(f, decoder, meter)
}

type openFile interface {
	io.ReaderAt
	Stat() (fs.FileInfo, error)
}

var errChanging = reading.Unresolvedf(readback.ReasonIncomplete, "the file changed while it was being read")

func describe(f openFile, decoder *content.Decoder, meter *reading.Meter) (facts, error) {
	before, err := f.Stat()
	if err != nil {
		return facts{}, err
	}
	size, modified := before.Size(), before.ModTime().UTC()
	var data bytes.Buffer
	keep := io.Discard
	switch {
	case size > reading.MaxSourceBytes:
		return facts{}, reading.Unresolvedf(readback.ReasonTooLarge, "the file is larger than %d MiB", reading.MaxSourceBytes>>20)
	case keepsContent(decoder) && size > reading.MaxPageBytes:
		return facts{}, reading.Unresolvedf(readback.ReasonTooLarge, "the file is larger than %d MiB; leave out `as` to check only its size and sha256", reading.MaxPageBytes>>20)
	case keepsContent(decoder):
		if err := meter.Reserve(int(size)); err != nil {
			return facts{}, err
		}
		keep = &data
	}
	digest, err := digestOf(f, size, keep)
	if err != nil {
		return facts{}, err
	}
	if time.Since(modified) < coarsestStamp {
		if again, err := digestOf(f, size, io.Discard); err != nil || again.SHA256() != digest.SHA256() {
			return facts{}, errChanging
		}
	}
	if after, err := f.Stat(); err != nil || after.Size() != size || !after.ModTime().Equal(modified) {
		return facts{}, errChanging
	}
	found := facts{exists: true, size: size, sha256: digest.SHA256(), modified: modified, content: digest.Value()}
	if keepsContent(decoder) {
		found.content, err = decoder.Decode(data.Bytes(), "the file", meter)
	}
	return found, err
}

func digestOf(f io.ReaderAt, size int64, keep io.Writer) (*content.Digest, error) {
	digest := content.NewDigest()
	n, err := io.Copy(io.MultiWriter(digest, keep), io.NewSectionReader(f, 0, size+1))
	if err == nil && n != size {
		err = errChanging
	}
	return digest, err
}
