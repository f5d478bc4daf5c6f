package expr

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var identifier = regexp.MustCompile(`^[A-Za-z_]\w{0,127}$`)

// IsIdentifier reports whether an expression can have the name as it stands, as a variable or after a dot.
func IsIdentifier(name string) bool { return identifier.MatchString(name) }

// Quote writes a text as an expression would.
func Quote(text string) string {
	quoted := strconv.Quote(text)
	return "'" + strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\'`).Replace(quoted[1:len(quoted)-1]) + "'"
}

// Path writes the expression that reaches a field, whatever the names on the way to it.
func Path(from string, names ...string) string {
	for _, name := range names {
		if IsIdentifier(name) && !slices.Contains([]string{"in", "null", "true", "false"}, name) {
			from += "." + name
		} else {
			from += "[" + Quote(name) + "]"
		}
	}
	return from
}
