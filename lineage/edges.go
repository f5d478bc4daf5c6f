package lineage

import (
	"context"
	"errors"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback"
)

// InsertEdges returns once the asserted edges are durable and readable. Repeats count once.
// It keeps none if any is not [readback.Edge.Assertable].
func (s *Store) InsertEdges(ctx context.Context, edges []readback.Edge) error {
	for _, e := range edges {
		if err := e.Assertable(); err != nil {
			return err
		}
	}
	return insert(ctx, s.conn, "edges", edges, func(b driver.Batch, e readback.Edge) error {
		return errors.Join(
			b.Append(string(e.From), true, string(e.To), string(e.Relation), e.By, e.ByAdmin, string(e.Within)),
			b.Append(string(e.To), false, string(e.From), string(e.Relation), e.By, e.ByAdmin, string(e.Within)))
	})
}

// asserted gives up to limit of the stored edges that lead from the nodes in one direction.
func (s *Store) asserted(ctx context.Context, nodes []readback.NodeID, direction readback.Direction, limit int) ([]readback.Edge, error) {
	ctx, err := withNodes(ctx, nodes)
	if err != nil {
		return nil, err
	}
	return collect(ctx, s.conn, func(rows driver.Rows) (e readback.Edge, err error) {
		var from, to, relation, within string
		err = rows.Scan(&from, &to, &relation, &e.By, &e.ByAdmin, &within)
		if direction == readback.Down {
			from, to = to, from
		}
		e.From, e.Relation, e.To, e.Within = readback.NodeID(from), readback.Relation(relation), readback.NodeID(to), readback.NodeID(within)
		return e, err
	}, `SELECT DISTINCT node, other, relation, asserter, by_admin, within FROM edges
		WHERE node IN (SELECT id FROM nodes) AND up = ? ORDER BY ALL LIMIT ?`, direction == readback.Up, limit)
}

// withNodes sends the ids beside a query, as the table `nodes`. In its text they could pass max_query_size.
func withNodes(ctx context.Context, nodes []readback.NodeID) (context.Context, error) {
	table, err := ext.NewTable("nodes", ext.Column("id", "String"))
	if err != nil {
		return nil, err
	}
	for _, id := range nodes {
		if err := table.Append(string(id)); err != nil {
			return nil, err
		}
	}
	return clickhouse.Context(ctx, clickhouse.WithExternalTable(table)), nil
}
