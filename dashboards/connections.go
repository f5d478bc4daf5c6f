package dashboards

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/api/oauth"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/internal/service/authority"
)

// consentForm is what the consent page shows. The assistant's request stays in the address, so nothing of it is stored.
type consentForm struct {
	oauth.Request
	Action    string
	Roles     []readback.Role
	Contracts []readback.Contract
	// Picked has the boxes to tick: the role, the tools under each role's name, and the contracts.
	Picked  url.Values
	Refusal string
}

// usualTools are ticked at first. Those that ask for an effect or change a verdict are not.
var usualTools = url.Values{
	string(readback.RoleAgent):    {string(readback.ToolListContracts), string(readback.ToolOpenRun), string(readback.ToolSubmitClaim), string(readback.ToolExplainRun)},
	string(readback.RoleReviewer): {string(readback.ToolListContracts), string(readback.ToolExplainRun), string(readback.ToolSearchRuns), string(readback.ToolGetDecision)},
}

func (f consentForm) picks(field, value string) bool { return slices.Contains(f.Picked[field], value) }

func (d *Dashboard) consentPage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	request, err := d.oauth.Ask(r)
	if err != nil {
		return err
	}
	return d.askConsent(w, r, by, consentForm{Request: request, Picked: usualTools}, http.StatusOK)
}

func (d *Dashboard) askConsent(w http.ResponseWriter, r *http.Request, by readback.Token, form consentForm, status int) error {
	list, err := service.ListContracts.Call(r.Context(), d.service, by, struct{}{})
	if err != nil {
		return err
	}
	form.Action, form.Roles, form.Contracts = r.URL.RequestURI(), authority.ConnectionRoles(by), list.Contracts
	// A browser holds every redirect that follows a form to form-action, the assistant's own too.
	w.Header().Set("Content-Security-Policy", strings.Replace(contentPolicy, "form-action 'self'; ", "", 1))
	return d.render(w, r, by, page{Title: "Connect an assistant", Section: "/connections", Assets: connectionAssets, Status: status}, consentView(form, by))
}

func (d *Dashboard) answerConsent(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	request, err := d.oauth.Ask(r)
	if err != nil {
		return err
	}
	var back string
	if r.PostFormValue("answer") == "allow" {
		role := r.PostFormValue("role")
		scope := readback.Scope{Contracts: slices.Compact(slices.Sorted(slices.Values(r.PostForm["contract"])))}
		for _, tool := range slices.Compact(slices.Sorted(slices.Values(r.PostForm[role]))) {
			scope.Tools = append(scope.Tools, readback.Tool(tool))
		}
		back, err = d.oauth.Allow(r.Context(), by, request, readback.Role(role), scope)
	} else {
		back, err = d.oauth.Deny(request)
	}
	if err != nil {
		problem := d.service.Problem(err)
		return d.askConsent(w, r, by, consentForm{Request: request, Picked: r.PostForm, Refusal: problem.Detail}, problem.Status)
	}
	return seeOther(w, r, back)
}

var connectionAssets = []string{"browser.css", "tokens.css", "connections.css"}

func (d *Dashboard) connectionsPage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	list, err := service.ListConnections.Call(r.Context(), d.service, by, struct{}{})
	if err != nil {
		return err
	}
	var live []readback.Token
	var justEnded string
	for _, t := range list.Tokens {
		if t.RevokedAt.IsZero() {
			live = append(live, t)
		} else if t.Name == r.FormValue("ended") {
			justEnded = t.Name
		}
	}
	return d.render(w, r, by, page{Title: "Connections", Section: "/connections", Assets: connectionAssets},
		connectionsView(live, justEnded, d.url+oauth.ResourcePath))
}

func (d *Dashboard) endConnection(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	token, err := service.EndConnection.Call(r.Context(), d.service, by, service.ByName{Name: r.PathValue("name")})
	if err != nil {
		return err
	}
	return seeOther(w, r, "/connections?ended="+url.QueryEscape(token.Name))
}
