package authority

import (
	"net/http"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
)

// toolNeeds is what a role must be allowed for each tool to be of use to it.
var toolNeeds = []struct {
	tool readback.Tool
	need Action
}{
	{readback.ToolListContracts, UseHTTP},
	{readback.ToolOpenRun, Open},
	{readback.ToolAskEffect, HaveEffects},
	{readback.ToolReportEffect, HaveEffects},
	{readback.ToolSubmitClaim, Claim},
	{readback.ToolExplainRun, UseHTTP},
	{readback.ToolSearchRuns, UseHTTP},
	{readback.ToolGetDecision, ReadAll},
	{readback.ToolReviewRun, Review},
}

// Tools lists every tool, in the order in which they are offered.
func Tools() (tools []readback.Tool) {
	for _, t := range toolNeeds {
		tools = append(tools, t.tool)
	}
	return tools
}

func needOf(tool readback.Tool) (need Action, known bool) {
	for _, t := range toolNeeds {
		if t.tool == tool {
			return t.need, true
		}
	}
	return "", false
}

// toolActions is all that is left to a narrowed token, so an action added later is denied to it.
var toolActions = []Action{UseHTTP, Open, OpenForOthers, HaveEffects, Claim, ReadAll, ReadEvidence, Review}

// noTool keeps a list of tools from being empty, which would mean all of them.
const noTool readback.Tool = "(none)"

// InScope reports whether the token's narrowing leaves it the tool. Its role may not.
func InScope(t readback.Token, tool readback.Tool) bool {
	// Whoever does a run's work can always own up to an effect: a refused report could leave a wrong VERIFIED.
	if tool == readback.ToolReportEffect && (InScope(t, readback.ToolOpenRun) || InScope(t, readback.ToolAskEffect) || InScope(t, readback.ToolSubmitClaim)) {
		return true
	}
	return len(t.Tools) == 0 || slices.Contains(t.Tools, tool)
}

// Awaits reports whether the token may read the run without explain_run. The reply to a claim is
// the run, so one that may claim learns nothing more by waiting for the verdict of its own.
func Awaits(t readback.Token, r *readback.Run) bool {
	return InScope(t, readback.ToolSubmitClaim) && (t.Name == r.Agent || t.Name == r.OpenedBy || isCapabilityOf(t, r))
}

// CanUse reports whether both the token's role and its narrowing allow the tool.
func CanUse(t readback.Token, tool readback.Tool) bool { return RequireTool(t, tool) == nil }

// RequireTool refuses a tool that the token's role or its narrowing does not allow.
func RequireTool(t readback.Token, tool readback.Tool) error {
	need, _ := needOf(tool)
	if err := Require(t, need); err != nil {
		return err
	}
	if t.Role == readback.RoleCapability && (tool == readback.ToolListContracts || tool == readback.ToolSearchRuns) {
		return readback.Problemf(http.StatusForbidden, "a capability is good only for its own run")
	}
	if !InScope(t, tool) {
		return readback.Problemf(http.StatusForbidden, "token %q is narrowed to the tools %v, and this needs %s", t.Name, readback.Ours(t.Tools), readback.Ours(tool))
	}
	return nil
}

// Covers reports whether the token's narrowing leaves it the contract.
func Covers(t readback.Token, contract string) bool {
	return len(t.Contracts) == 0 || slices.Contains(t.Contracts, contract)
}

// RequireContract refuses a contract outside the token's narrowing, in the same words whether or not it exists.
func RequireContract(t readback.Token, contract string) error {
	if Covers(t, contract) {
		return nil
	}
	return readback.Problemf(http.StatusForbidden, "token %q is narrowed to the contracts %q, and %.100q is not one of them", t.Name, t.Contracts, contract)
}

// RequireWhole refuses a narrowed token. It guards whatever no tool stands for.
func RequireWhole(t readback.Token) error {
	if !t.Narrowed() {
		return nil
	}
	return readback.Problemf(http.StatusForbidden, "token %q is narrowed, so it may do only what its tools do, and no tool does this", t.Name)
}

// Shared is the scope of a run's capability: the tools that both its opener and its agent have.
// Otherwise opening a run would be a way to a wider token.
func Shared(opener, agent readback.Token) readback.Scope {
	if !opener.Narrowed() && !agent.Narrowed() {
		return readback.Scope{}
	}
	tools := slices.DeleteFunc(toolNames(), func(tool readback.Tool) bool { return !InScope(opener, tool) || !InScope(agent, tool) })
	if len(tools) == 0 {
		tools = []readback.Tool{noTool}
	}
	return readback.Scope{Tools: tools}
}

func toolNames() []readback.Tool { return slices.Sorted(slices.Values(Tools())) }

// CheckScope refuses a narrowing that cannot mean what it says.
func CheckScope(request rpc.TokenRequest) error {
	t := readback.Token{Role: request.Role, Scope: request.Scope}
	invalid := func(format string, args ...any) error {
		return readback.Problemf(http.StatusUnprocessableEntity, format, args...)
	}
	if t.Tools != nil && len(t.Tools) == 0 || t.Contracts != nil && len(t.Contracts) == 0 {
		return invalid("an empty list of tools or contracts would narrow nothing; name some, or leave the list out")
	}
	if t.Narrowed() && t.Role == readback.RoleWorker {
		return invalid("a worker uses no tools, and cannot be narrowed")
	}
	if t.Narrowed() && t.Role == readback.RoleMetrics {
		return invalid("the metrics tell of every contract, so their token cannot be narrowed")
	}
	for _, tool := range t.Tools {
		need, known := needOf(tool)
		if !known {
			return invalid("there is no tool %.100q; the tools are %v", tool, readback.Ours(toolNames()))
		}
		// An opener names the tools that it hands on in its runs' capabilities.
		handedOn := t.Role == readback.RoleOpener && slices.Contains(grants[readback.RoleCapability], need)
		if !Can(t, need) && !handedOn {
			return invalid("the role %s may not %s, so it cannot have the tool %s", t.Role, readback.Ours(need), readback.Ours(tool))
		}
	}
	for _, contract := range request.Grants {
		if !Covers(t, contract) {
			return invalid("the grant for %.100q is outside the token's contracts", contract)
		}
	}
	return nil
}
