package dashboards

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/readback/readback"
)

// tokenClientsShown is for each token; the rest are counted.
const tokenClientsShown = 20

func (d *Dashboard) tokensPage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	list, err := d.service.TokenActivity(r.Context(), by)
	if err != nil {
		return err
	}
	var live, revoked []readback.TokenActivity
	for _, t := range list.Tokens {
		if t.RevokedAt.IsZero() {
			live = append(live, t)
		} else {
			revoked = append(revoked, t)
		}
	}
	return d.render(w, r, by, page{Title: "Tokens", Section: "/tokens", Assets: []string{"tokens.css"}},
		tokensView(live, revoked, list.SeesClients, by, r.FormValue("revoked")))
}

func (d *Dashboard) revokeTokenPage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	list, err := d.service.TokenActivity(r.Context(), by)
	if err != nil {
		return err
	}
	name := r.PathValue("name")
	i := slices.IndexFunc(list.Tokens, func(t readback.TokenActivity) bool { return t.Name == name && t.RevokedAt.IsZero() })
	if i < 0 {
		return readback.Problemf(http.StatusNotFound, "there is no live token named %.100q", name)
	}
	return d.render(w, r, by, page{Title: "Revoke " + name, Section: "/tokens", Assets: []string{"tokens.css"}},
		revokeTokenView(list.Tokens[i], list.SeesClients, by))
}

func (d *Dashboard) revokeToken(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	token, err := d.service.RevokeToken(r.Context(), by, r.PathValue("name"))
	if err != nil {
		return err
	}
	return seeOther(w, r, "/tokens?revoked="+url.QueryEscape(token.Name))
}

func revokeTokenPath(name string) string { return "/tokens/" + url.PathEscape(name) + "/revoke" }
