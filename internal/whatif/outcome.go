package whatif

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback/promotion"
)

var (
	// Words that say how a run ended, whatever their column is called.
	words = map[promotion.Class][]string{
		promotion.Clean:   {"pass", "passed", "success", "successful", "succeeded", "ok", "correct", "verified"},
		promotion.Failed:  {"fail", "failed", "failure", "incorrect", "wrong", "refuted"},
		promotion.Unknown: {"unknown"},
	}
	// 1,000 is left out, as it may be a thousand.
	yes = regexp.MustCompile(`^(1(\.0+|,00?)?|100([.,]0+)? ?%|true|t|yes|y)$`)
	no  = regexp.MustCompile(`^(0([.,]0+)? ?%?|false|f|no|n)$`)
	// Under such a name a yes is likely to be bad news.
	inverted = regexp.MustCompile(`(?i)fail|error|wrong|incorrect|refuted|unsuccess|invalid|mistake|(^|[^a-z])(err|bad|not)([^a-z]|$)`)
)

func classOf(column, cell string) (promotion.Class, error) {
	text := strings.ToLower(cell)
	for class, spellings := range words {
		if slices.Contains(spellings, text) {
			return class, nil
		}
	}
	clean := yes.MatchString(text)
	switch {
	case !clean && !no.MatchString(text):
		return promotion.Unknown, fmt.Errorf("%s is %.40q, which is not the outcome of one run; write 1 or 0, true or false, pass or fail, or UNKNOWN", column, cell)
	case inverted.MatchString(column):
		return promotion.Unknown, fmt.Errorf("%q under %q could mean success or failure; write pass or fail, or use a column in which 1 is success", cell, column)
	case clean:
		return promotion.Clean, nil
	}
	return promotion.Failed, nil
}
