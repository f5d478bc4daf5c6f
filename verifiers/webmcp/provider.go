package webmcp

import (
	"cmp"
	_ "embed"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/mxschmitt/playwright-go"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/browser"
	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/tool"
)

//go:embed tools.js
var script string

// provider is the document whose tools are used. The script runs in it, so a page around it cannot answer in its place.
type provider struct {
	playwright.Frame
	// origin is "" for the page itself.
	origin string
}

// providerAt gives the page, or a frame at exactly that origin. Any will do: each sees the tools of all frames of its origin.
func providerAt(tab *browser.Tab, origin string) (provider, error) {
	if origin == "" {
		return provider{Frame: tab.Page.MainFrame()}, nil
	}
	for _, frame := range tab.Page.Frames() {
		if embeddedFrom(frame) == origin {
			return provider{frame, origin}, tab.CheckSignedIn(frame)
		}
	}
	return provider{}, reading.Unresolvedf(readback.ReasonChangedTool, "the page embeds no frame from %s, so no tool was called; the origins of its frames are: %s",
		origin, cmp.Or(strings.Join(frameOrigins(tab), ", "), "none"))
}

// embeddedFrom gives "" for the page itself, and for a frame that has no address on the web.
func embeddedFrom(frame playwright.Frame) string {
	address, err := url.Parse(frame.URL())
	if err != nil || frame.ParentFrame() == nil || !strings.HasPrefix(address.Scheme, "http") {
		return ""
	}
	return webpage.OriginOf(address)
}

func frameOrigins(tab *browser.Tab) (origins []string) {
	for _, frame := range tab.Page.Frames() {
		if origin := embeddedFrom(frame); origin != "" && !slices.Contains(origins, origin) {
			origins = append(origins, origin)
		}
	}
	return origins
}

// reply is what tools.js gives.
type reply struct {
	Unsupported bool   `json:"unsupported"`
	List        string `json:"list"`
	Args        string `json:"args"`
	Changed     bool   `json:"changed"`
	Result      string `json:"result"`
	Thrown      string `json:"thrown"`
}

func (p provider) run(request map[string]any) (r reply, err error) {
	request["origin"] = p.origin
	answer, err := p.Evaluate(fmt.Sprintf("async (request) => JSON.stringify(await (\n%s\n)(request))", script), request)
	if text, _ := answer.(string); err == nil {
		err = json.Unmarshal([]byte(text), &r)
	}
	if err != nil && p.origin != "" {
		return r, reading.Unresolvedf(readback.ReasonIncomplete, `the frame went away, or the page does not embed it with allow="tools": %v`, err)
	} else if err != nil {
		return r, reading.Unresolvedf(readback.ReasonIncomplete, "the page went away, or its tools could not be used: %v", err)
	}
	return r, nil
}

func (p provider) list(args string) (offered []tool.Descriptor, r reply, err error) {
	if r, err = p.run(map[string]any{"args": args}); err != nil {
		return nil, r, err
	}
	if r.Unsupported {
		return nil, r, reading.Unresolvedf(readback.ReasonWrongType, "the page has no document.modelContext, which needs https or localhost, and a Chromium with WebMCP")
	}
	descriptors, err := expr.Decode([]byte(r.List))
	if err == nil {
		offered, err = tool.Describe(descriptors)
	}
	return offered, r, err
}
