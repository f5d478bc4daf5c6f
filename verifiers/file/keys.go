package file

import (
	"io/fs"
	"path"
	"strings"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/replies/content"
)

type fileSpec struct {
	Path string `json:"path,omitempty" about:"A template for the file's path."`
	List string `json:"list,omitempty" about:"In place of path: a template for a folder, or a pattern with *, ? or **, whose entries are listed."`
	content.Spec
}

// source is a compiled fileSpec.
type source struct {
	path    contract.Template
	isList  bool
	decoder *content.Decoder
}

func (spec *fileSpec) Address() string {
	if spec.List != "" {
		return path.Clean(spec.List)
	}
	return strings.TrimPrefix(spec.Path, "./")
}

func (spec *fileSpec) Compile(c *contract.Compiler, p contract.Place) any {
	s := &source{isList: spec.List != "", decoder: spec.Decoder(c, p)}
	at := p.At("path")
	if s.isList {
		at = p.At("list")
	}
	switch s.path = c.Text(spec.Address(), at); {
	case s.isList == (spec.Path != ""):
		c.Refuse(p, "needs either a path or a list")
	case c.UsesSecrets():
		c.Refuse(at, "cannot hold a secret")
	case s.isList:
		if err := checkPattern(spec.List, s.path); err != nil {
			c.Refuse(at, "%v", err)
		}
	case !isPlainPath(spec.Address()):
		c.Refuse(at, `must name one file, with no "~", "*", "." or ".." among its parts; for several, write list in place of path`)
	}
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
