package readback

import (
	"strings"
	"time"
)

// RoleCapability is the role of a run's capability. No token can be made with it.
const RoleCapability Role = "capability"

// No token's name has a "~", so none can pass for a capability.
const capabilityPrefix = "run~"

// CapabilityName is the name under which a run's capability acts, and its user over NATS.
func CapabilityName(id RunID) string { return capabilityPrefix + string(id) }

// CapabilityRun gives the run whose capability has that name, if it is such a name.
func CapabilityRun(name string) (RunID, bool) {
	id, ok := strings.CutPrefix(name, capabilityPrefix)
	return RunID(id), ok
}

// Action is one thing done to the world. Two are the same only if they are equal byte for byte.
type Action struct {
	Operation string `json:"operation"`
	Origin    string `json:"origin"`
	Object    string `json:"object"`
}

// Allowance lets a run take an action up to Quota times.
type Allowance struct {
	Action
	Quota int `json:"quota"`
}

// EffectRequest asks permission for an effect or, with an Outcome, reports one.
type EffectRequest struct {
	// Run may be left out where the path or a capability names it.
	Run RunID `json:"run,omitempty"`
	// Key names one effect within its run.
	Key string `json:"key"`
	Action
	// Attempt is a random text that one executor keeps while it sends one ask again.
	// It tells a lost reply from a second executor.
	Attempt string `json:"attempt,omitempty"`
	Outcome Status `json:"outcome,omitempty"`
}

// Permission answers an [EffectRequest]. Only PermissionAllow lets the executor act.
type Permission string

// The permissions.
const (
	PermissionAllow  Permission = "allow"
	PermissionDeny   Permission = "deny"
	PermissionRepeat Permission = "repeat" // the key has had its grant
)

// Denial says why an effect has no grant.
type Denial string

// The denials.
const (
	DenialForbidden  Denial = "forbidden"
	DenialNotAllowed Denial = "not_allowed"
	DenialQuota      Denial = "quota"
	DenialClaimed    Denial = "claimed"
	DenialExpired    Denial = "expired"
	DenialRefuted    Denial = "refuted"
	DenialUnasked    Denial = "unasked"
)

// EffectAnswer is the reply to an [EffectRequest].
type EffectAnswer struct {
	Decision Permission `json:"decision"`
	Reason   Denial     `json:"reason,omitempty"`
	// Outcome is the recorded one. For a grant it is unknown until it is reported.
	Outcome Status `json:"outcome,omitempty"`
}

// JournalEntry is one entry of a run's effect log: an effect that was asked for or reported. The API publishes its schema under this name.
type JournalEntry struct {
	Key string `json:"key"`
	Action
	// Decision is allow or deny.
	Decision   Permission `json:"decision"`
	Reason     Denial     `json:"reason,omitempty"`
	Attempt    string     `json:"attempt,omitempty"`
	By         string     `json:"by"`
	At         time.Time  `json:"at"`
	Outcome    Status     `json:"outcome,omitempty"`
	ReportedAt time.Time  `json:"reported_at,omitzero"`
}

// Granted reports whether the effect was allowed.
func (e JournalEntry) Granted() bool { return e.Decision == PermissionAllow }

// Reported reports whether an executor said that it tried the effect.
func (e JournalEntry) Reported() bool { return !e.ReportedAt.IsZero() }
