package lineage

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/readback/readback"
	"github.com/readback/readback/ledger"
)

// links are rows of run_links, by column.
type links struct {
	nodes     []string
	positions []uint64
}

// linksOf gives, as one block, the shared nodes that lead to each run.
func linksOf(runs []*ledger.Record) []links {
	if len(runs) == 0 {
		return nil
	}
	var l links
	for _, r := range runs {
		first := len(l.nodes)
		add := func(id readback.NodeID) {
			if !slices.Contains(l.nodes[first:], string(id)) {
				l.nodes, l.positions = append(l.nodes, string(id)), append(l.positions, r.Position)
			}
		}
		add(readback.KindContract.Node(r.ContractDigest))
		add(readback.KindAgent.Node(r.Agent))
		add(readback.KindAgent.Node(r.OpenedBy))
		for name, value := range r.Versions {
			add(readback.VersionNode(name, value))
		}
		if r.Parent != "" {
			add(readback.RunNode(r.Parent))
		}
		if r.Counting.Ordinal != 0 && len(r.Receipts) > 0 {
			add(readback.DecisionNode(r.Family, r.Counting.Registration))
		}
		for _, read := range [][]readback.Evidence{r.Before, r.Sources} {
			for i := range read {
				if read[i].Location != "" && !r.Withheld() {
					add(readback.SourceNode(read[i].Location))
				}
			}
		}
	}
	return []links{l}
}

func appendLinks(b driver.Batch, l links) error {
	return errors.Join(b.Column(0).Append(l.nodes), b.Column(1).Append(l.positions))
}

// leadsToRuns reports whether a walk goes from the node to other runs. A decision rests on its runs; runs rest on the rest.
func leadsToRuns(id readback.NodeID, direction readback.Direction) bool {
	switch id.Kind() {
	case readback.KindRun, readback.KindSource, readback.KindContract, readback.KindVersion, readback.KindAgent:
		return direction == readback.Down
	default:
		return id.Kind() == readback.KindDecision && direction == readback.Up
	}
}

// readApart is the most nodes that get a subquery each. ClickHouse stops early only in the rows of one node.
const readApart = 16

// linked gives the positions of the newest runs, below before if that is set, that the shared nodes lead to.
func (s *Store) linked(ctx context.Context, nodes []readback.NodeID, before uint64, limit int) ([]uint64, error) {
	var groups []conditions
	var together []readback.NodeID
	for _, id := range nodes {
		// A run has few stages, where anything else may lead to every run.
		if id.Kind() == readback.KindRun || len(groups) == readApart {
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

// maxStarts is the most nodes that one name may stand for.
const maxStarts = 10_000

// meanings gives the nodes that a person may mean by a name: guesses, most of which will not exist, and those that were found.
func (s *Store) meanings(ctx context.Context, text string) (guessed, found []readback.NodeID, _ error) {
	if id, err := uuid.Parse(text); err == nil {
		return []readback.NodeID{readback.RunNode(readback.RunID(id.String())), readback.JobRunNode(id.String()), readback.KindDatum.Node(text)}, nil, nil
	}
	if contract, key, named := strings.Cut(text, "/"); named {
		guessed = append(guessed, readback.RunNode(ledger.IDOf(contract, key)))
	}
	if kind, name := readback.NodeID(text).Split(); kind.Class() != "" && kind != readback.KindTrace && name != "" {
		return append(guessed, readback.NodeID(text)), nil, nil
	}
	source := readback.SourceNode(text)
	_, bare := source.Split()
	guessed = append(guessed, source, readback.NodeID(strings.TrimSuffix(string(source), "/")), readback.KindDatum.Node(bare), readback.KindVersion.Node(text),
		readback.KindDataset.Node(text), readback.KindJob.Node(text), readback.KindContract.Node(text))
	if dataset, ok := readback.StoredObjectNode(bare); ok {
		guessed = append(guessed, dataset)
	}
	beneath := strings.TrimSuffix(string(source), "/") + "/"
	found, err := collect(ctx, s.conn, scanNode, `SELECT DISTINCT node FROM (
		SELECT node FROM run_links WHERE startsWith(node, ?)
		UNION ALL SELECT node FROM edges WHERE startsWith(node, ?)
			OR (startsWith(node, 'dataset:') OR startsWith(node, 'job:')) AND endsWith(node, ?)
		) LIMIT ?`, beneath, beneath, "#"+text, maxStarts+1)
	if len(found) > maxStarts {
		return nil, nil, readback.Problemf(http.StatusUnprocessableEntity, "%.100q stands for more than %d things; give a longer path, or the contract's name", text, maxStarts)
	}
	return guessed, found, err
}

func scanNode(rows driver.Rows) (readback.NodeID, error) {
	id, err := column[string](rows)
	return readback.NodeID(id), err
}

// known gives those of a few nodes that a run or an asserted edge names.
func (s *Store) known(ctx context.Context, nodes []readback.NodeID) (known []readback.NodeID, _ error) {
	for chunk := range slices.Chunk(nodes, readApart) {
		ctx, among, args, err := amongNodes(ctx, chunk)
		if err != nil {
			return nil, err
		}
		query := "SELECT DISTINCT node FROM edges WHERE " + among
		for _, id := range chunk {
			if leadsToRuns(id, readback.Up) || leadsToRuns(id, readback.Down) {
				query, args = query+" UNION ALL SELECT node FROM run_links WHERE node = ? LIMIT 1", append(args, string(id))
			}
		}
		found, err := collect(ctx, s.conn, scanNode, query+" SETTINGS max_block_size = 256", args...)
		if err != nil {
			return nil, err
		}
		known = append(known, found...)
	}
	return known, nil
}
