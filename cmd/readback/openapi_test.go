package main

import (
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
)

// dig follows names into decoded JSON, and gives nil where one is missing.
func dig(value any, names ...string) any {
	for _, name := range names {
		object, _ := value.(map[string]any)
		value = object[name]
	}
	return value
}

func TestOpenAPI(t *testing.T) {
	t.Parallel()
	w := world.New()
	w.Put(world.Request{Order: "o", Cents: 1, Currency: "usd", Customer: "c"})
	site := httptest.NewServer(w)
	t.Cleanup(site.Close)
	s := servertest.Start(t)
	s.Apply(t, world.RefundContract(site.URL, 0, time.Minute))

	send := func(method, path, token, body string) (status int, mediaType, text string) {
		request, err := http.NewRequestWithContext(t.Context(), method, s.URL+path, strings.NewReader(body))
		must.OK(t, err)
		request.Header.Set("Content-Type", "application/json")
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := http.DefaultClient.Do(request)
		must.OK(t, err)
		defer response.Body.Close()
		data, err := io.ReadAll(response.Body)
		must.OK(t, err)
		mediaType, _, err = mime.ParseMediaType(response.Header.Get("Content-Type"))
		must.OK(t, err)
		return response.StatusCode, mediaType, string(data)
	}
	parse := func(text string) any {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		must.OK(t, err)
		return value
	}
	_, _, text := send("GET", "/openapi.json", "", "")
	doc := parse(text)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	must.OK(t, compiler.AddResource("urn:readback:openapi", doc))
	validate := func(value any, at ...string) error {
		pointer := ""
		for _, name := range at {
			pointer += "/" + url.PathEscape(strings.ReplaceAll(name, "/", "~1"))
		}
		schema, err := compiler.Compile("urn:readback:openapi#" + pointer)
		must.OK(t, err)
		return schema.Validate(value)
	}

	// Every route is described, and only routes are.
	routes := map[string]bool{}
	for _, route := range s.API.Handler().(*gin.Engine).Routes() {
		path := regexp.MustCompile(`:(\w+)`).ReplaceAllString(route.Path, "{$1}")
		routes[route.Method+" "+path] = true
		ownProtocol := path == otlp.GRPCPath || path == "/mcp" && route.Method != http.MethodPost || s.API.OAuth.Routes()[route.Method+" "+path] != nil
		if !ownProtocol && dig(doc, "paths", path, strings.ToLower(route.Method)) == nil {
			t.Errorf("%s %s is not described", route.Method, path)
		}
	}
	for path, item := range dig(doc, "paths").(map[string]any) {
		for method := range item.(map[string]any) {
			if !routes[strings.ToUpper(method)+" "+path] {
				t.Errorf("%s %s is described and not served", method, path)
			}
		}
	}

	id, token := "", s.AdminToken
	call := func(want int, target, body string) any {
		t.Helper()
		method, path, _ := strings.Cut(target, " ")
		status, mediaType, text := send(method, strings.NewReplacer("{id}", id, "{name}", "refund").Replace(path), token, body)
		for try := 0; path == "/readyz" && status != want && try < 20; try++ { // a busy ClickHouse can miss the probe's time-out
			status, mediaType, text = send(method, path, token, body)
		}
		if status != want {
			t.Errorf("%s: %d %s", target, status, text)
			return nil
		}
		path, _, _ = strings.Cut(path, "?")
		method, response := strings.ToLower(method), strconv.Itoa(status)
		if status >= http.StatusBadRequest {
			response = "default"
		}
		if body != "" {
			err := validate(parse(body), "paths", path, method, "requestBody", "content", "application/json", "schema")
			if (err == nil) != (response != "default") {
				t.Errorf("%s answers %s with %d, and its schema says: %v", target, body, status, err)
			}
		}
		var reply any = text
		if strings.HasSuffix(mediaType, "json") {
			reply = parse(text)
		}
		if err := validate(reply, "paths", path, method, "responses", response, "content", mediaType, "schema"); err != nil {
			t.Errorf("%s: %v\n%s", target, err, text)
		}
		return reply
	}
	opening := func(key string, cents int) string {
		return fmt.Sprintf(`"contract":"refund","key":%q,"versions":{"model":"m"},"params":{"order":"o","cents":%d,"currency":"usd","customer":"c"}`, key, cents)
	}
	call(200, "POST /v1/registrations", `{"contract":"refund","versions":{"model":"m"},"budget":0.05}`)
	call(200, "POST /v1/tokens", `{"name":"bot","role":"agent"}`)
	call(400, "POST /v1/runs", `{"contrcat":"refund"}`)
	call(200, "POST /v1/claims?wait=60s", `{"status":"done",`+opening("wrong", 2)+`}`)
	id, _ = dig(call(200, "POST /v1/runs", "{"+opening("right", 1)+"}"), "id").(string)
	call(200, "POST /v1/runs/{id}/choices", `{"key":"k","operation":"click"}`)
	call(422, "POST /v1/claims", `{"run":"`+id+`","status":"perhaps"}`)
	call(200, "POST /v1/claims?wait=60s", `{"run":"`+id+`","status":"done"}`)
	token = s.Token(t, "reviewer", "reviewer").Token
	call(200, "POST /v1/runs/{id}/reviews", `{"action":"confirm","receipt":"`+s.Finished(t, runID(id)).Receipts[0].Digest+`"}`)
	call(200, "POST /v1/labels", `{"labels":[{"run":"`+id+`","key":"k","correct":true}]}`)
	token = s.AdminToken
	call(200, "POST /v1/traces", `{"resourceSpans":[]}`)
	call(200, "POST /v1/contracts/{name}/calibrate", "")
	call(422, "GET /v1/runs?limit=many", "")
	for path := range strings.FieldsSeq(`/readyz /v1/runs /v1/runs/{id} /v1/runs/{id}/receipt /v1/runs/{id}/pack /v1/runs/{id}/graph /v1/runs/{id}/spans
		/v1/runs/{id}/prov /v1/runs/{id}/openlineage /v1/public-key /v1/contracts /v1/contracts/{name} /v1/contracts/{name}/versions /v1/families /v1/stats
		/v1/tokens /v1/connections /v1/token-activity /v1/rejected /v1/monitors /v1/logins /v1/deliveries /v1/export /v1/reviews/queue /v1/log/checkpoint /v1/log/rotations`) {
		call(200, "GET "+path, "")
	}
	call(200, "DELETE /v1/runs/{id}/content", "")
	if validate("VERIFIED", "components", "schemas", "Verdict") != nil || validate("PASSED", "components", "schemas", "Verdict") == nil {
		t.Error("a verdict is not described by its names")
	}

	status, _, html := send("GET", "/docs", "", "")
	if status != http.StatusOK || regexp.MustCompile(`<script|<link|src=|url\(|href="(//|[^/#])`).MatchString(html) {
		t.Errorf("the reference has status %d, or loads something:\n%s", status, html)
	}
	page := pagetest.Open(t, s.Admin, "/docs")
	page.Sees("POST /v1/claims", "ClaimRequest", "VERIFIED")
	page.Audit("api-reference")
}
