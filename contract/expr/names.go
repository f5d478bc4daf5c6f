package expr

import "regexp"

var identifier = regexp.MustCompile(`^[A-Za-z_]\w{0,127}$`)

// IsIdentifier reports whether an expression can have the name as it stands, as a variable or after a dot.
func IsIdentifier(name string) bool { return identifier.MatchString(name) }
