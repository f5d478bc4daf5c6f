package dashboards

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api"
)

// accessLease ends the access of a page that could not say goodbye. It outlasts the
// minute for which a browser may hold back the timers of a hidden tab.
const accessLease = 3 * time.Minute

// recordPatience bounds the recording of a call whose page has left.
const recordPatience = 10 * time.Second

// accessPass is a page's leave to call tools. It is found only under the session that it was issued to.
func (d *Dashboard) accessPass(r *http.Request) pass {
	return pass{"access." + sessionPass.key(d.cookieValue(r, sessionCookie)), accessLease}
}

// accessEnded words the end of a pass for the page, and leaves other errors as they are.
func accessEnded(err error) error {
	if errors.Is(err, errSignedOut) {
		return readback.Problemf(http.StatusForbidden, "browser access is off")
	}
	return err
}

// chosenTools gives the tools that the person switched on, while both the access and its session hold.
func (d *Dashboard) chosenTools(r *http.Request) ([]string, error) {
	if _, err := d.whoIs(r); err != nil {
		return nil, accessEnded(err)
	}
	h, _, err := d.sessions.find(r.Context(), d.accessPass(r), r.PostFormValue("access"))
	return h.Tools, accessEnded(err)
}

func (d *Dashboard) browserPage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	calls, err := d.calls.of(r.Context(), by.Name)
	if err != nil {
		return err
	}
	return d.render(w, r, by, page{Title: "Browser access", Section: "/browser-access", Assets: []string{"browser.css", "browser.js"}},
		browserView(d.service.Tools(by), calls, by))
}

func (d *Dashboard) browserCalls(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	calls, err := d.calls.of(r.Context(), by.Name)
	if err != nil {
		return err
	}
	return renderBare(w, r, http.StatusOK, browserCallsView(calls))
}

func (d *Dashboard) startAccess(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	chosen := slices.Compact(slices.Sorted(slices.Values(r.PostForm["tool"])))
	tools := slices.DeleteFunc(d.service.Tools(by), func(t api.Tool) bool { return !slices.Contains(chosen, t.Name) })
	if len(tools) == 0 || len(tools) < len(chosen) {
		return readback.Problemf(http.StatusBadRequest, "pick one or more of the tools that the page lists")
	}
	secret, err := d.sessions.issue(r.Context(), d.accessPass(r), holder{Tools: chosen})
	if err != nil {
		return err
	}
	return sendJSON(w, struct {
		Access string     `json:"access"`
		Tools  []api.Tool `json:"tools"`
	}{secret, tools})
}

func (d *Dashboard) renewAccess(w http.ResponseWriter, r *http.Request, _ readback.Token) error {
	if err := d.sessions.renew(r.Context(), d.accessPass(r), r.PostFormValue("access")); err != nil {
		return accessEnded(err)
	}
	return sendJSON(w, struct{}{})
}

// stopAccess deletes whatever revision there is, so a renewal at the same moment cannot save the pass.
func (d *Dashboard) stopAccess(w http.ResponseWriter, r *http.Request, _ readback.Token) error {
	if err := d.sessions.bucket.Delete(r.Context(), d.accessPass(r).key(r.PostFormValue("access"))); err != nil {
		return err
	}
	return sendJSON(w, struct{}{})
}

// callFromBrowser makes no call that it has not recorded, and gives no result once access has ended.
func (d *Dashboard) callFromBrowser(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	chosen, err := d.chosenTools(r)
	if err != nil {
		return err
	}
	tools := d.service.Tools(by)
	i := slices.IndexFunc(tools, func(t api.Tool) bool { return t.Name == r.PostFormValue("tool") })
	if i < 0 {
		return sendJSON(w, api.MCPRefusal(errors.New("you have no tool of that name")))
	}
	call := browserCall{ID: rand.Text(), At: d.service.Clock.Now(), By: by.Name, Tool: tools[i].Name, Writes: !tools[i].Annotations.ReadOnly}
	refuse := func(outcome callOutcome, why string) error {
		if err := d.record(r.Context(), call, outcome); err != nil {
			return err
		}
		return sendJSON(w, api.MCPRefusal(errors.New(why)))
	}
	switch {
	case !slices.Contains(chosen, call.Tool):
		return refuse(callNotChosen, "the person has not switched that tool on")
	case call.Writes && r.PostFormValue("confirmed") != "true":
		return refuse(callDeclined, "the person did not confirm this write, so it was not made")
	}
	if err := d.record(r.Context(), call, callStarted); err != nil {
		return err
	}
	by.Via = readback.ViaBrowser
	answer, err := d.service.CallTool(r.Context(), by, call.Tool, json.RawMessage(r.PostFormValue("input")))
	result, outcome := api.MCPResult(answer), callAnswered
	if err != nil {
		result, outcome = api.MCPRefusal(d.service.Problem(err)), callFailed
	}
	if _, err = d.chosenTools(r); err != nil {
		outcome = callCutOff
	}
	if err := errors.Join(err, d.record(r.Context(), call, outcome)); err != nil {
		return err
	}
	return sendJSON(w, result)
}

func (d *Dashboard) record(ctx context.Context, call browserCall, outcome callOutcome) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordPatience)
	defer cancel()
	call.Outcome = outcome
	d.service.Log.InfoContext(ctx, "browser access", "by", call.By, "tool", call.Tool, "outcome", outcome)
	return d.calls.put(ctx, call)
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
