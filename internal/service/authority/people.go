package authority

import (
	"slices"
	"strings"

	"github.com/readback/readback"
)

// personPrefix has a character that no token's name may have.
const personPrefix = "oidc:"

// Person gives the token that someone acts as after single sign-on. It has no secret.
func Person(name string, role readback.Role) readback.Token {
	return readback.Token{Name: personPrefix + name, Role: role}
}

// IsPerson reports whether the name is that of a [Person].
func IsPerson(name string) bool { return strings.HasPrefix(name, personPrefix) }

// WayBackIn says how to get an admin's token when none is left.
const WayBackIn = "To get back in, restart the server: it then writes a new admin's token to admin.token, in its data folder."

// IsLastAdmin reports whether the named token is the only one that can still make others. A person cannot.
func IsLastAdmin(tokens []readback.Token, name string) bool {
	admins := slices.DeleteFunc(slices.Clone(tokens), func(t readback.Token) bool {
		return !t.RevokedAt.IsZero() || t.Suspended() || IsPerson(t.Name) || !Can(t, ManageTokens)
	})
	return len(admins) == 1 && admins[0].Name == name
}
