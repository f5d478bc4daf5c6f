package rpc

import (
	"github.com/readback/readback"
)

// Unconfirmed is what waits for an admin after the records have gone back in time, by a restore or a lost journal.
// A revocation or a failure from the lost time would be missing, so none of it is trusted meanwhile.
type Unconfirmed struct {
	// Tokens are the suspended ones.
	Tokens []readback.Token `json:"tokens"`
	// Registrations cannot be PROMOTE.
	Registrations []readback.Standing `json:"registrations"`
}

// Empty reports whether nothing waits.
func (u Unconfirmed) Empty() bool { return len(u.Tokens)+len(u.Registrations) == 0 }

// Confirmation vouches for all that is [Unconfirmed], except what it names.
type Confirmation struct {
	// Revoke names the tokens that must never work again.
	Revoke []string `json:"revoke,omitempty"`
	// Retire names, as FAMILY/NUMBER, the registrations that must never be PROMOTE again.
	Retire []string `json:"retire,omitempty"`
}

// Confirmed is what a [Confirmation] brought back into use.
type Confirmed struct {
	Tokens        []readback.Token    `json:"tokens"`
	Registrations []readback.Standing `json:"registrations"`
}
