package readback

import "time"

// Role is what a token may do.
type Role string

// The roles.
const (
	RoleAdmin    Role = "admin"    // does everything
	RoleAgent    Role = "agent"    // opens runs, claims, sends spans and reads its own runs
	RoleOpener   Role = "opener"   // opens runs for agents, and reads those
	RoleReviewer Role = "reviewer" // reads everything
	RoleWorker   Role = "worker"   // reads sources for the server, over NATS, and nothing else
	RoleMetrics  Role = "metrics"  // reads /metrics, and nothing else
)

// Token describes a bearer token. A name is never used twice, so it says for good who acted.
type Token struct {
	Name      string    `json:"name"`
	Role      Role      `json:"role"`
	CreatedAt time.Time `json:"created_at"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
	// SuspendedAt is set from a restore until an admin confirms the token.
	SuspendedAt time.Time `json:"suspended_at,omitzero"`
	// Grants names the sensitive contracts whose content the token may see, as far as its role allows.
	Grants []string `json:"grants,omitempty"`
	// Via holds for one call, and is never stored with the token.
	Via Via `json:"-"`
	Scope
}

// Suspended reports whether the token waits to be confirmed. A revoked one does not.
func (t Token) Suspended() bool { return !t.SuspendedAt.IsZero() && t.RevokedAt.IsZero() }
