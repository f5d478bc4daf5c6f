package store

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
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
		for _, id := range append(prov.Links(&r.Run, r.Start), below(r.Ancestors)...) {
			l.nodes, l.positions = append(l.nodes, string(id)), append(l.positions, r.Position)
		}
	}
	return []links{l}
}

// below gives the names under which the descendants of the runs at the positions are linked. No graph has such nodes.
func below(positions []uint64) []prov.NodeID {
	names := make([]prov.NodeID, len(positions))
	for i, position := range positions {
		names[i] = prov.NodeID("below:" + strconv.FormatUint(position, 10))
	}
	return names
}

func appendLinks(b driver.Batch, l links) error {
	return errors.Join(b.Column(0).Append(l.nodes), b.Column(1).Append(l.positions))
}

// readApart is the most nodes that get a subquery each. ClickHouse stops early only in the rows of one node.
const readApart = 16

// Linked gives the positions of the newest runs, below before if that is set, that the shared nodes lead to.
func (s *Store) Linked(ctx context.Context, nodes []prov.NodeID, before uint64, limit int) ([]uint64, error) {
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
	ctx, rest, err := among(ctx, "node", together)
	if err != nil {
		return nil, err
	}
	if len(together) > 0 {
		groups = append(groups, rest)
	}
	// A run has a row for each of its nodes and unmerged revisions. DISTINCT would read all of a node's rows, so they are dropped here.
	for rows := 2 * limit * len(groups); ; rows *= 16 {
		var parts []string
		var args []any
		for _, c := range groups {
			parts = append(parts, "SELECT position FROM run_links WHERE "+c.text+" AND position < ? ORDER BY position DESC LIMIT ?")
			args = append(append(args, c.args...), cmp.Or(before, math.MaxInt64), rows)
		}
		positions, err := collect(onOneThread(ctx), s.conn, column[uint64], strings.Join(parts, " UNION ALL "), args...)
		slices.SortFunc(positions, func(a, b uint64) int { return cmp.Compare(b, a) })
		all := len(positions) < rows
		if positions = slices.Compact(positions[:min(len(positions), rows)]); all || len(positions) >= limit {
			return positions[:min(len(positions), limit)], err
		}
	}
}

// FewDescendants gives the runs that have one of the positions among their [record.Record.Ancestors], or none if they are more than limit.
func (s *Store) FewDescendants(ctx context.Context, positions []uint64, limit int) ([]uint64, error) {
	ctx, where, err := among(ctx, "node", below(positions))
	if err != nil {
		return nil, err
	}
	found, err := collect(onOneThread(ctx), s.conn, column[uint64], "SELECT DISTINCT position FROM run_links WHERE "+where.text+" LIMIT ?", append(where.args, limit+1)...)
	if len(found) > limit {
		return nil, err
	}
	return found, err
}

// FewStages gives the positions of the stages of every one of the runs, or nothing if they are more than limit. They may repeat.
func (s *Store) FewStages(ctx context.Context, runs []prov.NodeID, limit int) (map[prov.NodeID][]uint64, error) {
	ctx, where, err := among(ctx, "node", runs)
	if err != nil {
		return nil, err
	}
	stages, count := make(map[prov.NodeID][]uint64, len(runs)), 0
	for _, id := range runs {
		stages[id] = nil
	}
	err = each(onOneThread(ctx), s.conn, func(rows driver.Rows) error {
		var node string
		var position uint64
		err := rows.Scan(&node, &position)
		stages[prov.NodeID(node)], count = append(stages[prov.NodeID(node)], position), count+1
		return err
	}, "SELECT node, position FROM run_links WHERE "+where.text+" LIMIT ?", append(where.args, limit+1)...)
	if err != nil || count > limit {
		return nil, err
	}
	return stages, nil
}
