package dashboards

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/dashboards/ui"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/internal/service/sessions"
)

func (d *Dashboard) access(r *http.Request) sessions.Access {
	return sessions.Access{Session: d.session(r), Secret: r.PostFormValue("access")}
}

func callTone(o sessions.Outcome) ui.Tone {
	switch o {
	case sessions.CallAnswered:
		return ui.Good
	case sessions.CallStarted, sessions.CallDeclined:
		return ui.Neutral
	default:
		return ui.Warn
	}
}

func (d *Dashboard) browserPage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	calls, err := d.sessions.Calls(r.Context(), by.Name)
	if err != nil {
		return err
	}
	return d.render(w, r, by, page{Title: "Browser access", Section: "/browser-access", Assets: []string{"browser.css", "browser.js"}},
		browserView(service.Tools(by), calls, by))
}

func (d *Dashboard) browserCalls(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	calls, err := d.sessions.Calls(r.Context(), by.Name)
	if err != nil {
		return err
	}
	return renderBare(w, r, http.StatusOK, browserCallsView(calls))
}

func (d *Dashboard) startAccess(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	chosen := slices.Compact(slices.Sorted(slices.Values(r.PostForm["tool"])))
	tools := slices.DeleteFunc(service.Tools(by), func(t service.Tool) bool { return !slices.Contains(chosen, t.Name) })
	if len(tools) == 0 || len(tools) < len(chosen) {
		return readback.Problemf(http.StatusBadRequest, "pick one or more of the tools that the page lists")
	}
	access, err := d.sessions.StartAccess(r.Context(), d.session(r), chosen)
	if err != nil {
		return err
	}
	return sendJSON(w, struct {
		Access string         `json:"access"`
		Tools  []service.Tool `json:"tools"`
	}{access.Secret, tools})
}

func (d *Dashboard) renewAccess(w http.ResponseWriter, r *http.Request, _ readback.Token) error {
	if err := d.sessions.RenewAccess(r.Context(), d.access(r)); err != nil {
		return err
	}
	return sendJSON(w, struct{}{})
}

func (d *Dashboard) stopAccess(w http.ResponseWriter, r *http.Request, _ readback.Token) error {
	if err := d.sessions.StopAccess(r.Context(), d.access(r)); err != nil {
		return err
	}
	return sendJSON(w, struct{}{})
}

func (d *Dashboard) callFromBrowser(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	request := sessions.Request{Confirmed: r.PostFormValue("confirmed") == "true"}
	for _, tool := range service.Tools(by) {
		if tool.Name == r.PostFormValue("tool") {
			request.Tool, request.Writes = tool.Name, !tool.Annotations.ReadOnly
		}
	}
	var answer json.RawMessage
	request.Run = func(by readback.Token) (err error) {
		if answer, err = d.service.CallTool(r.Context(), by, request.Tool, json.RawMessage(r.PostFormValue("input"))); err != nil {
			return d.service.Problem(err)
		}
		return nil
	}
	refusal, err := d.sessions.Call(r.Context(), d.access(r), by, request)
	if err != nil {
		return err
	}
	if refusal != nil {
		return sendJSON(w, service.ToolRefusal(refusal))
	}
	return sendJSON(w, service.ToolResult(answer))
}

func sendJSON(w http.ResponseWriter, v any) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body) // fails only when the reader has left
	return nil
}
