// Package readback is the vocabulary that every other package shares.
//
// An agent opens a [Run] under a contract and later makes a [Claim]. Readback
// reads the contract's sources itself, keeps what it read as [Evidence], judges
// the contract's checks against it, and signs the [Verdict] as a receipt.
// Many verdicts earn a [Decision], and a refusal is a [Problem].
//
// To send claims from Go, start with package client. The requests and replies
// of the operations are in api/rpc, and spans and lineage in lineage/prov.
package readback
