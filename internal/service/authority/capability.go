package authority

import (
	"fmt"
	"time"

	"github.com/readback/readback"
)

// Capability is the token that a run's capability acts as.
func Capability(id readback.RunID) readback.Token {
	return readback.Token{Name: readback.CapabilityName(id), Role: readback.RoleCapability}
}

func isCapabilityOf(t readback.Token, r *readback.Run) bool {
	return t.Role == readback.RoleCapability && t.Name == readback.CapabilityName(r.ID)
}

// Lapse says why a run's capability grants nothing any more, and is empty while it holds.
func Lapse(r *readback.Run, opener, agent readback.Token, now time.Time) string {
	for _, party := range []readback.Token{opener, agent} {
		if !party.RevokedAt.IsZero() {
			return fmt.Sprintf("the capability of run %s ended when token %q was revoked", r.ID, party.Name)
		}
		if party.Suspended() {
			return fmt.Sprintf("the capability of run %s is suspended with token %q, until an admin confirms the restored records", r.ID, party.Name)
		}
	}
	if !now.Before(r.Deadline) {
		return fmt.Sprintf("the capability of run %s expired with the run's deadline, at %s", r.ID, r.Deadline.Format(time.RFC3339))
	}
	return ""
}
