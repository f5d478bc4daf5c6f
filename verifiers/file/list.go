package file

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies/content"
)

const (
	// maxEntries bounds the names that one listing looks at, and maxListedBytes the files that it reads.
	maxEntries     = 100_000
	maxListedBytes = 1 << 30
	// rowBytes is about what a row takes besides its names.
	rowBytes = 170
)

var errFolderChanging = reading.Unresolvedf(readback.ReasonIncomplete, "the folder changed while it was being listed")

// listing is one walk of the folders that a pattern reaches.
type listing struct {
	*reader
	pattern
	job     reading.Job
	decoder *content.Decoder
	rows    []expr.Value

	entries, held int
	read          int64
}

// list gives a row for each entry that matches, or says why it cannot: it leaves none out.
func (r *reader) list(ctx context.Context, job reading.Job, s *source) (expr.Value, error) {
	p, err := s.patternFor(job.Read)
	if err != nil {
		return expr.Value{}, err
	}
	job.Meter.Visit(p.String())
	l := listing{reader: r, pattern: p, job: job, decoder: s.decoder}
	if err := l.walk(ctx, ".", []int{0}); err != nil {
		return expr.Value{}, err
	}
	return expr.List(l.rows), job.Meter.Page(l.held)
}

func (l *listing) walk(ctx context.Context, dir string, reached []int) error {
	entries, err := l.entriesOf(path.Join(l.folder, dir))
	if l.entries += len(entries); err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		within, matched := l.step(reached, entry.Name())
		if err = context.Cause(ctx); matched && err == nil {
			err = l.add(name, entry)
		}
		switch {
		case err != nil || len(within) == 0:
		case entry.IsDir():
			err = l.walk(ctx, name, within)
		case entry.Type() == fs.ModeSymlink:
			if target, statErr := os.Stat(l.fullPath(name)); statErr != nil || target.IsDir() {
				err = reading.Unresolvedf(readback.ReasonIncomplete, "%s is a link that may lead to a folder, and a listing follows none; narrow the pattern, or list that folder itself", name)
			}
		}
		if err != nil {
			return err
		}
	}
	// A file that moves from a folder still to come into one that is done would be missed.
	if again, err := l.entriesAgain(dir, len(entries)); err != nil || !slices.EqualFunc(entries, again, func(a, b fs.DirEntry) bool { return a.Name() == b.Name() }) {
		return errFolderChanging
	}
	return nil
}

func (l *listing) fullPath(name string) string {
	root, within, _ := l.locate(path.Join(l.folder, name)) // its folder was opened
	return path.Join(root, within)
}

func (l *listing) entriesOf(folder string) ([]fs.DirEntry, error) {
	entries, err := l.readFolder(folder, maxEntries-l.entries+1)
	if l.entries+len(entries) > maxEntries {
		return nil, reading.Unresolvedf(readback.ReasonTooLarge, "the folders hold more than %d entries; list a folder further down", maxEntries)
	}
	return entries, err
}

func (l *listing) entriesAgain(dir string, had int) ([]fs.DirEntry, error) {
	return l.readFolder(path.Join(l.folder, dir), had+1)
}

// readFolder gives up to that many entries, by name.
func (r *reader) readFolder(folder string, most int) ([]fs.DirEntry, error) {
	f, err := r.openAs(folder, fs.ModeDir)
	if err != nil {
		return nil, err
	} else if f == nil {
		return nil, reading.Unresolvedf(readback.ReasonUnreachable, "there is no folder %s, so nothing is known of its files; check the path, or list from a folder above it", folder)
	}
	defer func() { _ = f.Close() }()
	entries, err := f.ReadDir(most)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, nil
}

var entryTypes = map[fs.FileMode]string{0: "file", fs.ModeDir: "folder", fs.ModeSymlink: "link"}

func (l *listing) add(name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return errFolderChanging
	}
	kind, known := entryTypes[entry.Type()]
	if !known {
		kind = "other"
	}
	found := facts{exists: entry.Type().IsRegular(), size: info.Size(), modified: info.ModTime()}
	if found.exists && l.decoder.Format != "" {
		if l.read += found.size; l.read > maxListedBytes {
			return reading.Unresolvedf(readback.ReasonTooLarge, "the files take more than %d GiB; narrow the pattern, or leave out `as`", maxListedBytes>>30)
		}
		found, err = l.inspect(path.Join(l.folder, name), l.decoder, l.job.Meter)
		if cause, ok := errors.AsType[*contract.Unresolved](err); ok {
			return reading.Unresolvedf(cause.Reason, "%s: %s", name, cause.Detail)
		} else if err != nil {
			return err
		} else if !found.exists {
			return errFolderChanging
		}
	}
	row := found.value(l.decoder.Format != "")
	row.Members = slices.DeleteFunc(row.Members, func(m expr.Member) bool { return m.Name == "exists" || m.Name == "sha256" && l.decoder.Format == "" })
	l.rows = append(l.rows, expr.Value{Raw: expr.ObjectOf(append(row.Members,
		expr.Member{Name: "name", Value: types.String(entry.Name())}, expr.Member{Name: "path", Value: types.String(name)}, expr.Member{Name: "type", Value: types.String(kind)},
	)...)})
	l.held += rowBytes + 2*len(name)
	return errors.Join(checkStamp(l.job.Read, found.modified), l.job.Meter.Reserve(l.held))
}
