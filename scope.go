package readback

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
