package lineage

import (
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/lineage/prov"
)

// A party is as much of a run as decides whether a span's edge is its own.
type party struct {
	id                readback.RunID
	agent             string
	sensitive, erased bool
}

func partyOf(r *readback.Run) party { return party{r.ID, r.Agent, r.Sensitive, r.Erased} }

func (p party) withheld() bool { return p.sensitive || p.erased }

func (p party) spokenForBy(e prov.Edge) bool {
	return e.ByAdmin || e.By == p.agent || e.By == readback.CapabilityName(p.id)
}

// joined gives those of the runs that an edge is within for which its asserter speaks.
// If hidden is set, the edge is content of theirs that is withheld, and must not be followed.
func joined[R any](e prov.Edge, within []R, partyOf func(R) party) (runs []R, hidden bool) {
	runs = slices.DeleteFunc(slices.Clone(within), func(r R) bool { return !partyOf(r).spokenForBy(e) })
	open := slices.DeleteFunc(slices.Clone(runs), func(r R) bool { return partyOf(r).withheld() })
	if len(runs) > 0 && len(open) == 0 || slices.ContainsFunc(runs, func(r R) bool { return partyOf(r).sensitive }) {
		return runs, true
	}
	return open, false
}

// homes gives what the edges of a run's spans are stored within.
func homes(r *readback.Run) []prov.NodeID {
	return []prov.NodeID{prov.RunNode(r.ID), prov.KindTrace.Node(r.TraceID)}
}

// handleOf gives the handle of the runs of a home.
func handleOf(home prov.NodeID) record.Handle {
	_, name := home.Split()
	return record.HandleOf(name)
}
