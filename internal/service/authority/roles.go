// Package authority decides what a token may do and see. It is pure.
package authority

import (
	"net/http"
	"slices"

	"github.com/readback/readback"
)

// Action is something that a role may be allowed, worded to follow "may not".
type Action string

// The actions.
const (
	Open           Action = "open runs"
	OpenForOthers  Action = "open a run for another agent"
	Claim          Action = "claim"
	HaveEffects    Action = "ask for effects or report them"
	SendLineage    Action = "send OpenLineage events"
	ReadAll        Action = "read more than its own runs"
	ReadEvidence   Action = "read evidence"
	MarkNegative   Action = "open a negative"
	Calibrate      Action = "calibrate a contract"
	WriteContracts Action = "write contracts"
	Register       Action = "register a version tuple"
	ManageTokens   Action = "manage tokens"
	RotateKey      Action = "rotate the signing key"
	ManageLogins   Action = "manage logins"
	Review         Action = "review runs or label choices"
	RunMonitors    Action = "open an extra slot of a monitor"
	Erase          Action = "erase runs"
	ReadMetrics    Action = "read the metrics"
	UseHTTP        Action = "use the HTTP API"
)

// grants lists what each role but admin may do.
var grants = map[readback.Role][]Action{
	readback.RoleAgent:      {UseHTTP, Open, HaveEffects, SendLineage, Claim},
	readback.RoleOpener:     {UseHTTP, Open, OpenForOthers},
	readback.RoleReviewer:   {UseHTTP, ReadAll, ReadEvidence, Review, ReadMetrics},
	readback.RoleMetrics:    {ReadMetrics},
	readback.RoleCapability: {UseHTTP, HaveEffects, Claim},
}

// Roles lists every role.
var Roles = []readback.Role{readback.RoleAdmin, readback.RoleAgent, readback.RoleOpener, readback.RoleReviewer, readback.RoleWorker, readback.RoleMetrics}

// Can reports whether the token's role allows the action.
func Can(t readback.Token, a Action) bool {
	if t.Narrowed() && !slices.Contains(toolActions, a) {
		return false
	}
	return t.Role == readback.RoleAdmin || slices.Contains(grants[t.Role], a)
}

// Require refuses an action that the token's role does not allow.
func Require(t readback.Token, a Action) error {
	if Can(t, a) {
		return nil
	}
	if t.Narrowed() && !slices.Contains(toolActions, a) {
		return RequireWhole(t)
	}
	return readback.Problemf(http.StatusForbidden, "token %q has the role %s, which may not %s", t.Name, t.Role, readback.Ours(a))
}

// CanRead reports whether the token may know of the run.
func CanRead(t readback.Token, r *readback.Run) bool {
	return Covers(t, r.Contract) && (Can(t, ReadAll) || t.Name == r.Agent || t.Name == r.OpenedBy || isCapabilityOf(t, r))
}

// SpeaksFor reports whether the token's claims and spans count for the run.
// Were anyone's to count, one agent could get another refuted.
func SpeaksFor(t readback.Token, r *readback.Run) bool {
	return Covers(t, r.Contract) && (t.Role == readback.RoleAdmin || t.Role == readback.RoleAgent && t.Name == r.Agent || isCapabilityOf(t, r))
}

// NoSuchRun is the answer both for a run that does not exist and for one that
// the token may not read, so that it cannot tell them apart.
func NoSuchRun(t readback.Token, id readback.RunID) error {
	if Can(t, ReadAll) && len(t.Contracts) == 0 {
		return readback.Problemf(http.StatusNotFound, "there is no run %s", id)
	}
	return readback.Problemf(http.StatusNotFound, "there is no run %s that belongs to token %q", id, t.Name)
}
