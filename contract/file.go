package contract

import (
	"io/fs"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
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
	FileRaw  FileFormat = "raw"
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
	if formats := []string{string(FileText), string(FileRaw), string(FileJSON), string(FileCSV)}; spec.As != "" && !slices.Contains(formats, spec.As) {
		sc.refuse(p.at("as"), "is %q%s", expr.Shorten(spec.As, expr.MaxShown), expr.Suggest(spec.As, formats))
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
		err = unusable(`the path %q has "~", "*", ".", ".." or nothing as one of its parts`, expr.Shorten(path, expr.MaxShown))
	}
	return path, f.as, err
}

// checkFileTexts refuses a test that could never find what it looks for. A stored contract is given the raw text.
func (c *Contract) checkFileTexts(*contractSpec, place) error {
	for _, s := range c.sources {
		for _, rung := range s.Ladder {
			if f := rung.file; f == nil || f.as != FileText && f.as != FileCSV || !rung.seeksLostText() {
				continue
			} else if c.admitting {
				return rung.place.at("file").at("as").refuse("source %q is read as %s, which has no carriage return or byte order mark, "+
					"so a test for one could never find it; use `as: raw` for the text as it is written", s.Name, f.as)
			} else if f.as == FileText {
				f.as = FileRaw
			}
		}
	}
	return nil
}

func (s *Source) seeksLostText() bool {
	tests := slices.Clone(s.require)
	for _, check := range s.contract.checks {
		if slices.ContainsFunc(check.uses, func(u expr.Use) bool { return u.Source == s.index }) {
			tests = append(tests, check.expect, check.pending)
		}
	}
	return slices.ContainsFunc(tests, func(e *expr.Expression) bool { return e != nil && e.SeeksLostText() })
}

// stampLag is the most by which a kernel's clock for files lags the true time.
const stampLag = 10 * time.Millisecond

// StampLag is how long after a run's opening a file must be written to be sure of a stamp that is no earlier.
// It is zero unless the contract could compare the two.
func (c *Contract) StampLag() time.Duration {
	if c.readsOpening() && slices.ContainsFunc(c.sources, func(s *Source) bool {
		return slices.ContainsFunc(s.Ladder, func(rung *Source) bool { return rung.file != nil })
	}) {
		return stampLag
	}
	return 0
}

func (c *Contract) readsOpening() bool {
	return c.fieldUses[expr.FieldUse{Slot: expr.SlotRun, Name: "opened_at"}]
}

// CheckStamp refuses a time in whole seconds that is so close to the run's opening that either may have come first.
// coarsest is the most that a file system may take off a time.
func (r *Read) CheckStamp(modified time.Time, coarsest time.Duration) error {
	opened, _ := expr.Value{Raw: r.globals[expr.SlotRun]}.Field("opened_at")
	status, _ := expr.Value{Raw: r.globals[expr.SlotClaim]}.Field("status")
	at, _ := opened.Raw.(types.Timestamp)
	if lead := at.Sub(modified); modified.Nanosecond() != 0 || lead <= 0 || lead >= coarsest || !r.source.contract.readsOpening() || status.Raw == types.String("none") {
		return nil
	}
	return unresolved(readback.ReasonIncomplete, "the file's time is in whole seconds, so it may be from before or after the run's opening; compare its sha256 with that under `before`")
}
