package webmcp_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/trial"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/rungs"
)

const page = `<!doctype html><h1>Orders</h1><script>
document.modelContext.registerTool({name: 'find-orders', description: %q, annotations: {readOnlyHint: true},
  inputSchema: {type: 'object', properties: {x: {type: 'string'}}, required: ['x']},
  execute: async ({x}) => ({
    rows: () => [{id: 1}], exact: () => ({content: [{type: 'text', text: '[9007199254740993]'}]}),
    nothing: () => null, throws: () => { throw new Error('no') }, more: () => ({items: [1], has_more: true}),
    posts: () => fetch('/write', {method: 'POST'}).then(() => [], () => []),
  })[x]()})</script>`

func needChromium(t *testing.T) {
	must.BeLong(t)
	if _, err := exec.LookPath("chromium"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("chromium is not on PATH")
	}
}

func TestPageTools(t *testing.T) {
	needChromium(t)
	var changed, written atomic.Bool
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/write" {
			written.Store(true)
		}
		_, _ = fmt.Fprintf(w, page, fmt.Sprint("Finds orders.\nchanged: ", changed.Load()))
	}))
	defer site.Close()
	v := verifiers.New(verifiers.Config{})
	defer v.Close()
	offer, err := v.Discover(t.Context(), site.URL, nil, "", nil)
	if err != nil {
		t.Fatal(err)
	}
	pasted, err := rungs.Format.Parse("pasted.yaml", []byte("name: pasted\nparams: {x: string}\n"+offer.Sources()+"checks: [{name: one, expect: size(find_orders) == 1}]"))
	if err != nil {
		t.Fatal(err)
	}
	facts := contract.Facts{Params: []byte(`{"x":"rows"}`)}
	if j := pasted.Judge(facts, v.Read(t.Context(), pasted, facts)); j.Verdict != readback.Verified {
		t.Fatalf("got %v: %s", j.Verdict, j.Sources[0].Detail)
	}

	source := fmt.Sprintf(`{webmcp: {url: %q, tool: find-orders, pin: %q, args: {x: "{x}"}}}`, site.URL, offer.Tools[0].Pin)
	for x, want := range map[string]string{
		"exact": "[9007199254740993]", "nothing": "wrong_type: null", "throws": "bad_status: tool failed", "more": "incomplete: has_more", "posts": "incomplete: POST",
	} {
		trial.Want(t, x, trial.Read(t, v, source, x), want)
	}
	trial.Want(t, "large argument", trial.Read(t, v, strings.Replace(source, "args: {", "args: {n: 9007199254740993, ", 1), "rows"), "incomplete: round")
	changed.Store(true)
	trial.Want(t, "changed", trial.Read(t, v, source, "rows"), "changed_tool: pinned")
	if written.Load() {
		t.Error("the page's POST was sent")
	}
}
