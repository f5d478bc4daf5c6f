package store

import (
	"context"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback"
	"github.com/readback/readback/lineage/prov"
)

// briefChunk keeps a query's text under ClickHouse's max_query_size.
const briefChunk = 16_000

// A Brief is as much of a run's row as a search for impact needs, which leaves out its record.
type Brief struct {
	ID                            readback.RunID
	Position                      uint64
	Trace, Agent, Verdict, Family string
	Sensitive, Erased             bool
	// Registration is 0 unless one counts the run.
	Registration int
}

// EachBrief visits the runs at the positions.
func (s *Store) EachBrief(ctx context.Context, positions []uint64, visit func(Brief)) error {
	for chunk := range slices.Chunk(positions, briefChunk) {
		// Only the row of a sensitive or erased run has no key.
		err := each(ctx, s.conn, func(rows driver.Rows) error {
			var b Brief
			var id string
			var registration uint32
			err := rows.Scan(&b.Position, &id, &b.Trace, &b.Agent, &b.Sensitive, &b.Erased, &b.Verdict, &b.Family, &registration)
			b.ID, b.Registration = readback.RunID(id), int(registration)
			visit(b)
			return err
		}, `SELECT position, toString(id), trace, agent, toBool(key = '' AND erasure = 0), toBool(erasure > 0), verdict, family, if(ordinal > 0, registration, 0)
			FROM runs FINAL WHERE position IN (?)`, chunk)
		if err != nil {
			return err
		}
	}
	return nil
}

// AllLinked gives the newest runs that the nodes lead to, and for each whether any of those nodes is more than a source of it.
func (s *Store) AllLinked(ctx context.Context, nodes []prov.NodeID, limit int) (map[uint64]bool, error) {
	work := map[uint64]bool{}
	if len(nodes) == 0 {
		return work, nil
	}
	ctx, where, err := among(ctx, "node", nodes)
	if err != nil {
		return nil, err
	}
	return work, each(ctx, s.conn, func(rows driver.Rows) error {
		var position uint64
		var more bool
		err := rows.Scan(&position, &more)
		work[position] = more
		return err
	}, "SELECT position, toBool(max(NOT startsWith(node, 'source:'))) FROM run_links WHERE "+where.text+" GROUP BY position ORDER BY position DESC LIMIT ?", append(where.args, limit)...)
}

// UsedParts gives the receipts, claims and evidence that any span has used. Few spans do.
func (s *Store) UsedParts(ctx context.Context) ([]prov.NodeID, error) {
	return collect(ctx, s.conn, scanNode,
		"SELECT DISTINCT node FROM edges WHERE startsWith(shelf, 'receipt:') OR startsWith(shelf, 'claim:') OR startsWith(shelf, 'evidence:')")
}

func scanNode(rows driver.Rows) (prov.NodeID, error) {
	id, err := column[string](rows)
	return prov.NodeID(id), err
}

// Named gives those of a few nodes that an asserted edge names, or that lead to a run.
func (s *Store) Named(ctx context.Context, nodes []prov.NodeID) (known []prov.NodeID, _ error) {
	for chunk := range slices.Chunk(nodes, readApart) {
		ctx, where, err := edgesOf(ctx, chunk)
		if err != nil {
			return nil, err
		}
		query, args := "SELECT DISTINCT node FROM edges WHERE "+where.text, where.args
		for _, id := range chunk {
			if prov.LeadsToRuns(id, prov.Up) || prov.LeadsToRuns(id, prov.Down) {
				query, args = query+" UNION ALL SELECT node FROM run_links WHERE node = ? LIMIT 1", append(args, string(id))
			}
		}
		found, err := collect(onOneThread(ctx), s.conn, scanNode, query+" SETTINGS max_block_size = 256", args...)
		if err != nil {
			return nil, err
		}
		known = append(known, found...)
	}
	return known, nil
}

// Beneath gives up to limit of the nodes that begin with a prefix, and of the datasets and jobs that have a name.
func (s *Store) Beneath(ctx context.Context, prefix, name string, limit int) ([]prov.NodeID, error) {
	return collect(onOneThread(ctx), s.conn, scanNode, `SELECT DISTINCT node FROM (
		SELECT node FROM run_links WHERE startsWith(node, ?)
		UNION ALL SELECT shelf FROM edges WHERE startsWith(shelf, ?)
			OR (startsWith(shelf, 'dataset:') OR startsWith(shelf, 'job:')) AND endsWith(shelf, ?)
		) LIMIT ?`, prefix, prefix, "#"+name, limit)
}

// Gaps gives every [prov.Gap] that a run has.
func (s *Store) Gaps(ctx context.Context) ([]prov.NodeID, error) {
	return collect(onOneThread(ctx), s.conn, scanNode, "SELECT DISTINCT node FROM run_links WHERE startsWith(node, ?)", string(prov.KindUntraced.Node("")))
}
