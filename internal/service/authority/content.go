package authority

import (
	"net/http"
	"slices"

	"github.com/readback/readback"
)

// Granted reports whether the token was given a grant for the contract. No role implies one.
func Granted(t readback.Token, contract string) bool { return slices.Contains(t.Grants, contract) }

// SeesContent reports whether the token may have more than the run's outline. Its role limits it further.
func SeesContent(t readback.Token, r *readback.Run) bool {
	return !r.Erased && (!r.Sensitive || Granted(t, r.Contract))
}

// RequireContent refuses what needs a run's content: with 410 if it was erased, and with 403 for want of a grant.
func RequireContent(t readback.Token, r *readback.Run) error {
	switch {
	case r.Erased:
		return readback.Problemf(http.StatusGone, "the content of run %s was erased; its verdict and receipts remain", r.ID)
	case r.Sensitive:
		return RequireGrant(t, r.Contract)
	}
	return nil
}

// RequireGrant refuses a token that has no grant for a sensitive contract.
func RequireGrant(t readback.Token, contract string) error {
	if Granted(t, contract) {
		return nil
	}
	return readback.Problemf(http.StatusForbidden,
		"contract %q is sensitive, and token %q has no grant for it; an admin makes one that has with `readback tokens create NAME --role reviewer --grant %s`",
		contract, t.Name, contract)
}
