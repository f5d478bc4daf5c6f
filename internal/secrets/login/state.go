// Package login keeps browser logins in the vault. An operator calls [Save]. A reader calls [Load], uses the
// [Session]'s state, and hands back what the site made of it with [Session.Refresh], or calls [Session.Expire].
package login

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// State is Playwright's storage state, and has the same JSON.
type State struct {
	Cookies []Cookie `json:"cookies"`
	Origins []Origin `json:"origins"`
}

// Cookie is one cookie.
type Cookie struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Domain starts with a dot if the cookie also goes to subdomains.
	Domain string `json:"domain"`
	Path   string `json:"path"`
	// Expires is in Unix seconds, or -1 for a session cookie.
	Expires  float64 `json:"expires"`
	HTTPOnly bool    `json:"httpOnly"`
	Secure   bool    `json:"secure"`
	// SameSite is Strict, Lax or None.
	SameSite     string `json:"sameSite,omitzero"`
	PartitionKey string `json:"partitionKey,omitzero"`
}

// Origin is what one origin has stored.
type Origin struct {
	Origin       string         `json:"origin"`
	LocalStorage []Item         `json:"localStorage"`
	IndexedDB    jsontext.Value `json:"indexedDB,omitzero"`
}

// Item is one entry of local storage.
type Item struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func (s State) sites() (sites []string) {
	for _, c := range s.Cookies {
		sites = append(sites, strings.TrimPrefix(c.Domain, "."))
	}
	for _, o := range s.Origins {
		sites = append(sites, hostOf(o.Origin))
	}
	slices.Sort(sites)
	return slices.Compact(sites)
}
