package service

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/wire"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
)

const (
	// toolWait stays under the minute after which MCP clients commonly give up.
	toolWait = "30s"
	// toolPage keeps a search from filling a model's context.
	toolPage = 20
)

var readOnly = ToolAnnotations{ReadOnly: true, Idempotent: true}

// A tool offers an operation to a model, with arguments and a result that suit one.
type tool[In, Out any] struct {
	name  readback.Tool
	entry func(*operation[In, Out]) catalogEntry
}

// asTool takes a tool's schema and its decoding from Args. The values are checked by the operation, which adapt calls.
// The name must be among [authority.Tools].
func asTool[Args, Result, In, Out any](name readback.Tool, title string, hints ToolAnnotations, description string,
	adapt func(Args, func(In) (Out, error)) (Result, error),
) tool[In, Out] {
	if !slices.Contains(authority.Tools(), name) {
		panic(fmt.Sprintf("package authority does not say who may use tool %s", name))
	}
	return tool[In, Out]{name, func(op *operation[In, Out]) catalogEntry {
		return catalogEntry{
			describe: sync.OnceValues(func() (Tool, *jsonschema.Schema) {
				schema, text := schemaOf[Args]()
				return Tool{Name: string(name), Title: title, Description: description, InputSchema: text, Annotations: hints}, schema
			}),
			call: func(ctx context.Context, s *Service, by token, arguments []byte) (any, error) {
				args, err := ingest.Decode[Args](arguments)
				if err != nil {
					return nil, err
				}
				return adapt(args, func(in In) (Out, error) { return op.Call(ctx, s, by, in) })
			},
		}
	}}
}

func schemaOf[Args any]() (*jsonschema.Schema, json.RawMessage) {
	schema, err := jsonschema.For[Args](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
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
		panic(fmt.Sprintf("the schema of %v: %v", reflect.TypeFor[Args](), err))
	}
	return schema, text
}

type runArgument struct {
	Run readback.RunID `json:"run" jsonschema:"The run's id, from open_run or search_runs"`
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

func missingArgument(name string) error {
	return readback.Invalidf("%s is missing or empty", readback.Ours(name))
}
