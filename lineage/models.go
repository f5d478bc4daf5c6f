package lineage

import (
	"context"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/lineage/store"
)

// A run rests on each model that its spans name. Nearly every trace has such spans,
// so those edges are not stored: they are read from the spans' column of models.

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
// The store's condition on the sender is that of [party.spokenForBy].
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
	return m.store.Callers(ctx, models, admins, before, limit)
}

// modelEdges leads from each run to the models that its spans name and its versions do not.
func (m *memo) modelEdges(ctx context.Context, runs []*readback.Run) (edges []prov.Edge, _ error) {
	if err := m.fetchCalls(ctx, runs); err != nil {
		return nil, err
	}
	for _, r := range withContent(runs) {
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

func withContent(runs []*readback.Run) []*readback.Run {
	return slices.DeleteFunc(slices.Clone(runs), (*readback.Run).Withheld)
}

func (m *memo) fetchCalls(ctx context.Context, runs []*readback.Run) error {
	for chunk := range slices.Chunk(withContent(runs), store.MaxModelCallRuns) {
		if err := m.fetchFewCalls(ctx, chunk); err != nil {
			return err
		}
	}
	return nil
}

func (m *memo) fetchFewCalls(ctx context.Context, runs []*readback.Run) error {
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
	calls, err := m.store.ModelCalls(ctx, ids, traces)
	for _, call := range calls {
		m.calls[call.Within] = append(m.calls[call.Within],
			prov.Edge{Relation: prov.Used, To: prov.ModelNode(call.Model), By: call.Sender, ByAdmin: slices.Contains(admins, call.Sender)})
	}
	return err
}
