package readback

import (
	"cmp"
	"time"
)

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
	// Connection is set if the token is an assistant's, which got it by OAuth.
	Connection Connection `json:"connection,omitzero"`
	// Via holds for one call, and is never stored with the token.
	Via Via `json:"-"`
	// Opener is set on a run's capability, to the token that opened the run.
	Opener string `json:"-"`
	Scope
}

// Holder names the token whose share of the server this one uses. Capabilities have none of their own, as an opener can make any number.
func (t Token) Holder() string { return cmp.Or(t.Opener, t.Name) }

// Suspended reports whether the token waits to be confirmed. A revoked one does not.
func (t Token) Suspended() bool { return !t.SuspendedAt.IsZero() && t.RevokedAt.IsZero() }

// Connection says which assistant holds a token, and who let it.
type Connection struct {
	// Client is what the assistant calls itself, and Host where its access was sent.
	Client string `json:"client"`
	Host   string `json:"host"`
	// By names the token or person who consented. The connection ends with their access, or at EndsAt.
	By     string    `json:"by"`
	EndsAt time.Time `json:"ends_at"`
}

// Connected reports whether the token is an assistant's connection.
func (t Token) Connected() bool { return t.Connection.By != "" }

// Tool names one tool of the catalog, and with it the operation behind it on every transport.
type Tool string

// The tools.
const (
	ToolListContracts Tool = "list_contracts"
	ToolOpenRun       Tool = "open_run"
	ToolAskEffect     Tool = "ask_effect"
	ToolReportEffect  Tool = "report_effect"
	ToolSubmitClaim   Tool = "submit_claim"
	ToolExplainRun    Tool = "explain_run"
	ToolSearchRuns    Tool = "search_runs"
	ToolGetDecision   Tool = "get_decision"
	ToolReviewRun     Tool = "review_run"
)

// Scope narrows a token within its role. An empty list leaves that side as wide as the role.
type Scope struct {
	Tools     []Tool   `json:"tools,omitempty"`
	Contracts []string `json:"contracts,omitempty"`
}

// Narrowed reports whether the scope takes anything away. A narrowed token may use nothing but tools' operations.
func (s Scope) Narrowed() bool { return len(s.Tools)+len(s.Contracts) > 0 }

// Via says how a token's holder acted, when it was not by their own hand. The server sets it, never a caller.
type Via string

// ViaBrowser marks a call that a person's browser made with a tool that they had switched on.
// Nothing proves which assistant was behind it, so none is named.
const ViaBrowser Via = "browser"
