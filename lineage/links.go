package lineage

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/lineage/prov"
)

// links are rows of run_links, by column.
type links struct {
	nodes     []string
	positions []uint64
}

// linksOf gives, as one block, the shared nodes that lead to each run.
func linksOf(runs []*record.Record) []links {
	if len(runs) == 0 {
		return nil
	}
	var l links
	for _, r := range runs {
		var own []prov.NodeID
		add := func(id prov.NodeID) { own = append(own, id) }
		add(prov.KindContract.Node(r.ContractDigest))
		add(prov.KindAgent.Node(r.Agent))
		add(prov.KindAgent.Node(r.OpenedBy))
		for name, value := range r.Versions {
			add(prov.VersionNode(name, value))
		}
		if r.Parent != "" {
			add(prov.RunNode(r.Parent))
		}
		if r.Counting.Ordinal != 0 && len(r.Receipts) > 0 {
			add(prov.DecisionNode(r.Family, r.Counting.Registration))
		}
		for _, reading := range readingsOf(&r.Run, r.Start) {
			for i := range reading.evidence {
				own = append(own, sourcesOf(&r.Run, &reading.evidence[i])...)
			}
		}
		if gap, ok := gapIn(r); ok {
			add(gap)
		}
		slices.Sort(own)
		for _, id := range slices.Compact(own) {
			l.nodes, l.positions = append(l.nodes, string(id)), append(l.positions, r.Position)
		}
	}
	return []links{l}
}

func appendLinks(b driver.Batch, l links) error {
	return errors.Join(b.Column(0).Append(l.nodes), b.Column(1).Append(l.positions))
}

// leadsToRuns reports whether a walk goes from the node to other runs. A decision rests on its runs; runs rest on the rest.
func leadsToRuns(id prov.NodeID, direction prov.Direction) bool {
	switch id.Kind() {
	case prov.KindRun, prov.KindSource, prov.KindContract, prov.KindVersion, prov.KindAgent:
		return direction == prov.Down
	default:
		return id.Kind() == prov.KindDecision && direction == prov.Up
	}
}

// newestFirst sorts positions, and drops repeats.
func newestFirst(positions []uint64) []uint64 {
	return slices.Compact(slices.SortedFunc(slices.Values(positions), func(a, b uint64) int { return cmp.Compare(b, a) }))
}

// readApart is the most nodes that get a subquery each. ClickHouse stops early only in the rows of one node.
const readApart = 16

// linked gives the positions of the newest runs, below before if that is set, that the shared nodes lead to.
func (s *Store) linked(ctx context.Context, nodes []prov.NodeID, before uint64, limit int) ([]uint64, error) {
	var groups []conditions
	var together []prov.NodeID
	for _, id := range nodes {
		// A run has few stages, where anything else may lead to every run.
		if id.Kind() == prov.KindRun || len(groups) == readApart {
			together = append(together, id)
		} else {
			groups = append(groups, conditions{"node = ?", []any{string(id)}})
		}
	}
	ctx, among, ids, err := amongNodes(ctx, together)
	if err != nil {
		return nil, err
	}
	if len(together) > 0 {
		groups = append(groups, conditions{among, ids})
	}
	// A run has a row for each of its nodes and unmerged revisions. DISTINCT would read all of a node's rows, so they are dropped here.
	for rows := 2 * limit * len(groups); ; rows *= 16 {
		var parts []string
		var args []any
		for _, c := range groups {
			parts = append(parts, "SELECT position FROM run_links WHERE "+c.text+" AND position < ? ORDER BY position DESC LIMIT ?")
			args = append(append(args, c.args...), cmp.Or(before, math.MaxInt64), rows)
		}
		positions, err := collect(ctx, s.conn, column[uint64], strings.Join(parts, " UNION ALL "), args...)
		slices.SortFunc(positions, func(a, b uint64) int { return cmp.Compare(b, a) })
		all := len(positions) < rows
		if positions = slices.Compact(positions[:min(len(positions), rows)]); all || len(positions) >= limit {
			return positions[:min(len(positions), limit)], err
		}
	}
}
