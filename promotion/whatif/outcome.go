package whatif

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/width"

	"github.com/readback/readback/promotion"
)

var (
	// Words that say how a run ended, whatever their column is called.
	words = map[promotion.Class][]string{
		promotion.Clean:   {"pass", "passed", "success", "successful", "succeeded", "ok", "correct", "verified"},
		promotion.Failed:  {"fail", "failed", "failure", "unsuccessful", "incorrect", "wrong", "refuted"},
		promotion.Unknown: {"unknown"},
	}
	// 1,000 is left out, as it may be a thousand.
	yes = regexp.MustCompile(`^(1(\.0+|,00?)?|100([.,]0+)? ?%|true|t|yes|y)$`)
	no  = regexp.MustCompile(`^(0([.,]0+)? ?%?|false|f|no|n)$`)
	// Under such a name a yes is likely to be bad news.
	inverted = regexp.MustCompile(`(?i)fail|error|wrong|incorrect|refuted|unsuccess|invalid|mistake|(^|[^a-z])(err|bad|not)([^a-z]|$)`)
)

// Spellings are a file's own values for the outcomes. If any is given, 1, 0, yes and no mean only what they are given as.
type Spellings struct{ Success, Failure, Unknown []string }

// A legend gives the class of each folded spelling.
type legend map[string]promotion.Class

func (s Spellings) legend() (legend, error) {
	l := legend{}
	for class, values := range map[promotion.Class][]string{promotion.Clean: s.Success, promotion.Failed: s.Failure, promotion.Unknown: s.Unknown} {
		for _, value := range values {
			if other, twice := l[folded(value)]; twice && other != class {
				return nil, fmt.Errorf("%q is given as two different outcomes", folded(value))
			}
			l[folded(value)] = class
		}
	}
	return l, nil
}

// folded is the same for texts that differ only in letter case or width, in spaces or in how their accents are stored.
func folded(text string) string {
	return norm.NFC.String(cases.Fold().String(width.Fold.String(strings.Join(strings.Fields(text), " "))))
}

func (l legend) classOf(column, cell string) (promotion.Class, error) {
	const advice = "name the file's values with --success, --failure and --unknown"
	text := folded(cell)
	if class, named := l[text]; named {
		return class, nil
	}
	for class, spellings := range words {
		if slices.Contains(spellings, text) {
			return class, nil
		}
	}
	clean := yes.MatchString(text)
	switch {
	case len(l) > 0 || !clean && !no.MatchString(text):
		return promotion.Unknown, fmt.Errorf("%s is %.40q, which is not known as the outcome of one run; %s", column, cell, advice)
	case inverted.MatchString(column):
		return promotion.Unknown, fmt.Errorf("%q under %q could mean success or failure; %s", cell, column, advice)
	case clean:
		return promotion.Clean, nil
	}
	return promotion.Failed, nil
}
