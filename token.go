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

// TokenRequest asks for a new token.
type TokenRequest struct {
	Name   string   `json:"name"`
	Role   Role     `json:"role"`
	Grants []string `json:"grants,omitempty"`
	Scope
}

// NewToken is a token with its secret, which is shown only this once.
type NewToken struct {
	Token
	Secret string `json:"token"`
}

// TokenList is every token, by name.
type TokenList struct {
	Tokens []Token `json:"tokens"`
}

// TokenActivity is a token with what is known of its use.
type TokenActivity struct {
	Token
	// LastUsed is the minute of its last call or NATS login.
	LastUsed time.Time    `json:"last_used,omitzero"`
	Clients  []NATSClient `json:"clients,omitempty"`
}

// NATSClient is an open connection to the embedded NATS server. Name and Library are the client's own words.
type NATSClient struct {
	Name    string    `json:"name,omitempty"`
	Library string    `json:"library,omitempty"`
	Address string    `json:"address"`
	Since   time.Time `json:"since"`
}

// TokenActivityList is every token, by name.
type TokenActivityList struct {
	Tokens []TokenActivity `json:"tokens"`
	// SeesClients is false on an outside NATS, whose connections the server cannot list.
	SeesClients bool `json:"sees_clients"`
}
