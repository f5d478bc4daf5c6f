package store

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback/lineage/prov"
)

// InsertEdges returns once the asserted edges are durable and readable. Repeats count once.
// It keeps none if any is not [prov.Edge.Assertable].
func (s *Store) InsertEdges(ctx context.Context, edges []prov.Edge) error {
	for _, e := range edges {
		if err := e.Assertable(); err != nil {
			return err
		}
	}
	return insert(ctx, s.conn, edgesTable, edges, func(b driver.Batch, e prov.Edge) error {
		return errors.Join(
			b.Append(string(e.From), true, string(e.To), string(e.Relation), e.By, e.ByAdmin, string(e.Within)),
			b.Append(string(e.To), false, string(e.From), string(e.Relation), e.By, e.ByAdmin, string(e.Within)))
	})
}

// A Lead is a stored edge as it is found under one of its ends, from which it leads in that direction.
type Lead struct {
	prov.Edge
	Direction prov.Direction
}

// Leads gives up to limit of the stored edges that lead from the nodes in one direction or, for nodes of the given kinds, in either.
func (s *Store) Leads(ctx context.Context, nodes []prov.NodeID, direction prov.Direction, either []prov.NodeKind, limit int) ([]Lead, error) {
	ctx, among, args, err := amongNodes(ctx, nodes)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(nodes, func(id prov.NodeID) bool { return !id.IsOf(either) }) {
		among += " AND (up = ?" + strings.Repeat(" OR startsWith(node, ?)", len(either)) + ")"
		args = append(args, direction == prov.Up)
		for _, kind := range either {
			args = append(args, string(kind.Node("")))
		}
	}
	return collect(ctx, s.conn, func(rows driver.Rows) (l Lead, err error) {
		var from, to, relation, within string
		var up bool
		err = rows.Scan(&from, &up, &to, &relation, &l.By, &l.ByAdmin, &within)
		if l.Direction = prov.Up; !up {
			l.Direction, from, to = prov.Down, to, from
		}
		l.From, l.Relation, l.To, l.Within = prov.NodeID(from), prov.Relation(relation), prov.NodeID(to), prov.NodeID(within)
		return l, err
	}, "SELECT DISTINCT node, up, other, relation, asserter, by_admin, within FROM edges WHERE "+among+" ORDER BY ALL LIMIT ?", append(args, limit)...)
}

// inlineBytes of ids stay under max_query_size, however they are escaped.
const inlineBytes = 64 << 10

// amongNodes gives the condition that `node` is one of the ids, with its arguments.
// Many ids go beside the query as a table, which for a few would cost as much as the query.
func amongNodes(ctx context.Context, nodes []prov.NodeID) (_ context.Context, condition string, args []any, _ error) {
	ids, size := make([]string, len(nodes)), 0
	for i, id := range nodes {
		ids[i], size = string(id), size+len(id)
	}
	if size <= inlineBytes {
		return ctx, "node IN (?)", []any{ids}, nil
	}
	table, err := ext.NewTable("nodes", ext.Column("id", "String"))
	for i := 0; i < len(ids) && err == nil; i++ {
		err = table.Append(ids[i])
	}
	return clickhouse.Context(ctx, clickhouse.WithExternalTable(table)), "node IN (SELECT id FROM nodes)", nil, err
}
