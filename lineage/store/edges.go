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

// Shelf gives what the node's edges are stored under, as the column of that name does.
func Shelf(id prov.NodeID) prov.NodeID {
	kind, name := id.Split()
	if kind != prov.KindStep {
		return id
	}
	_, name, _ = strings.Cut(name, "/")
	trace, _, _ := strings.Cut(name, "/")
	return prov.KindTrace.Node(trace)
}

const leadColumns = "node, up, other, relation, asserter, by_admin, within"

func scanLead(rows driver.Rows) (l Lead, err error) {
	var from, to, relation, within string
	var up bool
	err = rows.Scan(&from, &up, &to, &relation, &l.By, &l.ByAdmin, &within)
	if l.Direction = prov.Up; !up {
		l.Direction, from, to = prov.Down, to, from
	}
	l.From, l.Relation, l.To, l.Within = prov.NodeID(from), prov.Relation(relation), prov.NodeID(to), prov.NodeID(within)
	return l, err
}

// Leads gives the first of the stored edges that lead from the nodes in one direction.
func (s *Store) Leads(ctx context.Context, nodes []prov.NodeID, direction prov.Direction, limit int) ([]Lead, error) {
	ctx, where, err := edgesOf(ctx, nodes)
	if err != nil {
		return nil, err
	}
	return collect(onOneThread(ctx), s.conn, scanLead, "SELECT DISTINCT "+leadColumns+" FROM edges WHERE "+where.text+" AND up = ? ORDER BY ALL LIMIT ?",
		append(where.args, direction == prov.Up, limit)...)
}

// Shelved gives the edges on some shelves that lead in one direction or, on shelves of the given kinds, in either.
// They may repeat and are in no order. If there are more than limit, it gives none.
func (s *Store) Shelved(ctx context.Context, shelves []prov.NodeID, direction prov.Direction, either []prov.NodeKind, limit int) (_ []Lead, fitted bool, _ error) {
	ctx, where, err := among(ctx, "shelf", shelves)
	if err != nil {
		return nil, false, err
	}
	args := []any{direction == prov.Up}
	for _, kind := range either {
		args = append(args, string(kind.Node("")))
	}
	// Most granules have none of the shelves, and then no other column is read.
	leads, err := collect(onOneThread(ctx), s.conn, scanLead, "SELECT "+leadColumns+" FROM edges PREWHERE "+where.text+
		" WHERE up = ?"+strings.Repeat(" OR startsWith(shelf, ?)", len(either))+" LIMIT ?", slices.Concat(where.args, args, []any{limit + 1})...)
	if err != nil || len(leads) > limit {
		return nil, false, err
	}
	return leads, true, nil
}

// edgesOf gives the condition that an edge is stored under one of the nodes.
func edgesOf(ctx context.Context, nodes []prov.NodeID) (context.Context, conditions, error) {
	shelves := make([]prov.NodeID, len(nodes))
	for i, id := range nodes {
		shelves[i] = Shelf(id)
	}
	ctx, where, err := among(ctx, "shelf", shelves)
	if err != nil || slices.Equal(shelves, nodes) && !slices.ContainsFunc(nodes, func(id prov.NodeID) bool { return id.Kind() == prov.KindTrace }) {
		return ctx, where, err
	}
	ctx, exact, err := among(ctx, "node", nodes)
	where.and(exact.text, exact.args...)
	return ctx, where, err
}

// Two lists of inlineBytes stay under max_query_size, however they are escaped.
const inlineBytes = 48 << 10

// among gives the condition that a column is one of the ids.
// Many ids go beside the query as a table, which for a few would cost as much as the query.
func among(ctx context.Context, column string, nodes []prov.NodeID) (context.Context, conditions, error) {
	ids, size := make([]string, len(nodes)), 0
	for i, id := range nodes {
		ids[i], size = string(id), size+len(id)+len("'', ")
	}
	if size <= inlineBytes {
		return ctx, conditions{column + " IN (?)", []any{ids}}, nil
	}
	table, err := ext.NewTable("asked_"+column, ext.Column("id", "String"))
	for i := 0; i < len(ids) && err == nil; i++ {
		err = table.Append(ids[i])
	}
	return clickhouse.Context(ctx, clickhouse.WithExternalTable(table)), conditions{text: column + " IN (SELECT id FROM asked_" + column + ")"}, err
}
