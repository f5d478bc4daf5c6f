package api

import (
	"cmp"
	"maps"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service"
)

const (
	jsonType   = "application/json"
	schemaPath = "#/components/schemas/"
	// endpointKey names a route's [service.Endpoint] in its metadata.
	endpointKey = "endpoint"
)

type content = map[string]*huma.MediaType

func opaque(kind, description string, types ...string) content {
	c := content{}
	for _, t := range types {
		c[t] = &huma.MediaType{Schema: &huma.Schema{Type: kind, Description: description}}
	}
	return c
}

// documents describes a body that has a reader of its own: JSON as an object, and any other as text.
func documents(descriptions map[string]string) content {
	c := content{}
	for mediaType, description := range descriptions {
		kind := huma.TypeString
		if mediaType == jsonType {
			kind = huma.TypeObject
		}
		maps.Copy(c, opaque(kind, description, mediaType))
	}
	return c
}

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
	refusal := &huma.Response{Description: "A refusal. Only a 429 or a 503 is worth sending again", Content: typed("application/problem+json", reflect.TypeFor[readback.Problem]())}
	add := func(op huma.Operation, body, reply content) {
		if len(body) > 0 {
			op.RequestBody = &huma.RequestBody{Required: true, Content: body}
		}
		if op.Responses == nil {
			op.Responses = map[string]*huma.Response{"default": refusal}
		}
		op.Responses[strconv.Itoa(http.StatusOK)] = &huma.Response{Description: "OK", Content: reply}
		topic, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(op.Path, "/api"), "/v1")[1:], "/")
		op.Tags = []string{topic}
		doc.AddOperation(&op)
	}

	for _, op := range operations(served) {
		e := op.Metadata[endpointKey].(service.Endpoint)
		body := documents(e.Documents)
		if e.Body != nil {
			body = typed(jsonType, e.Body)
		}
		var reply content
		switch e.Reply {
		case reflect.TypeFor[[]byte](), reflect.TypeFor[readback.Attachment]():
			mediaType, _, _ := strings.Cut(cmp.Or(e.MediaType, jsonType), ";")
			reply = opaque("", "The bytes as they are kept", mediaType)
		case reflect.TypeFor[struct{}]():
			reply = opaque(huma.TypeObject, "Empty", jsonType)
		default:
			reply = typed(jsonType, e.Reply)
		}
		responses := map[string]*huma.Response{"default": refusal}
		if e.MayPend {
			responses[strconv.Itoa(http.StatusAccepted)] = &huma.Response{Description: "There is no verdict yet", Content: reply}
		}
		add(huma.Operation{Method: op.Method, Path: op.Path, OperationID: e.Name, Summary: e.Summary, Parameters: op.Parameters, Responses: responses}, body, reply)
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
	outcome := typed(jsonType, reflect.TypeFor[service.LineageOutcome]())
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
