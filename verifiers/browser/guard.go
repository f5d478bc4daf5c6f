package browser

import (
	"net/url"
	"strings"

	"github.com/mxschmitt/playwright-go"

	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
)

// paused is a request that DevTools holds back, before it is sent or, with a status, once it is answered.
type paused struct {
	RequestID string `json:"requestId"`
	Request   struct {
		URL     string `json:"url"`
		Method  string `json:"method"`
		HasBody bool   `json:"hasPostData"`
		Body    []struct {
			Bytes []byte `json:"bytes"`
		} `json:"postDataEntries"`
	} `json:"request"`
	ResourceType    string                 `json:"resourceType"`
	ResponseError   string                 `json:"responseErrorReason"`
	ResponseStatus  int                    `json:"responseStatusCode"`
	ResponseHeaders []playwright.NameValue `json:"responseHeaders"`
}

// guard holds every request of the whole browser until the present read allows it.
// Playwright's own routing would not do: it lets each hop of a redirect pass unasked.
func (b *instance) guard() error {
	devtools, err := b.NewBrowserCDPSession()
	if err != nil {
		return err
	}
	devtools.On("Fetch.requestPaused", func(event map[string]any) {
		w := b.watch.Load()
		// Events arrive on the goroutine that also delivers replies. This one ends with its reply, or with the browser.
		go func() {
			var request paused
			if recast(event, &request) == nil {
				method, params := request.decide(w)
				params["requestId"] = request.RequestID
				_ = send(devtools, method, params) // It fails if the page has dropped the request.
			}
		}()
	})
	return send(devtools, "Fetch.enable", map[string]any{"patterns": []any{
		map[string]any{"requestStage": "Request"},
		// A worker's script is of the type Other.
		map[string]any{"requestStage": "Response", "resourceType": "Other"},
	}})
}

func (p paused) decide(w *watch) (method string, params map[string]any) {
	target, err := url.Parse(p.Request.URL)
	switch kind := strings.ToLower(p.ResourceType); {
	case w == nil || err != nil || w.sealed.Load():
	case p.ResponseStatus/100 == 2:
		headers := []any{map[string]any{"name": "Content-Security-Policy", "value": socketPolicy(w.confines.Origins)}}
		for _, h := range p.ResponseHeaders {
			headers = append(headers, map[string]any{"name": h.Name, "value": h.Value})
		}
		return "Fetch.continueResponse", map[string]any{"responseCode": p.ResponseStatus, "responseHeaders": headers}
	case p.ResponseStatus != 0 || p.ResponseError != "":
		return "Fetch.continueRequest", map[string]any{}
	case !w.admit(p.Request.Method, target, kind, p.mayWrite(target)):
	case w.detours.takes(p.Request.Method, target, kind):
		return "Fetch.continueRequest", map[string]any{"url": replies.Uncached(target).String()}
	default:
		return "Fetch.continueRequest", map[string]any{}
	}
	// Unlike other reasons, this one leaves the present page in view.
	return "Fetch.failRequest", map[string]any{"errorReason": "Aborted"}
}

// mayWrite also holds for a body that DevTools does not show, such as a stream or a file.
func (p paused) mayWrite(target *url.URL) bool {
	var body []byte
	for _, part := range p.Request.Body {
		if part.Bytes == nil {
			return true
		}
		body = append(body, part.Bytes...)
	}
	return p.Request.HasBody && len(p.Request.Body) == 0 || reading.HoldsMutation(string(body)) || strings.Contains(target.RawQuery, "query=") && reading.HoldsMutation(target.RawQuery)
}

// socketPolicy forbids a worker the WebSockets that are not listed, as DevTools cannot hold those back.
func socketPolicy(origins []string) string {
	return "connect-src http: https: data: blob: " + strings.Join(origins, " ")
}
