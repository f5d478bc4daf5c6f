package authority

import (
	"net/http"
	"slices"

	"github.com/readback/readback"
)

// RequireOutsider refuses a token that did any of the run's work, whatever its role.
func RequireOutsider(t readback.Token, r *readback.Run) error {
	chose := slices.ContainsFunc(r.Choices, func(c readback.Choice) bool { return c.By == t.Name })
	if chose || t.Name == r.Agent || r.Claim != nil && t.Name == r.Claim.By {
		return readback.Problemf(http.StatusForbidden, "token %q did the work of run %s, and may not judge it; use a reviewer's token", t.Name, r.ID)
	}
	return nil
}
