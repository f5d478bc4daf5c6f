package authority

import (
	"net/http"
	"slices"

	"github.com/readback/readback"
)

// RequireOutsider refuses a token that did any of the run's work, whatever its role.
// That includes the opener: it holds the capability, under which work bears no token's name.
func RequireOutsider(t readback.Token, r *readback.Run) error {
	chose := slices.ContainsFunc(r.Choices, func(c readback.Choice) bool { return c.By == t.Name })
	acted := slices.ContainsFunc(r.EffectLog, func(e readback.JournalEntry) bool { return e.By == t.Name })
	if chose || acted || t.Name == r.OpenedBy || t.Name == r.Agent || r.Claim != nil && t.Name == r.Claim.By {
		return readback.Problemf(http.StatusForbidden, "token %q did the work of run %s or opened it, and may not judge it; use a reviewer's token, which `readback tokens create NAME --role reviewer` makes", t.Name, r.ID)
	}
	return nil
}

// RequireReviewer refuses a token that may not take the action on the run. An erased run can still be confirmed or overturned.
func RequireReviewer(t readback.Token, r *readback.Run, action readback.ReviewAction) error {
	if err := RequireOutsider(t, r); err != nil || r.Erased && action != readback.ReviewReread {
		return err
	}
	return RequireContent(t, r)
}
