package rpc

import (
	"time"
)

// Delivery is how far one destination has followed the log.
type Delivery struct {
	// Name is made from the destination's address, which it does not give away.
	Name string `json:"name"`
	// Next is the first leaf that has been neither delivered nor passed over.
	Next uint64 `json:"next"`
	// Lag counts the leaves from Next on, of every kind.
	Lag         uint64    `json:"lag"`
	DeliveredAt time.Time `json:"delivered_at,omitzero"`
	// LastError and FailingSince are empty unless the last try failed.
	LastError    string    `json:"last_error,omitempty"`
	FailingSince time.Time `json:"failing_since,omitzero"`
	// Rejected counts the messages that were given up because the receiver would not take them.
	Rejected      int        `json:"rejected"`
	LastRejection *Rejection `json:"last_rejection,omitempty"`
}

// Rejection is a message that was given up.
type Rejection struct {
	Leaf  uint64    `json:"leaf"`
	Cause string    `json:"cause"`
	At    time.Time `json:"at"`
}

// DeliveryList has a server's destinations, in the order of its settings.
type DeliveryList struct {
	Deliveries []Delivery `json:"deliveries"`
}
