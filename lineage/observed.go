package lineage

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback"
)

// observation is what one run's record adds to the graph.
type observation struct {
	nodes []readback.Node
	edges []readback.Edge
}

func (o *observation) add(n readback.Node) readback.NodeID {
	o.nodes = append(o.nodes, n)
	return n.ID
}

func (o *observation) link(from readback.NodeID, relation readback.Relation, to readback.NodeID) {
	o.edges = append(o.edges, readback.Edge{From: from, Relation: relation, To: to, Basis: readback.Observed, By: readback.Observer})
}

// observe derives a run's nodes and edges. The id of each node that is part of the run begins with the run's.
func observe(r *readback.Run) observation {
	var o observation
	id := string(r.ID)
	self := readback.Node{ID: readback.RunNode(r.ID), Run: r.ID, Label: r.Contract + "/" + r.Key, Status: string(r.State), At: r.OpenedAt}
	if r.Withheld() {
		self.Label = r.Contract + " " + id
	}
	if r.Verdict != nil {
		self.Status = r.Verdict.String()
	}
	run := o.add(self)
	contract := o.add(readback.Node{ID: readback.KindContract.Node(r.ContractDigest), Label: r.Contract, Digest: r.ContractDigest})
	o.link(run, readback.Used, contract)
	for _, name := range slices.Sorted(maps.Keys(r.Versions)) {
		o.link(run, readback.Used, readback.VersionNode(name, r.Versions[name]))
	}
	o.link(run, readback.WasAssociatedWith, readback.KindAgent.Node(r.Agent))
	if r.OpenedBy != r.Agent {
		o.link(run, readback.WasAssociatedWith, readback.KindAgent.Node(r.OpenedBy))
	}
	if r.Parent != "" {
		o.link(run, readback.WasInformedBy, readback.RunNode(r.Parent))
	}
	for i, e := range r.Journal {
		effect := readback.Node{ID: readback.KindEffect.Node(id + "/" + strconv.Itoa(i+1)), Run: r.ID, Label: "effect", Status: string(e.Decision), At: e.At}
		if !r.Withheld() {
			effect.Label = strings.Join([]string{e.Operation, e.Origin, e.Object}, " ")
		}
		o.link(run, readback.WasInformedBy, o.add(effect))
		o.link(effect.ID, readback.Used, contract)
		o.link(effect.ID, readback.WasAssociatedWith, readback.KindAgent.Node(e.By))
	}
	if c := r.Claim; c != nil {
		claim := o.add(readback.Node{ID: readback.KindClaim.Node(id), Run: r.ID, Label: "claim", Status: string(c.Status), At: c.At})
		o.link(claim, readback.WasGeneratedBy, run)
		o.link(claim, readback.WasAttributedTo, readback.KindAgent.Node(c.By))
	}
	// Before there is a receipt, what was read at opening hangs from the run.
	reader := run
	if len(r.Receipts) > 0 {
		reader = o.readBack(r, contract)
	}
	o.evidence(r, reader, "before", r.Before)
	o.evidence(r, reader, "after", r.Sources)
	return o
}

func (o *observation) readBack(r *readback.Run, contract readback.NodeID) readback.NodeID {
	id := string(r.ID)
	read := o.add(readback.Node{ID: readback.KindReadBack.Node(id), Run: r.ID, Label: "read-back"})
	o.link(read, readback.WasInformedBy, readback.RunNode(r.ID))
	o.link(read, readback.Used, contract)
	o.link(read, readback.WasAssociatedWith, readback.KindAgent.Node(readback.Observer))
	if r.Claim != nil {
		o.link(read, readback.Used, readback.KindClaim.Node(id))
	}
	var newest readback.NodeID
	for i, receipt := range r.Receipts {
		n := readback.Node{
			ID: receiptNode(r.ID, i+1), Run: r.ID, Label: "receipt " + strconv.Itoa(i+1),
			Status: receipt.Verdict.String(), Digest: receipt.Digest, At: receipt.IssuedAt,
		}
		if i < len(r.Receipts)-1 {
			n.Label += " (superseded)"
		}
		o.link(o.add(n), readback.WasGeneratedBy, read)
		if i > 0 {
			o.link(n.ID, readback.WasDerivedFrom, newest)
		}
		newest = n.ID
	}
	if r.Counting.Ordinal != 0 {
		o.link(readback.DecisionNode(r.Family, r.Counting.Registration), readback.Used, newest)
	}
	return read
}

func (o *observation) evidence(r *readback.Run, reader readback.NodeID, when string, all []readback.Evidence) {
	node := func(name string) readback.NodeID {
		return readback.KindEvidence.Node(string(r.ID) + "/" + when + "/" + name)
	}
	for _, e := range all {
		n := readback.Node{
			ID: node(e.Name), Run: r.ID, Label: e.Name + " (" + when + ")",
			Status: cmp.Or(string(e.Reason), "unresolved"), Digest: e.Digest, At: e.ReadAt,
		}
		if e.Resolved {
			n.Status = "resolved"
		}
		o.link(reader, readback.Used, o.add(n))
		for _, need := range e.Needs {
			o.link(n.ID, readback.WasDerivedFrom, node(need))
		}
		if e.Location != "" && !r.Withheld() {
			o.link(n.ID, readback.WasDerivedFrom, readback.SourceNode(e.Location))
		}
	}
}

func receiptNode(run readback.RunID, n int) readback.NodeID {
	return readback.KindReceipt.Node(string(run) + "/" + strconv.Itoa(n))
}

// owner gives the run that a node is part of, if it is part of one.
func owner(id readback.NodeID) (readback.RunID, bool) {
	switch kind, name := id.Split(); kind {
	case readback.KindRun, readback.KindClaim, readback.KindReadBack, readback.KindEvidence, readback.KindReceipt, readback.KindEffect:
		run, _, _ := strings.Cut(name, "/")
		return readback.RunID(run), true
	default:
		return "", false
	}
}
