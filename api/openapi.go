package api

import (
	"cmp"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
)

const (
	jsonType   = "application/json"
	schemaPath = "#/components/schemas/"
)

// JSON is a request's body. It stays bytes until ingest reads it, as on every transport,
// and is described by the type that it is read into.
type JSON[T any] struct{ RawBody []byte }

func (b JSON[T]) decode() (T, error) { return ingest.Decode[T](b.RawBody) }

func (JSON[T]) bodyType() reflect.Type { return reflect.TypeFor[T]() }

// A signature is what a route takes and gives. It is kept in the operation's metadata.
type signature struct{ body, reply reflect.Type }

const signatureKey = "signature"

func signatureOf[In, Out any]() map[string]any {
	s := signature{reply: reflect.TypeFor[Out]()}
	if in, typed := any(new(In)).(interface{ bodyType() reflect.Type }); typed {
		s.body = in.bodyType()
	}
	return map[string]any{signatureKey: s}
}

type content = map[string]*huma.MediaType

func opaque(kind, description string, types ...string) content {
	c := content{}
	for _, t := range types {
		c[t] = &huma.MediaType{Schema: &huma.Schema{Type: kind, Description: description}}
	}
	return c
}

// What the types of a route do not tell, by operation.
var (
	documentBodies = map[string]content{
		"apply-contract": {
			"application/yaml": {Schema: &huma.Schema{Type: huma.TypeString, Description: "A contract file"}},
			jsonType:           {Schema: &huma.Schema{Type: huma.TypeObject, Description: "A contract, as `readback contracts schema` describes it"}},
		},
		"save-login": opaque(huma.TypeObject, "A Playwright storage state", jsonType),
	}
	downloadTypes = map[string]string{
		"get-attachment": "*/*", "get-checkpoint": "text/plain", "get-pack": "application/zip", "get-public-key": "application/x-pem-file",
	}
	answersEarly = map[string]bool{"claim": true, "run-monitor": true}
)

// describe gives the OpenAPI description of the routes that huma serves and of those beside it.
// It has schemas of its own: in huma's, they would have huma refuse requests that are for ingest to judge.
func describe(served *huma.OpenAPI) *huma.OpenAPI {
	schemas := huma.NewMapRegistry(schemaPath, huma.DefaultSchemaNamer)
	for _, e := range enums {
		schemas.RegisterTypeAlias(e.of, e.provider)
	}
	typed := func(mediaType string, t reflect.Type) content {
		return content{mediaType: {Schema: schemas.Schema(t, true, "")}}
	}
	doc := &huma.OpenAPI{
		OpenAPI: served.OpenAPI, Security: []map[string][]string{{"bearer": {}}},
		Info: &huma.Info{
			Title: served.Info.Title, Version: served.Info.Version,
			Description: "Open a run before the work, claim its outcome after, and read the verdict.",
		},
		Components: &huma.Components{Schemas: schemas, SecuritySchemes: map[string]*huma.SecurityScheme{
			"bearer": {Type: "http", Scheme: "bearer", Description: "A token from `readback tokens create`, or a run's capability"},
		}},
	}
	refusal := &huma.Response{Description: "A refusal. Only a 503 is worth sending again", Content: typed("application/problem+json", reflect.TypeFor[readback.Problem]())}
	add := func(op huma.Operation, body, reply content) {
		if body != nil {
			op.RequestBody = &huma.RequestBody{Required: true, Content: body}
		}
		if op.Responses == nil {
			op.Responses = map[string]*huma.Response{"default": refusal}
		}
		op.Responses[strconv.Itoa(http.StatusOK)] = &huma.Response{Description: "OK", Content: reply}
		if answersEarly[op.OperationID] {
			op.Responses[strconv.Itoa(http.StatusAccepted)] = &huma.Response{Description: "There is no verdict yet", Content: reply}
		}
		topic, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(op.Path, "/api"), "/v1")[1:], "/")
		op.Tags = []string{topic}
		doc.AddOperation(&op)
	}

	for _, op := range operations(served) {
		s := op.Metadata[signatureKey].(signature)
		body := documentBodies[op.OperationID]
		if s.body != nil {
			body = typed(jsonType, s.body)
		} else if body == nil && op.RequestBody != nil {
			body = opaque(huma.TypeObject, "", jsonType)
		}
		var reply content
		switch s.reply {
		case reflect.TypeFor[[]byte]():
			reply = opaque("", "The bytes as they are kept", cmp.Or(downloadTypes[op.OperationID], jsonType))
		case reflect.TypeFor[struct{}]():
			reply = opaque(huma.TypeObject, "Empty", jsonType)
		default:
			reply = typed(jsonType, s.reply)
		}
		add(huma.Operation{Method: op.Method, Path: op.Path, OperationID: op.OperationID, Summary: op.Summary, Parameters: op.Parameters}, body, reply)
	}

	public := []map[string][]string{{}}
	add(huma.Operation{Method: http.MethodGet, Path: "/readyz", OperationID: "get-ready", Summary: "Ask whether the server is ready", Security: public},
		nil, opaque(huma.TypeString, "The word ready", "text/plain"))
	add(huma.Operation{Method: http.MethodGet, Path: metricsPath, OperationID: "get-metrics", Summary: "Read this server's metrics"},
		nil, opaque(huma.TypeString, "Prometheus's text format", "text/plain"))
	add(huma.Operation{Method: http.MethodGet, Path: "/openapi.json", OperationID: "get-openapi", Summary: "Download this description", Security: public},
		nil, opaque(huma.TypeObject, "OpenAPI 3.1", jsonType))
	add(huma.Operation{Method: http.MethodGet, Path: "/docs", OperationID: "get-reference", Summary: "Read this description as a page", Security: public},
		nil, opaque(huma.TypeString, "", "text/html"))
	otlp := func(message string) content {
		c := opaque(huma.TypeObject, message, jsonType)
		c["application/x-protobuf"] = &huma.MediaType{Schema: &huma.Schema{Description: message}}
		return c
	}
	add(huma.Operation{
		Method: http.MethodPost, Path: "/v1/traces", OperationID: "send-spans", Summary: "Send spans as OTLP/HTTP. The same port takes OTLP/gRPC",
		Responses: map[string]*huma.Response{"default": {Description: "A refusal", Content: otlp("A google.rpc.Status")}},
	}, otlp("An ExportTraceServiceRequest"), otlp("An ExportTraceServiceResponse"))
	outcome := typed(jsonType, reflect.TypeFor[LineageOutcome]())
	add(huma.Operation{Method: http.MethodPost, Path: "/api/v1/lineage", OperationID: "send-lineage", Summary: "Send an OpenLineage event"},
		opaque(huma.TypeObject, "An OpenLineage event", jsonType), outcome)
	add(huma.Operation{Method: http.MethodPost, Path: "/api/v1/lineage/batch", OperationID: "send-lineage-batch", Summary: "Send several OpenLineage events"},
		content{jsonType: {Schema: &huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeObject, Description: "An OpenLineage event"}}}}, outcome)
	add(huma.Operation{
		Method: http.MethodPost, Path: "/mcp", OperationID: "mcp", Summary: "Speak MCP over Streamable HTTP",
		Responses: map[string]*huma.Response{"202": {Description: "A notification was taken"}, "default": {Description: "A refusal, as a problem or in MCP's own form"}},
	}, opaque(huma.TypeObject, "A JSON-RPC message", jsonType), opaque("", "A JSON-RPC message", jsonType, "text/event-stream"))
	return doc
}
