package file

import (
	"io/fs"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
)

type fileSpec struct {
	Path    string                      `json:"path" required:"true" about:"A template for the file's path."`
	As      string                      `json:"as,omitempty" about:"How to read the content: text, raw (text with its line endings as written), json or csv."`
	Columns map[string]replies.FormSpec `json:"columns,omitempty" about:"For csv: the columns to read as numbers or times, by name."`
}

// source is a compiled fileSpec.
type source struct {
	path    contract.Template
	as      replies.Format
	columns []column
}

// column is a column of a CSV file that is read as more than text.
type column struct {
	name string
	form replies.Form
}

func (spec *fileSpec) Address() string { return strings.TrimPrefix(spec.Path, "./") }

func (spec *fileSpec) Compile(c *contract.Compiler, p contract.Place) any {
	s := &source{}
	for _, name := range slices.Sorted(maps.Keys(spec.Columns)) {
		s.columns = append(s.columns, column{name, spec.Columns[name].Compile(c, p.At("columns").At(name))})
	}
	if len(s.columns) > 0 && replies.Format(spec.As) != replies.AsCSV {
		c.Refuse(p, "has columns, which need `as: csv`")
	}
	s.as = replies.CompileFormat(c, spec.As, p.At("as"))
	switch s.path = c.Text(spec.Address(), p.At("path")); {
	case c.UsesSecrets():
		c.Refuse(p.At("path"), "cannot hold a secret")
	case !isPlainPath(spec.Address()):
		c.Refuse(p.At("path"), `must name one file, with no "~", "*", "." or ".." among its parts`)
	}
	// A test that could never find what it looks for is refused. A stored contract is given the raw text.
	c.Afterwards(func(tests []*expr.Expression, admitting bool) error {
		switch {
		case s.as != replies.AsText && s.as != replies.AsCSV || !slices.ContainsFunc(tests, (*expr.Expression).SeeksLostText):
		case admitting:
			return p.At("as").Errorf("source %q is read as %s, which has no carriage return or byte order mark, "+
				"so a test for one could never find it; use `as: raw` for the text as it is written", c.Source.Name, s.as)
		case s.as == replies.AsText:
			s.as = replies.AsRaw
		}
		return nil
	})
	return s
}

// isPlainPath also refuses what a shell would expand: taken as it stands, it would prove a file missing.
func isPlainPath(path string) bool {
	return fs.ValidPath(strings.TrimPrefix(path, "/")) && path != "." && path[0] != '~' && !strings.ContainsAny(path, "*\x00")
}

// pathFor expands the path. A value may lead down into folders, but never up.
func (s *source) pathFor(read *contract.Read) (string, error) {
	path, err := s.path.Expand(read, nil)
	if err == nil && !isPlainPath(path) {
		err = contract.NotSent(`the path %q has "~", "*", ".", ".." or nothing as one of its parts`, expr.Shorten(path, expr.MaxShown))
	}
	return path, err
}

// withColumns converts the cells in a file's content as the source's `columns` say.
func (s *source) withColumns(file expr.Value) (expr.Value, error) {
	content, _ := file.Field("content")
	rows, isTable := content.Items()
	facts, ok := file.Raw.(*expr.Object)
	if !ok || !isTable || len(s.columns) == 0 {
		return file, nil
	}
	for i := range rows {
		row, _ := rows[i].Raw.(*expr.Object)
		for _, c := range s.columns {
			cell, ok := row.Lookup(c.name)
			if !ok {
				return expr.Value{}, reading.Unresolvedf(readback.ReasonWrongType, "the file has no column %q%s", c.name, expr.FieldHint{In: row, Field: types.String(c.name)})
			}
			value, err := c.form.Value(expr.TextOf(cell))
			if err != nil {
				return expr.Value{}, reading.Unresolvedf(readback.ReasonWrongType, "in row %d, the column %s is %s, which is %v", i+1, c.name, expr.Shown{Value: cell}, err)
			}
			row = row.With(c.name, value)
		}
		rows[i].Raw = row
	}
	return expr.Value{Raw: facts.With("content", expr.List(rows).Raw)}, nil
}
