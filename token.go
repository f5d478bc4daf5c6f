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
)

// Token describes a bearer token. A name is never used twice, so it says for good who acted.
type Token struct {
	Name      string    `json:"name"`
	Role      Role      `json:"role"`
	CreatedAt time.Time `json:"created_at"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
}
