package file

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
)

// anyDepth stands for any number of folders.
const anyDepth = "**"

var (
	quoteWildcards = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)
	quoted         = regexp.MustCompile(`\\(.)`)
	// otherShells matches what a shell would expand and path.Match would not, and so would list nothing.
	otherShells = regexp.MustCompile(`[{}]|\[!|\[\[:|[^/]\*\*|\*\*[^/]|\\[^*?\[\\]`)
)

// pattern is a folder, and what each level of names below it must match.
type pattern struct {
	folder string
	levels []string
}

func checkPattern(written string, t contract.Template) error {
	var sample strings.Builder
	for _, part := range t {
		sample.WriteString(part.Literal + part.Variable)
	}
	_, err := path.Match(sample.String(), "")
	if err != nil || otherShells.MatchString(sample.String()) {
		return errors.New("must be a folder, or a pattern with *, ?, [a-z] or [^a-z] in a name and ** between slashes")
	} else if written[0] == '~' || slices.Contains(strings.Split(written, "/"), "..") {
		return errors.New(`cannot begin with "~" or have ".." among its parts; write the path in full`)
	}
	return nil
}

// patternFor takes a variable's value as it stands, so that no run can widen the pattern.
func (s *source) patternFor(read *contract.Read) (pattern, error) {
	var text string
	for _, part := range s.path {
		value, err := contract.Template{part}.Expand(read, nil)
		if err != nil {
			return pattern{}, err
		} else if part.Variable != "" {
			value = quoteWildcards.Replace(value)
		}
		text += value
	}
	if !fs.ValidPath(strings.TrimPrefix(text, "/")) || text[0] == '~' {
		return pattern{}, contract.NotSent(`the pattern %q has "~", ".", ".." or nothing as one of its parts`, expr.Shorten(text, expr.MaxShown))
	}
	levels := strings.Split(text, "/")
	fixed := slices.IndexFunc(levels, func(level string) bool { return strings.ContainsAny(quoted.ReplaceAllString(level, ""), "*?[") })
	if fixed < 0 {
		fixed, levels = len(levels), append(levels, "*")
	} else if levels[len(levels)-1] == anyDepth {
		levels = append(levels, "*")
	}
	p := pattern{folder: path.Clean(quoted.ReplaceAllString(strings.Join(append(levels[:fixed:fixed], "."), "/"), "$1"))}
	for _, level := range levels[fixed:] {
		p.levels = append(p.levels, norm.NFC.String(level))
	}
	return p, nil
}

func (p pattern) String() string { return path.Join(p.folder, path.Join(p.levels...)) }

// step holds a name against each of the levels that the way to it has reached. It gives those that the names within it reach.
func (p pattern) step(reached []int, name string) (within []int, matched bool) {
	name = norm.NFC.String(name)
	for _, i := range reached {
		for ; p.levels[i] == anyDepth; i++ {
			within = append(within, i)
		}
		if fits, _ := path.Match(p.levels[i], name); fits && i == len(p.levels)-1 {
			matched = true
		} else if fits {
			within = append(within, i+1)
		}
	}
	slices.Sort(within)
	return slices.Compact(within), matched
}
