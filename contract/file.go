package contract

import (
	"io/fs"
	"slices"
	"strings"
)

type fileSpec struct {
	Path    string              `json:"path"`
	As      string              `json:"as,omitempty"`
	Columns map[string]formSpec `json:"columns,omitempty"`
}

// FileFormat says how a file's content is read. With none, it is left out.
type FileFormat string

// The formats.
const (
	FileText FileFormat = "text"
	FileJSON FileFormat = "json"
	FileCSV  FileFormat = "csv"
)

type fileRung struct {
	path    template
	as      FileFormat
	columns []column
}

func (sc *sourceCompiler) file(spec *fileSpec, p place) *fileRung {
	f := &fileRung{as: FileFormat(spec.As), columns: sc.columns(spec.Columns, p.at("columns"))}
	if len(f.columns) > 0 && f.as != FileCSV {
		sc.refuse(p, "has columns, which need `as: csv`")
	}
	if formats := []string{string(FileText), string(FileJSON), string(FileCSV)}; spec.As != "" && !slices.Contains(formats, spec.As) {
		sc.refuse(p.at("as"), "is %q%s", shorten(spec.As, maxShown), suggest(spec.As, formats))
	}
	names := &templateNames{known: sc.variables}
	path := strings.TrimPrefix(spec.Path, "./")
	var err error
	switch f.path, err = parseText(path, names); {
	case err != nil:
		sc.refuse(p.at("path"), "%v", err)
	case len(names.secrets) > 0:
		sc.refuse(p.at("path"), "cannot hold a secret")
	case !isPlainPath(path):
		sc.refuse(p.at("path"), `must name one file, with no "~", "*", "." or ".." among its parts`)
	}
	sc.noteUses(names)
	return f
}

// isPlainPath also refuses what a shell would expand: taken as it stands, it would prove a file missing.
func isPlainPath(path string) bool {
	return fs.ValidPath(strings.TrimPrefix(path, "/")) && path != "." && path[0] != '~' && !strings.ContainsAny(path, "*\x00")
}

// File expands the path of a file rung. A value may lead down into folders, but never up.
func (r *Read) File() (string, FileFormat, error) {
	f := r.source.file
	path, err := f.path.expand(bindings{read: r})
	if err == nil && !isPlainPath(path) {
		err = unusable(`the path %q has "~", "*", ".", ".." or nothing as one of its parts`, shorten(path, maxShown))
	}
	return path, f.as, err
}
