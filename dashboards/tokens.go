package dashboards

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/internal/service/authority"
)

// tokenClientsShown is for each token; the rest are counted.
const tokenClientsShown = 20

type tokenLists struct {
	Live, Revoked, People []rpc.TokenActivity
	SeesClients           bool
	// JustRevoked and JustReadmitted are what the form that led here did.
	JustRevoked, JustReadmitted string
}

func (d *Dashboard) tokensPage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	list, err := service.ListTokenActivity.Call(r.Context(), d.service, by, struct{}{})
	if err != nil {
		return err
	}
	v := tokenLists{SeesClients: list.SeesClients}
	for _, t := range list.Tokens {
		live := t.RevokedAt.IsZero()
		switch {
		case authority.IsPerson(t.Name):
			v.People = append(v.People, t)
		case live:
			v.Live = append(v.Live, t)
		default:
			v.Revoked = append(v.Revoked, t)
		}
		if !live && t.Name == r.FormValue("revoked") {
			v.JustRevoked = t.Name
		} else if live && t.Name == r.FormValue("readmitted") {
			v.JustReadmitted = t.Name
		}
	}
	return d.render(w, r, by, page{Title: "Tokens", Section: "/tokens", Assets: []string{"tokens.css"}}, tokensView(v, by))
}

func (d *Dashboard) revokeTokenPage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	list, err := service.ListTokenActivity.Call(r.Context(), d.service, by, struct{}{})
	if err != nil {
		return err
	}
	name := r.PathValue("name")
	i := slices.IndexFunc(list.Tokens, func(t rpc.TokenActivity) bool { return t.Name == name && t.RevokedAt.IsZero() })
	if i < 0 {
		return readback.Problemf(http.StatusNotFound, "there is no live token named %.100q", name)
	}
	p := page{Title: "Revoke " + name, Section: "/tokens", Assets: []string{"tokens.css"}}
	if authority.IsPerson(name) {
		p.Title = "Cut off " + name
		return d.render(w, r, by, p, cutOffView(list.Tokens[i], by))
	}
	var tokens []readback.Token
	for _, t := range list.Tokens {
		tokens = append(tokens, t.Token)
	}
	return d.render(w, r, by, p, revokeTokenView(list.Tokens[i], list.SeesClients, authority.IsLastAdmin(tokens, name), by))
}

func (d *Dashboard) revokeToken(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	token, err := service.RevokeToken.Call(r.Context(), d.service, by, service.ByName{Name: r.PathValue("name")})
	if err != nil {
		return err
	}
	return seeOther(w, r, "/tokens?revoked="+url.QueryEscape(token.Name))
}

func (d *Dashboard) readmit(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	person, err := service.Readmit.Call(r.Context(), d.service, by, service.ByName{Name: r.PathValue("name")})
	if err != nil {
		return err
	}
	return seeOther(w, r, "/tokens?readmitted="+url.QueryEscape(person.Name))
}

func readmitPath(name string) string { return "/tokens/" + url.PathEscape(name) + "/readmit" }

func revokeTokenPath(name string) string { return "/tokens/" + url.PathEscape(name) + "/revoke" }
