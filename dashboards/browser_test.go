package dashboards_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/mxschmitt/playwright-go"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/pagetest"
)

// keeper holds on to all that an agent could: callbacks, tool objects and the page's pass. The native API still does the work.
const keeper = `() => {
	window.kept = {callbacks: {}, tools: {}};
	const context = document.modelContext, register = context.registerTool.bind(context), send = window.fetch;
	context.registerTool = (tool, options) => { kept.callbacks[tool.name] ??= tool.execute; return register(tool, options) };
	window.fetch = async (path, options) => {
		const response = await send(path, options);
		if (path.endsWith("/start")) kept.access = (await response.clone().json()).access;
		return response;
	};
	window.invoke = async (name, input) => {
		kept.tools[name] ??= (await context.getTools()).find(tool => tool.name === name);
		return context.executeTool(kept.tools[name], input).catch(error => JSON.stringify({isError: true, content: [{type: "text", text: error.name}]}));
	};
}`

// agentTab is the Browser access page, as a person and their browser's agent use it.
type agentTab struct {
	*pagetest.Page
	t *testing.T
}

func (a agentTab) eval(script string, args ...any) string {
	a.t.Helper()
	value, err := a.Evaluate(script, args)
	a.Must(err)
	return fmt.Sprint(value)
}

func (a agentTab) offered() string {
	a.t.Helper()
	return a.eval(`async () => (await document.modelContext.getTools()).map(tool => tool.name).join(" ")`)
}

func (a agentTab) switchOn(tools ...string) {
	a.t.Helper()
	a.eval(keeper)
	for _, tool := range tools {
		a.Must(a.Locator("[value=" + tool + "]").Check())
	}
	a.Click(a.Button("Switch on"))
	a.Sees(fmt.Sprintf("offers %d of your tools", len(tools)))
}

// begin starts a call, and result waits for the one that was begun under a name.
func (a agentTab) begin(as, tool string, input map[string]any) {
	a.t.Helper()
	a.eval(`([as, tool, input]) => { window[as] = invoke(tool, input) }`, as, tool, input)
}

func (a agentTab) result(of string) (result mcp.CallToolResult) {
	a.t.Helper()
	a.Must(json.Unmarshal([]byte(a.eval(`([of]) => window[of]`, of)), &result))
	return result
}

// direct gives a way to post as the page would with the session and the pass that it has now.
func (a agentTab) direct(server string) func(tool string) pagetest.Reply {
	a.t.Helper()
	cookies, err := a.Context().Cookies()
	a.Must(err)
	v, access := pagetest.Visit(a.t, client.API{URL: server}), a.eval(`() => kept.access`)
	v.Header.Set("Cookie", cookies[0].Name+"="+cookies[0].Value)
	return func(tool string) pagetest.Reply {
		return v.Post("/browser-access/call", url.Values{"access": {access}, "tool": {tool}})
	}
}

type bearerTransport string

func (b bearerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func TestBrowserAccess(t *testing.T) {
	d := newDoorway(t)
	open := func(t *testing.T, as client.API) agentTab {
		t.Helper()
		return agentTab{pagetest.Open(t, as, "/browser-access"), t}
	}
	reviewOf := func(id readback.RunID) map[string]any {
		return map[string]any{"run": string(id), "action": "confirm", "receipt": d.Finished(t, id).Receipts[0].Digest}
	}
	verified := d.done(d.open("door", "private-key"), "shut")

	t.Run("a double click switches once", func(t *testing.T) {
		tab := open(t, d.Admin)
		tab.Must(tab.Locator("[value=search_runs]").Check())
		tab.Must(tab.Button("Switch on").Dblclick())
		tab.Sees("offers 1 of your tools")
		tab.Must(tab.Button("Switch off").Dblclick())
		if tab.Sees("You switched it off"); tab.offered() != "" {
			t.Errorf("the tab still offers %s", tab.offered())
		}
	})

	t.Run("schemas and results are those of MCP", func(t *testing.T) {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{
			Endpoint: d.URL + "/mcp", HTTPClient: &http.Client{Transport: bearerTransport(d.AdminToken)},
		}, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer session.Close()
		tab := open(t, d.Admin)
		list, err := session.ListTools(t.Context(), nil)
		tab.Must(err)
		tab.Sees("This browser has WebMCP", "No calls yet")
		tab.Click(tab.Button("Switch on"))
		tab.Sees("Pick at least one tool")
		if tools := tab.offered(); tools != "" {
			t.Fatalf("%s are on by default", tools)
		}
		var names []string
		for _, tool := range list.Tools {
			names = append(names, tool.Name)
		}
		tab.switchOn(names...)
		var native []mcp.Tool
		tab.Must(json.Unmarshal([]byte(tab.eval(`async () => JSON.stringify((await document.modelContext.getTools()).map(({window, ...tool}) => tool))`)), &native))
		if len(native) != len(list.Tools) || len(native) == 0 {
			t.Fatalf("the browser has %d tools, and MCP %d", len(native), len(list.Tools))
		}
		for i, want := range list.Tools {
			if got := native[i]; got.Name != want.Name || got.Title != want.Title || got.Description != want.Description ||
				got.Annotations.ReadOnlyHint != want.Annotations.ReadOnlyHint || !reflect.DeepEqual(got.InputSchema, want.InputSchema) {
				t.Errorf("the browser has %+v, and MCP %+v", got, want)
			}
		}
		for _, c := range []struct {
			tool          string
			input         map[string]any
			writes, fails bool
		}{
			{tool: "list_contracts", input: map[string]any{}},
			{tool: "search_runs", input: map[string]any{"verdict": "VERIFIED"}},
			{tool: "explain_run", input: map[string]any{"run": string(verified)}},
			{tool: "get_decision", input: map[string]any{"family": "door"}},
			{tool: "explain_run", input: map[string]any{"run": "nothing"}, fails: true},
			{tool: "open_run", input: map[string]any{"contract": "door", "key": "from-the-browser"}, writes: true},
		} {
			if tab.begin("call", c.tool, c.input); c.writes {
				tab.Click(tab.Button("Confirm"))
			}
			got := tab.result("call")
			want, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: c.tool, Arguments: c.input})
			tab.Must(err)
			if got.IsError != c.fails || want.IsError != c.fails || !reflect.DeepEqual(got.Content, want.Content) || !reflect.DeepEqual(got.StructuredContent, want.StructuredContent) {
				t.Errorf("%s gives %+v in the browser, and %+v by MCP", c.tool, got.Content[0], want.Content[0])
			}
		}
		tab.Sees("admin (browser access)", "answered", "failed")
		if strings.Contains(tab.Text(), "private-key") {
			t.Error("the list of calls holds a result")
		}
		tab.Audit("browser-access")
	})

	t.Run("a write is what the person saw and confirmed", func(t *testing.T) {
		tab, input := open(t, d.reviewer), reviewOf(verified)
		tab.switchOn("review_run")
		tab.begin("call", "review_run", input)
		tab.Click(tab.Locator("#browser-decline"))
		if !tab.result("call").IsError || len(d.Finished(t, verified).Reviews) > 0 {
			t.Fatal("a declined write was made")
		}
		input["note"] = hostileKey + "\u200b"
		tab.eval(`([input]) => { window.call = kept.callbacks.review_run(input).then(JSON.stringify); input.action = "overturn" }`, input)
		tab.Sees(hostileKey+`\u200b`, `"action": "confirm"`)
		if tab.begin("second", "review_run", reviewOf(verified)); !tab.result("second").IsError {
			t.Error("a second write displaced the first")
		}
		tab.Audit("browser-confirmation")
		tab.eval(`() => document.getElementById("browser-confirm").dispatchEvent(new MouseEvent("click"))`)
		tab.Click(tab.Button("Confirm")) // still there, as a script's click is no confirmation
		if result := tab.result("call"); result.IsError {
			t.Fatal(result.Content[0])
		}
		reviews := d.Finished(t, verified).Reviews
		if len(reviews) != 1 || reviews[0].Action != readback.ReviewConfirm || reviews[0].Note != input["note"] || say.Reviewer(reviews[0]) != "checker (browser access)" {
			t.Errorf("the reviews are %+v", reviews)
		}
		bundle, err := client.Get[struct {
			Envelope struct {
				Payload string `json:"payload"`
			} `json:"dsseEnvelope"`
		}](t.Context(), d.reviewer, client.RunPath(verified, "/receipt"))
		tab.Must(err)
		if statement, err := base64.StdEncoding.DecodeString(bundle.Envelope.Payload); err != nil || !strings.Contains(string(statement), `"via":"browser"`) {
			t.Errorf("the receipt states %s: %v", statement, err)
		}
		tab.Sees("declined", "answered")
	})

	t.Run("the server holds to what was chosen", func(t *testing.T) {
		tab := open(t, d.reviewer)
		tab.switchOn("list_contracts", "review_run")
		if tools := tab.offered(); tools != "list_contracts review_run" {
			t.Errorf("the browser has %s", tools)
		}
		post := tab.direct(d.URL)
		for tool, want := range map[string]string{"list_contracts": "vault", "search_runs": "not switched", "review_run": "did not confirm", "open_run": "no tool"} {
			if reply := post(tool); !strings.Contains(reply.Body, want) || reply.Header.Get("Cache-Control") != "no-store" {
				t.Errorf("%s gives %+v", tool, reply)
			}
		}
		other := pagetest.Visit(t, d.reviewer)
		if reply := other.Post("/browser-access/call", url.Values{"access": {tab.eval(`() => kept.access`)}, "tool": {"list_contracts"}}); reply.Status != http.StatusForbidden {
			t.Errorf("the pass gives another session %d", reply.Status)
		}
		if reply := other.Post("/browser-access/start", url.Values{"tool": {"list_contracts", "open_run"}}); reply.Status != http.StatusBadRequest {
			t.Errorf("a tool beyond the role gives %d", reply.Status)
		}
	})

	t.Run("a browser without WebMCP is told so", func(t *testing.T) {
		tab := open(t, d.reviewer)
		tab.Must(tab.AddInitScript(playwright.Script{Content: new(`delete Document.prototype.modelContext`)}))
		tab.Go("/browser-access")
		tab.Sees("does not have WebMCP")
		if enabled, err := tab.Button("Switch on").IsEnabled(); err != nil || enabled {
			t.Errorf("it can be switched on: %v", err)
		}
	})

	unreviewed, unclaimed := d.done(d.open("door", "unreviewed"), "shut"), d.open("door", "unclaimed")
	for name, end := range map[string]func(tab agentTab, token string){
		"switching-off": func(tab agentTab, _ string) { tab.Click(tab.Button("Decline and switch off")) },
		"going-offline": func(tab agentTab, _ string) {
			tab.Must(tab.Context().SetOffline(true))
			tab.Sees("went offline")
			tab.Must(tab.Context().SetOffline(false))
		},
		// Under automation Chromium keeps no page in its back/forward cache, so the page is sent the events of a stay there.
		"being-cached": func(tab agentTab, _ string) {
			tab.eval(`() => { for (const type of ["pagehide", "pageshow"]) dispatchEvent(new PageTransitionEvent(type, {persisted: true})) }`)
		},
		"signing-out-elsewhere": func(tab agentTab, _ string) {
			_, err := tab.Context().Request().Post(d.URL + "/sign-out")
			tab.Must(err)
			tab.eval(`() => invoke("list_contracts", {})`)
		},
		"revocation": func(tab agentTab, token string) {
			_, err := d.Service.Ledger.RevokeToken(t.Context(), token)
			tab.Must(err)
			tab.eval(`() => invoke("list_contracts", {})`)
		},
	} {
		t.Run("nothing outlives "+name, func(t *testing.T) {
			as := d.Token(t, name, readback.RoleReviewer)
			tab, watcher := open(t, as), pagetest.Visit(t, as)
			tab.switchOn("list_contracts", "explain_run", "review_run")
			post := tab.direct(d.URL)
			if tab.begin("call", "list_contracts", map[string]any{}); tab.result("call").IsError {
				t.Fatal("the tool does not work to begin with")
			}
			tab.Sees("answered")
			tab.begin("underway", "explain_run", map[string]any{"run": string(unclaimed), "wait": "30s"})
			must.Eventually(t, "the call is under way", func() bool { return strings.Contains(watcher.Get("/browser-access/calls").Body, "started") })
			tab.begin("unconfirmed", "review_run", reviewOf(unreviewed))
			tab.Sees("Exactly these inputs")

			end(tab, name)
			tab.Must(tab.Locator("#browser-off").WaitFor())
			tab.begin("object", "list_contracts", map[string]any{})
			tab.eval(`() => { window.callback = kept.callbacks.list_contracts({}).then(JSON.stringify) }`)
			for _, call := range []string{"underway", "unconfirmed", "object", "callback"} {
				if result := tab.result(call); !result.IsError || result.StructuredContent != nil {
					t.Errorf("%s gives %+v", call, result)
				}
			}
			if tab.offered() != "" || strings.Contains(tab.Text(), "Exactly these inputs") || len(d.Finished(t, unreviewed).Reviews) > 0 {
				t.Errorf("a tool, a confirmation or a review is left: %q", tab.offered())
			}
			must.Eventually(t, "the server refuses the pass", func() bool { return post("list_contracts").Status != http.StatusOK })
		})
	}

	t.Run("an old callback does not wake, and no pass outlives its page", func(t *testing.T) {
		tab := open(t, d.reviewer)
		tab.switchOn("list_contracts")
		tab.Click(tab.Locator("#browser-stop"))
		tab.Click(tab.Button("Switch on"))
		tab.Sees("offers 1 of your tools")
		if tab.eval(`async () => (await kept.callbacks.list_contracts({})).isError`) != "true" {
			t.Error("a callback of earlier access works")
		}
		for _, leave := range []playwright.Locator{tab.Link("Rejected"), tab.Button("Sign out")} {
			post := tab.direct(d.URL)
			if reply := post("list_contracts"); reply.Status != http.StatusOK {
				t.Fatalf("the pass gives %d to begin with", reply.Status)
			}
			tab.Click(leave)
			must.Eventually(t, "the server refuses the pass", func() bool { return post("list_contracts").Status != http.StatusOK })
			_, err := tab.GoBack()
			tab.Must(err)
			if tools := tab.offered(); tools != "" {
				t.Fatalf("going back offers %s", tools)
			}
			if strings.HasSuffix(tab.URL(), d.URL+"/browser-access") {
				tab.switchOn("list_contracts")
			}
		}
	})
}
