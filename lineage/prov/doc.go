// Package prov is the vocabulary of provenance: the [Span] that an agent sends, and the [Graph] that
// says what rests on what. Its nodes and edges follow W3C PROV. Start with [NodeID] and [Edge].
package prov
