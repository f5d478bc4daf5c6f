package rpc

import (
	"time"
)

// Transport is the way by which a call came.
type Transport string

// The transports.
const (
	TransportHTTP Transport = "http"
	TransportGRPC Transport = "grpc"
	TransportNATS Transport = "nats"
)

// Refusal is what refused calls of one kind have in common. It holds nothing that the sender wrote.
type Refusal struct {
	// Token is empty for a sender who proved none, or who was turned away before that was looked at.
	Token string `json:"token,omitempty"`
	// Capability is set when the sender showed a run's capability. Token then names the run's agent.
	Capability bool      `json:"capability,omitzero"`
	Transport  Transport `json:"transport,omitempty"`
	// Target is a NATS subject, or a method with its route, such as "GET /v1/runs/{id}".
	Target string `json:"target,omitempty"`
	// Status is 0 for refusals that were only counted, because there were too many kinds.
	Status int    `json:"status,omitzero"`
	Cause  string `json:"cause"`
}

// RefusedCalls counts the refusals of one kind within one hour of the clock.
type RefusedCalls struct {
	Refusal
	Count uint64    `json:"count"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// RejectionFilter selects rejections.
type RejectionFilter struct {
	Token string `query:"token" doc:"Only those of the token with this name, and of the capabilities of the runs that it is the agent of"`
	Limit int    `query:"limit" doc:"At most this many. The default is 200, and the most is 1000"`
}

// RejectionList has the newest first.
type RejectionList struct {
	Rejected []RefusedCalls `json:"rejected"`
	// More is set if the limit left some out.
	More bool `json:"more"`
}
