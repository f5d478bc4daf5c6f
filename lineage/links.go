package lineage

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/readback/readback"
	"github.com/readback/readback/ledger"
)

// sharedNames gives, for each kind of node that runs share, the ids of those that a row of runs names.
var sharedNames = map[readback.NodeKind]string{
	readback.KindRun:      "[concat('run:', parent)]",
	readback.KindSource:   "sources",
	readback.KindContract: "[concat('contract:', contract_digest)]",
	readback.KindVersion:  "arrayMap((k, v) -> concat('version:', k, '=', v), mapKeys(versions), mapValues(versions))",
	readback.KindAgent:    "[concat('agent:', agent), concat('agent:', opened_by)]",
	readback.KindDecision: "[if(counts_as = '', '', concat('decision:', family, '/', toString(registration)))]",
}

// leadsToRuns reports whether a walk goes from the node to other runs. A decision rests on its runs; runs rest on the rest.
func leadsToRuns(id readback.NodeID, direction readback.Direction) bool {
	return sharedNames[id.Kind()] != "" && (id.Kind() == readback.KindDecision) == (direction == readback.Up)
}

// namesLike gives an SQL array of the ids in a row of runs that are of the same kinds as the nodes.
func namesLike(nodes []readback.NodeID) string {
	arrays := []string{"emptyArrayString()"}
	for _, id := range nodes {
		if names := sharedNames[id.Kind()]; names != "" && !slices.Contains(arrays, names) {
			arrays = append(arrays, names)
		}
	}
	return "arrayConcat(" + strings.Join(arrays, ", ") + ")"
}

// linked gives the positions of the newest runs, below before if that is set, that the shared nodes lead to.
func (s *Store) linked(ctx context.Context, nodes []readback.NodeID, before uint64, limit int) ([]uint64, error) {
	ctx, err := withNodes(ctx, nodes)
	if err != nil {
		return nil, err
	}
	return collect(ctx, s.conn, column[uint64],
		"SELECT DISTINCT position FROM runs WHERE position < ? AND arrayExists(name -> name IN (SELECT id FROM nodes), "+namesLike(nodes)+") ORDER BY position DESC LIMIT ?",
		cmp.Or(before, math.MaxInt64), limit)
}

// maxStarts is the most nodes that one name may stand for.
const maxStarts = 10_000

// meanings gives the nodes that a person may mean by a name. Most of them will not exist.
func (s *Store) meanings(ctx context.Context, text string) ([]readback.NodeID, error) {
	if id, err := uuid.Parse(text); err == nil {
		return []readback.NodeID{readback.RunNode(readback.RunID(id.String())), readback.JobRunNode(id.String()), readback.KindDatum.Node(text)}, nil
	}
	var ids []readback.NodeID
	if contract, key, named := strings.Cut(text, "/"); named {
		ids = append(ids, readback.RunNode(ledger.IDOf(contract, key)))
	}
	if kind, name := readback.NodeID(text).Split(); kind.Class() != "" && kind != readback.KindTrace && name != "" {
		return append(ids, readback.NodeID(text)), nil
	}
	source := readback.SourceNode(text)
	_, bare := source.Split()
	ids = append(ids, source, readback.KindDatum.Node(bare), readback.KindVersion.Node(text),
		readback.KindDataset.Node(text), readback.KindJob.Node(text), readback.KindContract.Node(text))
	if dataset, ok := readback.StoredObjectNode(bare); ok {
		ids = append(ids, dataset)
	}
	beneath := strings.TrimSuffix(string(source), "/") + "/"
	found, err := collect(ctx, s.conn, column[string], `SELECT DISTINCT name FROM (
		SELECT arrayJoin(arrayFilter(s -> startsWith(s, ?) OR concat(s, '/') = ?, sources)) AS name FROM runs
		UNION ALL SELECT concat('contract:', contract_digest) AS name FROM runs WHERE contract = ?
		UNION ALL SELECT node AS name FROM edges WHERE startsWith(node, ?)
			OR (startsWith(node, 'dataset:') OR startsWith(node, 'job:')) AND endsWith(node, ?)
		) LIMIT ?`, beneath, beneath, text, beneath, "#"+text, maxStarts+1)
	if err != nil {
		return nil, err
	}
	if len(found) > maxStarts {
		return nil, readback.Problemf(http.StatusUnprocessableEntity, "%.100q stands for more than %d things; give a longer path, or the contract's name", text, maxStarts)
	}
	for _, id := range found {
		ids = append(ids, readback.NodeID(id))
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// known reports which of the nodes a run's row or an asserted edge names.
func (s *Store) known(ctx context.Context, nodes []readback.NodeID) (map[readback.NodeID]bool, error) {
	ctx, err := withNodes(ctx, nodes)
	if err != nil {
		return nil, err
	}
	found, err := collect(ctx, s.conn, column[string], `SELECT DISTINCT node FROM edges WHERE node IN (SELECT id FROM nodes)
		UNION ALL SELECT DISTINCT name FROM runs ARRAY JOIN `+namesLike(nodes)+` AS name WHERE name IN (SELECT id FROM nodes)`)
	known := map[readback.NodeID]bool{}
	for _, id := range found {
		known[readback.NodeID(id)] = true
	}
	return known, err
}
