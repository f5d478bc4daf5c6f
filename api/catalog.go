package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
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
	Tool
	schema *jsonschema.Schema
	call   func(ctx context.Context, s *Service, by token, arguments []byte) (any, error)
}

// Tools lists the tools that the token may use.
func (s *Service) Tools(by readback.Token) (tools []Tool) {
	for _, e := range catalog() {
		if !authority.CanUse(by, readback.Tool(e.Name)) {
			continue
		}
		if len(by.Contracts) > 0 && e.schema.Properties["contract"] != nil {
			narrowed := e.schema.CloneSchemas()
			narrowed.Properties["contract"].Enum = oneOf(by.Contracts...)
			e.InputSchema, _ = json.Marshal(narrowed) // it encoded before, and has only gained text
		}
		tools = append(tools, e.Tool)
	}
	return tools
}

// toolFor gives the catalog's entry of that name, if there is one, and an error unless the token may use it.
func toolFor(by readback.Token, name string) (catalogEntry, error) {
	entries := catalog()
	i := slices.IndexFunc(entries, func(e catalogEntry) bool { return e.Name == name })
	if i < 0 {
		return catalogEntry{}, readback.Problemf(http.StatusNotFound, "there is no tool %.100q", name)
	}
	return entries[i], authority.RequireTool(by, readback.Tool(name))
}

// CallTool calls a tool with a JSON object of arguments, and gives a JSON object. [Service.Problem] words its error.
func (s *Service) CallTool(ctx context.Context, by readback.Token, name string, arguments json.RawMessage) (json.RawMessage, error) {
	entry, err := toolFor(by, name)
	if err != nil {
		return nil, err
	}
	if len(arguments) == 0 || string(arguments) == "null" {
		arguments = json.RawMessage("{}")
	}
	result, err := entry.call(ctx, s, by, arguments)
	if err != nil {
		return nil, err
	}
	return wire.Marshal(result)
}

// defineTool takes a tool's schema and its decoding from one type. The values are checked by the operation, as on every transport.
func defineTool[In, Out any](name readback.Tool, title string, hints ToolAnnotations, description string,
	call func(context.Context, *Service, token, In) (Out, error),
) catalogEntry {
	schema, err := jsonschema.For[In](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[exactObject]():           {AnyOf: []*jsonschema.Schema{{Type: "object"}, {Type: "string"}}},
		reflect.TypeFor[readback.Status]():       {Type: "string", Enum: oneOf(readback.StatusDone, readback.StatusFailed, readback.StatusUnknown)},
		reflect.TypeFor[readback.State]():        {Type: "string", Enum: oneOf(readback.StateOpen, readback.StateVerifying, readback.StateFinished)},
		reflect.TypeFor[readback.ReviewAction](): {Type: "string", Enum: oneOf(readback.ReviewConfirm, readback.ReviewOverturn, readback.ReviewReread)},
	}})
	var text []byte
	if err == nil {
		text, err = json.Marshal(schema)
	}
	if err != nil {
		panic(fmt.Sprintf("the schema of tool %s: %v", name, err))
	}
	return catalogEntry{
		Tool:   Tool{Name: string(name), Title: title, Description: description, InputSchema: text, Annotations: hints},
		schema: schema,
		call: func(ctx context.Context, s *Service, by token, arguments []byte) (any, error) {
			in, err := ingest.Decode[In](arguments)
			if err != nil {
				return nil, err
			}
			return call(ctx, s, by, in)
		},
	}
}

func oneOf[T ~string](values ...T) (out []any) {
	for _, v := range values {
		out = append(out, string(v))
	}
	return out
}

// An exactObject is a user's JSON object, or its text in a string. A JavaScript
// client rounds integers past 2^53 before it sends them, and a string gets past that.
type exactObject json.RawMessage

func (o *exactObject) UnmarshalJSON(data []byte) error {
	var text string
	if wire.Unmarshal(data, &text) == nil && text != "" {
		*o = exactObject(text)
	} else {
		*o = slices.Clone(data)
	}
	return nil
}
