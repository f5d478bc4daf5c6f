// Package rpc has the requests, replies and lists of Readback's operations, and the NATS subjects.
// The client and the server share them. They are made of the nouns in the root package, and do no I/O.
package rpc
