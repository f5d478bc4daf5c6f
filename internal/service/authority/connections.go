package authority

import (
	"slices"
	"time"

	"github.com/readback/readback"
)

// ConnectionLifetime is how long a person's consent lasts. A provider of single sign-on does not tell us when someone leaves.
const ConnectionLifetime = 90 * 24 * time.Hour

// ConnectionRoles lists the roles that a person may give an assistant: never more than they have, and
// never admin, which could read the evidence for its own work.
func ConnectionRoles(person readback.Token) (roles []readback.Role) {
	if Can(person, ManageTokens) {
		roles = append(roles, readback.RoleAgent)
	}
	if Can(person, Review) && !person.Narrowed() {
		roles = append(roles, readback.RoleReviewer)
	}
	return roles
}

// RequireConnector refuses a role that is not among the person's [ConnectionRoles].
func RequireConnector(person readback.Token, role readback.Role) error {
	if slices.Contains(ConnectionRoles(person), role) {
		return nil
	}
	return readback.Forbiddenf("%q has the role %s, and may not connect an assistant as %.100q", person.Name, person.Role, role)
}

// Oversees reports whether the token may see and end the connection.
func Oversees(t, connection readback.Token) bool {
	return connection.Connected() && (connection.Connection.By == t.Name || Can(t, ManageTokens))
}
