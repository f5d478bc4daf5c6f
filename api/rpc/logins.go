package rpc

import (
	"time"
)

// Login describes a saved browser login. The state itself is never shown.
type Login struct {
	Name string `json:"name"`
	// Sites are the hosts that it has cookies or storage for.
	Sites   []string  `json:"sites"`
	SavedAt time.Time `json:"saved_at"`
	// RefreshedAt is when a site last changed it.
	RefreshedAt time.Time `json:"refreshed_at,omitzero"`
	// ExpiredAt is when reads began to meet a sign-in screen. A read that gets in clears it.
	ExpiredAt time.Time `json:"expired_at,omitzero"`
}

// LoginList is every login, by name.
type LoginList struct {
	Logins []Login `json:"logins"`
}
