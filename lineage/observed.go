package lineage

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/lineage/prov"
)

// observation is what one run's record adds to the graph.
type observation struct {
	nodes []prov.Node
	edges []prov.Edge
}

func (o *observation) add(n prov.Node) prov.NodeID {
	o.nodes = append(o.nodes, n)
	return n.ID
}

func (o *observation) link(from prov.NodeID, relation prov.Relation, to prov.NodeID) {
	o.edges = append(o.edges, prov.Edge{From: from, Relation: relation, To: to, Basis: prov.Observed, By: prov.Observer})
}

// observe derives a run's nodes and edges. The id of each node that is part of the run begins with the run's.
// start is what the ledger read at opening besides r.Before.
func observe(r *readback.Run, start []readback.Evidence) observation {
	o := observation{make([]prov.Node, 0, usualRun/3), make([]prov.Edge, 0, usualRun)}
	id := string(r.ID)
	self := prov.Node{ID: prov.RunNode(r.ID), Run: r.ID, Label: runName(r), Status: string(r.State), At: r.OpenedAt}
	if r.Verdict != nil {
		self.Status = r.Verdict.String()
	}
	run := o.add(self)
	contract := o.add(prov.Node{ID: prov.KindContract.Node(r.ContractDigest), Label: r.Contract, Digest: r.ContractDigest})
	o.link(run, prov.Used, contract)
	for _, name := range slices.Sorted(maps.Keys(r.Versions)) {
		o.link(run, prov.Used, prov.VersionNode(name, r.Versions[name]))
	}
	o.link(run, prov.WasAssociatedWith, prov.KindAgent.Node(r.Agent))
	if r.OpenedBy != r.Agent {
		o.link(run, prov.WasAssociatedWith, prov.KindAgent.Node(r.OpenedBy))
	}
	if r.Parent != "" {
		o.link(run, prov.WasInformedBy, prov.RunNode(r.Parent))
	}
	for i, e := range r.EffectLog {
		effect := prov.Node{ID: prov.KindEffect.Node(id + "/" + strconv.Itoa(i+1)), Run: r.ID, Label: "effect", Status: string(e.Decision), At: e.At}
		if !r.Withheld() {
			effect.Label = strings.Join([]string{e.Operation, e.Origin, e.Object}, " ")
		}
		o.link(run, prov.WasInformedBy, o.add(effect))
		o.link(effect.ID, prov.Used, contract)
		o.link(effect.ID, prov.WasAssociatedWith, prov.KindAgent.Node(e.By))
	}
	if c := r.Claim; c != nil {
		claim := o.add(prov.Node{ID: prov.KindClaim.Node(id), Run: r.ID, Label: "claim", Status: string(c.Status), At: c.At})
		o.link(claim, prov.WasGeneratedBy, run)
		o.link(claim, prov.WasAttributedTo, prov.KindAgent.Node(c.By))
	}
	readings := prov.Readings(r, start)
	o.readBacks(r, contract, readings)
	for _, reading := range readings {
		o.evidence(r, reading)
	}
	return o
}

func (o *observation) readBacks(r *readback.Run, contract prov.NodeID, readings []prov.Reading) {
	for _, reading := range readings {
		if reading.First == 0 {
			continue
		}
		read := o.add(prov.Node{ID: reading.By, Run: r.ID, Label: "read-back"})
		o.link(read, prov.WasInformedBy, prov.RunNode(r.ID))
		o.link(read, prov.Used, contract)
		o.link(read, prov.WasAssociatedWith, prov.KindAgent.Node(prov.Observer))
		if r.Claim != nil {
			o.link(read, prov.Used, prov.KindClaim.Node(string(r.ID)))
		}
		for n := reading.First; n <= reading.Last; n++ {
			o.receipt(r, n, read)
		}
	}
}

func (o *observation) receipt(r *readback.Run, n int, read prov.NodeID) {
	receipt := r.Receipts[n-1]
	node := prov.Node{
		ID: receiptNode(r.ID, n), Run: r.ID, Label: "receipt " + strconv.Itoa(n),
		Status: receipt.Verdict.String(), Digest: receipt.Digest, At: receipt.IssuedAt,
	}
	if n < len(r.Receipts) {
		node.Label += " (superseded)"
	} else if r.Counting.Ordinal != 0 {
		o.link(prov.DecisionNode(r.Family, r.Counting.Registration), prov.Used, node.ID)
	}
	o.link(o.add(node), prov.WasGeneratedBy, read)
	if n > 1 {
		o.link(node.ID, prov.WasDerivedFrom, receiptNode(r.ID, n-1))
	}
}

func (o *observation) evidence(r *readback.Run, reading prov.Reading) {
	node := func(name string) prov.NodeID {
		return prov.KindEvidence.Node(string(r.ID) + "/" + reading.When + "/" + name)
	}
	for _, e := range reading.Evidence {
		n := prov.Node{
			ID: node(e.Name), Run: r.ID, Label: e.Name + " (" + reading.When + ")",
			Status: cmp.Or(string(e.Reason), "unresolved"), Digest: e.Digest, At: e.ReadAt,
		}
		if e.Resolved {
			n.Status = "resolved"
		}
		o.link(reading.By, prov.Used, o.add(n))
		for _, need := range e.Needs {
			o.link(n.ID, prov.WasDerivedFrom, node(need))
		}
		for _, source := range prov.Sources(r, &e) {
			o.link(n.ID, prov.WasDerivedFrom, source)
		}
	}
}

// runName is CONTRACT/KEY, unless the key is withheld.
func runName(r *readback.Run) string {
	if r.Withheld() {
		return r.Contract + " " + string(r.ID)
	}
	return r.Contract + "/" + r.Key
}

func receiptNode(run readback.RunID, n int) prov.NodeID {
	return prov.KindReceipt.Node(string(run) + "/" + strconv.Itoa(n))
}

// owner gives the run that a node is part of, if it is part of one.
func owner(id prov.NodeID) (readback.RunID, bool) {
	switch kind, name := id.Split(); kind {
	case prov.KindRun, prov.KindClaim, prov.KindReadBack, prov.KindEvidence, prov.KindReceipt, prov.KindEffect:
		run, _, _ := strings.Cut(name, "/")
		return readback.RunID(run), true
	default:
		return "", false
	}
}
