package service

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/wire"
)

// Tool describes one tool of the catalog. Its JSON is what MCP and WebMCP call a tool.
type Tool struct {
	Name        string          `json:"name"`
	Title       string          `json:"title"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
	Annotations ToolAnnotations `json:"annotations"`
}

// ToolAnnotations says what calling a tool does. The zero value is a write.
type ToolAnnotations struct {
	ReadOnly bool `json:"readOnlyHint"`
	// Destructive is set when a call can replace a verdict or use something up for good.
	Destructive bool `json:"destructiveHint"`
	// Idempotent is set when the same call a second time changes nothing more.
	Idempotent bool `json:"idempotentHint"`
	// OpenWorld is set when a call can make Readback read an outside system.
	OpenWorld bool `json:"openWorldHint"`
}

type catalogEntry struct {
	// describe is lazy, as every command of the program would otherwise wait for the schemas.
	describe func() (Tool, *jsonschema.Schema)
	call     func(ctx context.Context, s *Service, by token, arguments []byte) (any, error)
}

// catalog has the tools of every declared operation.
var catalog = map[readback.Tool]catalogEntry{}

// Tools lists the tools that the token may use.
func Tools(by readback.Token) (tools []Tool) {
	for _, name := range authority.Tools() {
		if !authority.CanUse(by, name) {
			continue
		}
		t, schema := catalog[name].describe()
		if len(by.Contracts) > 0 && schema.Properties["contract"] != nil {
			narrowed := schema.CloneSchemas()
			narrowed.Properties["contract"].Enum = oneOf(by.Contracts...)
			t.InputSchema, _ = json.Marshal(narrowed) // it encoded before, and has only gained text
		}
		tools = append(tools, t)
	}
	return tools
}

// FindTool refuses a tool that the token may not use. It gives the name back only if there is such a tool.
func FindTool(by readback.Token, name string) (readback.Tool, error) {
	found := readback.Tool(name)
	if _, known := catalog[found]; !known {
		return "", readback.NotFoundf("there is no tool %.100q", name)
	}
	return found, authority.RequireTool(by, found)
}

// CallTool calls a tool with a JSON object of arguments, and gives a JSON object. [Service.Problem] words its error.
func (s *Service) CallTool(ctx context.Context, by readback.Token, name string, arguments json.RawMessage) (json.RawMessage, error) {
	found, err := FindTool(by, name)
	if err != nil {
		return nil, err
	}
	if len(arguments) == 0 || string(arguments) == "null" {
		arguments = json.RawMessage("{}")
	}
	result, err := catalog[found].call(ctx, s, by, arguments)
	if err != nil {
		return nil, err
	}
	return wire.Marshal(result)
}

// ToolResult gives a tool's JSON both as text, which no client rounds, and as structure.
func ToolResult(result json.RawMessage) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(result)}}, StructuredContent: result}
}

// ToolRefusal gives an error as a result, where a model can read it and mend its call.
func ToolRefusal(err error) *mcp.CallToolResult {
	result := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: err.Error()}}, IsError: true}
	if problem, ok := errors.AsType[*readback.Problem](err); ok && problem.Temporary() {
		result.Meta = mcp.Meta{"readback/status": problem.Status, "readback/retry_after": 1}
	}
	return result
}
