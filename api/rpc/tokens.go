package rpc

import (
	"time"

	"github.com/readback/readback"
)

// TokenRequest asks for a new token.
type TokenRequest struct {
	Name   string        `json:"name"`
	Role   readback.Role `json:"role"`
	Grants []string      `json:"grants,omitempty"`
	readback.Scope
}

// NewToken is a token with its secret, which is shown only this once.
type NewToken struct {
	readback.Token
	Secret string `json:"token"`
}

// TokenList is every token, by name.
type TokenList struct {
	Tokens []readback.Token `json:"tokens"`
}

// TokenActivity is a token with what is known of its use.
type TokenActivity struct {
	readback.Token
	// LastUsed is the minute of its last call or NATS login.
	LastUsed time.Time    `json:"last_used,omitzero"`
	Clients  []NATSClient `json:"clients,omitempty"`
}

// NATSClient is an open connection to the embedded NATS server. Name and Library are the client's own words.
type NATSClient struct {
	Name    string    `json:"name,omitempty"`
	Library string    `json:"library,omitempty"`
	Address string    `json:"address"`
	Since   time.Time `json:"since"`
}

// TokenActivityList is every token, by name.
type TokenActivityList struct {
	Tokens []TokenActivity `json:"tokens"`
	// SeesClients is false on an outside NATS, whose connections the server cannot list.
	SeesClients bool `json:"sees_clients"`
}
