package lineage

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback"
	"github.com/readback/readback/lineage/prov"
)

// A run rests on each model that its spans name. Nearly every trace has such spans,
// so those edges are not stored: they are read from the spans' column of models.

// called reports whether any span names the model.
func (s *Store) called(ctx context.Context, model string) (bool, error) {
	found, err := collect(ctx, s.conn, column[uint8], "SELECT 1 FROM spans WHERE has(models, ?) LIMIT 1", model)
	return len(found) > 0, err
}

// admins names the tokens whose spans speak for every run. A token's role never changes.
func (m *memo) admins(ctx context.Context) ([]string, error) {
	if m.adminNames != nil {
		return m.adminNames, nil
	}
	tokens, err := m.catalog.Tokens(ctx)
	if err != nil {
		return nil, err
	}
	m.adminNames = []string{}
	for _, t := range tokens {
		if t.Role == readback.RoleAdmin {
			m.adminNames = append(m.adminNames, t.Name)
		}
	}
	return m.adminNames, nil
}

// callers gives the positions of the newest runs, below before if that is set, whose spans name any model among the nodes.
// Its condition on the sender is [party.spokenForBy].
func (m *memo) callers(ctx context.Context, nodes []prov.NodeID, before uint64, limit int) ([]uint64, error) {
	var models []string
	for _, id := range nodes {
		if model, ok := id.Model(); ok {
			models = append(models, model)
		}
	}
	if len(models) == 0 {
		return nil, nil
	}
	admins, err := m.admins(ctx)
	if err != nil {
		return nil, err
	}
	return collect(ctx, m.store.conn, column[uint64], `SELECT DISTINCT position
		FROM (SELECT position, toString(id) AS name, agent, arrayJoin([toString(id), trace]) AS home FROM runs WHERE position < ?) AS r
		JOIN (SELECT if(run = '', lower(hex(trace_id)), run) AS home, sender
			FROM (SELECT DISTINCT trace_id, run, sender FROM spans WHERE hasAny(models, ?))) AS s USING home
		WHERE sender = agent OR sender = concat(?, name) OR has(?, sender)
		ORDER BY position DESC LIMIT ? SETTINGS query_plan_join_swap_table = false`,
		cmp.Or(before, math.MaxInt64), models, readback.CapabilityName(""), admins, limit)
}

// modelEdges leads from each run to the models that its spans name and its versions do not.
func (m *memo) modelEdges(ctx context.Context, runs []*readback.Run) (edges []prov.Edge, _ error) {
	runs = slices.DeleteFunc(slices.Clone(runs), (*readback.Run).Withheld)
	for chunk := range slices.Chunk(runs, inListLength/2) {
		if err := m.fetchCalls(ctx, chunk); err != nil {
			return nil, err
		}
	}
	for _, r := range runs {
		for _, home := range homes(r) {
			for _, e := range m.calls[home] {
				if e.From = prov.RunNode(r.ID); partyOf(r).spokenForBy(e) && e.To != prov.ModelNode(r.Versions["model"]) {
					edges = append(edges, e)
				}
			}
		}
	}
	return edges, nil
}

func (m *memo) fetchCalls(ctx context.Context, runs []*readback.Run) error {
	var ids, traces []string
	for _, r := range runs {
		if _, known := m.calls[prov.RunNode(r.ID)]; !known {
			ids, traces = append(ids, string(r.ID)), append(traces, r.TraceID)
			for _, home := range homes(r) {
				m.calls[home] = nil
			}
		}
	}
	if len(ids) == 0 {
		return nil
	}
	admins, err := m.admins(ctx)
	if err != nil {
		return err
	}
	// Each half of the union has an index of its own, which OR would not use.
	return each(ctx, m.store.conn, func(rows driver.Rows) error {
		var home, model, sender string
		err := rows.Scan(&home, &model, &sender)
		m.calls[prov.NodeID(home)] = append(m.calls[prov.NodeID(home)],
			prov.Edge{Relation: prov.Used, To: prov.ModelNode(model), By: sender, ByAdmin: slices.Contains(admins, sender)})
		return err
	}, `SELECT DISTINCT concat(?, lower(hex(trace_id))), arrayJoin(models), sender FROM spans
			WHERE trace_id IN (SELECT toFixedString(unhex(arrayJoin(?)), 16)) AND run = ''
		UNION ALL SELECT DISTINCT concat(?, run), arrayJoin(models), sender FROM spans WHERE run IN (?)`,
		string(prov.KindTrace.Node("")), traces, string(prov.RunNode("")), ids)
}
