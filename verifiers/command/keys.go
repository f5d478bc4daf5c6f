package command

import (
	"cmp"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/sandbox"
	"github.com/readback/readback/internal/testreport"
	"github.com/readback/readback/verifiers/git"
	"github.com/readback/readback/verifiers/replies/content"
)

const maxTimeout = time.Hour

type commandSpec struct {
	In           string            `json:"in" required:"true" about:"The git source on whose snapshot the command runs."`
	Run          string            `json:"run" required:"true" about:"A line of shell. It is no template, so no param or claim can reach it."`
	Report       string            `json:"report,omitempty" about:"How the command reports its tests: go (go test -json) or tap on standard output, or junit as .xml files in the folder $REPORTS."`
	Frozen       []string          `json:"frozen,omitempty" about:"The tests and their runner's settings, as patterns of .gitignore. The new code must pass them as they were at opening."`
	Dependencies []string          `json:"dependencies,omitempty" about:"Folders that git ignores and the command reads, such as node_modules."`
	Timeout      contract.Duration `json:"timeout,omitzero" about:"How long the command may run, each time. Default: 10m."`
	content.Spec
}

// source is a compiled commandSpec.
type source struct {
	in, run      string
	report       testreport.Format
	frozen       patterns
	dependencies []string
	timeout      time.Duration
	// decoder reads standard output, if it has a format.
	decoder *content.Decoder
}

// Address knows nothing, as the location is the git source's.
func (*commandSpec) Address() string { return "" }

func (spec *commandSpec) Compile(c *contract.Compiler, p contract.Place) any {
	s := &source{in: spec.In, run: spec.Run, report: testreport.Format(spec.Report), timeout: cmp.Or(time.Duration(spec.Timeout), sandbox.DefaultTime)}
	formats := []string{string(testreport.Go), string(testreport.JUnit), string(testreport.TAP)}
	switch {
	case spec.In == "" || spec.Run == "":
		c.Refuse(p, "needs `in`, the name of a git source, and `run`, a line of shell")
	case strings.Contains(spec.Run, "${secret:"):
		c.Refuse(p.At("run"), "cannot hold a secret, as the code under test could read it")
	case spec.Report != "" && !slices.Contains(formats, spec.Report):
		c.Refuse(p.At("report"), "is %q%s", expr.Shorten(spec.Report, expr.MaxShown), expr.Suggest(spec.Report, formats))
	case spec.Report == "" && len(spec.Frozen) > 0:
		c.Refuse(p, "has frozen paths, which need a `report` of the tests to compare")
	case spec.Report != "" && spec.As != "":
		c.Refuse(p, "has both a report and `as`; keep one, as each says what the output is")
	case s.timeout > maxTimeout:
		c.Refuse(p.At("timeout"), "is more than %s", maxTimeout)
	}
	s.decoder = spec.Decoder(c, p)
	c.Need(spec.In, git.Name, p.At("in"))
	for i, text := range spec.Frozen {
		pattern, err := parsePattern(text)
		if err != nil {
			c.Refuse(p.At("frozen").At(i+1), "%v", err)
		}
		s.frozen = append(s.frozen, pattern)
	}
	for i, name := range spec.Dependencies {
		name = strings.TrimSuffix(strings.TrimPrefix(name, "./"), "/")
		if !fs.ValidPath(name) || name == "." || strings.ContainsAny(name, "*~") || slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git") {
			c.Refuse(p.At("dependencies").At(i+1), "must be one folder within the repository, such as node_modules")
		}
		s.dependencies = append(s.dependencies, name)
	}
	// Without frozen paths the old tests are the agent's own, and bending one would pass.
	c.Afterwards(func([]*expr.Expression, bool) error {
		if len(s.frozen) == 0 && slices.ContainsFunc([]string{"broken", "vanished", "new_failing", "to_review"}, c.Source.Names) {
			return p.Errorf("%s compares the tests with those at opening, so it needs a `report`, and `frozen` to name the tests' files", p)
		}
		return nil
	})
	return s
}
