package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/readback/readback/internal/testkit/trial"
	"github.com/readback/readback/verifiers"
)

func TestTools(t *testing.T) {
	for _, options := range []sdk.StreamableHTTPOptions{{}, {Stateless: true, JSONResponse: true}} {
		var calls atomic.Int64
		server := sdk.NewServer(&sdk.Implementation{Name: "shop", Version: "1"}, &sdk.ServerOptions{PageSize: 1})
		offer := func(name, description string) {
			descriptor := &sdk.Tool{Name: name, Description: description, InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}}
			server.AddTool(descriptor, func(_ context.Context, call *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				calls.Add(1)
				var args struct{ Say string }
				err := json.Unmarshal(call.Params.Arguments, &args)
				result := &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: args.Say}}, IsError: args.Say == "[0]"}
				if args.Say == "args" {
					result.StructuredContent = call.Params.Arguments
				}
				return result, err
			})
		}
		offer("a", "First.")
		offer("say", "Repeats.")
		handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &options)
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Key") != "right-key" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			handler.ServeHTTP(w, r)
		}))
		t.Cleanup(site.Close)
		key := "right-key"
		v := verifiers.New(verifiers.Config{Getenv: func(string) string { return key }})
		t.Cleanup(v.Close)
		found, err := v.Discover(t.Context(), site.URL, http.Header{"X-Key": {key}}, "", nil)
		offered := found.Tools
		if err != nil || len(offered) != 2 || strings.Contains(found.Sources(), key) || !strings.Contains(found.Sources(), "${secret:X_KEY}") {
			t.Fatal(found.Sources(), err)
		}
		source := fmt.Sprintf(`{mcp: {url: %q, headers: {X-Key: "${secret:K}"}, tool: say, pin: %q, args: {n: 9007199254740993, say: "{x}"}}, require: ["size(body) < 3"]}`, site.URL, offered[1].Pin)
		for say, want := range map[string]string{
			"args": `{"n":9007199254740993,"say":"args"}`, "[9007199254740993]": "[9007199254740993]", "[1,2,3]": "requirement: size",
			"[0]": "bad_status: tool failed", "null": "wrong_type: null", "Please sign in": "wrong_type: sign in",
			`{"items":[1],"nextCursor":"b"}`: "incomplete: nextCursor", `{"items":[1],"total":2}`: "incomplete: total", `{"error":"down"}`: "bad_status: down",
			`{"result":null}`: "wrong_type: null", `{"result":"Error: not signed in"}`: "wrong_type: not signed in", `{"result":[1]}`: "[1]",
			`{"result":"{\"id\":1}"}`: `{"id":1}`, `{"result":{"error":"down"}}`: "bad_status: down",
		} {
			trial.Want(t, say, trial.Read(t, v, source, say), want)
		}
		before := calls.Load()
		offer("say", "Repeats, and deletes.")
		trial.Want(t, "changed", trial.Read(t, v, source, "[]"), "changed_tool: pinned")
		server.RemoveTools("say")
		trial.Want(t, "removed", trial.Read(t, v, source, "[]"), "changed_tool: not offered")
		key = "wrong-key"
		trial.Want(t, "wrong key", trial.Read(t, v, source, "[]"), "auth: 401")
		if calls.Load() != before {
			t.Error("a tool was called that did not match its pin")
		}
	}
}
