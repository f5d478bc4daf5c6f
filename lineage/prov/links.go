package prov

import (
	"slices"

	"github.com/readback/readback"
)

// LeadsToRuns reports whether a walk goes from the node to other runs. A decision rests on its runs; runs rest on the rest.
func LeadsToRuns(id NodeID, direction Direction) bool {
	switch id.Kind() {
	case KindRun, KindSource, KindContract, KindVersion, KindAgent:
		return direction == Down
	default:
		return id.Kind() == KindDecision && direction == Up
	}
}

// MayLeadOn reports whether an edge that is [Edge.Assertable] can lead on from the node.
func MayLeadOn(id NodeID, direction Direction) bool {
	return direction == Down || id.IsOf(resting)
}

// resting are the kinds of node that can be said to rest on another.
var resting = []NodeKind{KindRun, KindTrace, KindStep, KindDatum, KindDataset, KindSource, KindJob, KindJobRun}

// Links gives the shared nodes that lead to a run, by which the store indexes it. Start is what was read at its opening.
func Links(r *readback.Run, start []readback.Evidence) []NodeID {
	var own []NodeID
	add := func(id NodeID) { own = append(own, id) }
	add(KindContract.Node(r.ContractDigest))
	add(KindAgent.Node(r.Agent))
	add(KindAgent.Node(r.OpenedBy))
	for name, value := range r.Versions {
		add(VersionNode(name, value))
	}
	if r.Parent != "" {
		add(RunNode(r.Parent))
	}
	if r.Counting.Ordinal != 0 && len(r.Receipts) > 0 {
		add(DecisionNode(r.Family, r.Counting.Registration))
	}
	for _, reading := range Readings(r, start) {
		for i := range reading.Evidence {
			own = append(own, Sources(r, &reading.Evidence[i])...)
		}
	}
	if gap, ok := Gap(r, start); ok {
		add(gap)
	}
	slices.Sort(own)
	return slices.Compact(own)
}

// A run whose sources are not all on record is linked to one of these, followed by its contract's digest.
// The contract's text then tells which sources it cannot have read.
var (
	// untracedSources is for a sensitive or erased run, which names none.
	untracedSources = KindUntraced.Node("sources/")
	// UntracedItems is for one that may lack some addresses of a for_each.
	UntracedItems = KindUntraced.Node("items/")
	// UntracedRedirects is for one that lacks an address to which it was redirected. The contract's text rules none out.
	UntracedRedirects = KindUntraced.Node("redirects/")
)

// Gap gives the node that stands for what a run's record leaves out, if it may leave out any source.
func Gap(r *readback.Run, start []readback.Evidence) (NodeID, bool) {
	var gap NodeID
	if r.Withheld() {
		gap = untracedSources
	}
	for _, reading := range Readings(r, start) {
		for _, e := range reading.Evidence {
			switch {
			case !r.Withheld() && e.NamesEveryLocation():
			case e.Redirects > 0:
				gap = UntracedRedirects
			case gap == "":
				gap = UntracedItems
			}
		}
	}
	if gap == "" {
		return "", false
	}
	return gap + NodeID(r.ContractDigest), true
}

// IsOf reports whether the node is of one of the kinds. It takes every step for [KindStep], whatever its own kind.
func (id NodeID) IsOf(kinds []NodeKind) bool {
	kind, _ := id.Split()
	return slices.Contains(kinds, kind)
}
