package lineage

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/lineage/prov"
)

// A run whose sources are not all on record is linked to one of these, followed by its contract's digest.
// The contract's text then tells which sources it cannot have read.
var (
	// untracedSources is for a sensitive or erased run, which names none.
	untracedSources = prov.KindUntraced.Node("sources/")
	// untracedItems is for one that may lack some addresses of a for_each.
	untracedItems = prov.KindUntraced.Node("items/")
)

// gapIn gives the node that stands for what the run's record leaves out, if it may leave out any source.
func gapIn(r *record.Record) (prov.NodeID, bool) {
	if r.Withheld() {
		return untracedSources + prov.NodeID(r.ContractDigest), true
	}
	for _, reading := range readingsOf(&r.Run, r.Start) {
		if slices.ContainsFunc(reading.evidence, func(e readback.Evidence) bool { return !e.NamesEveryLocation() }) {
			return untracedItems + prov.NodeID(r.ContractDigest), true
		}
	}
	return "", false
}

// addressesIn gives the addresses that a gap may hide.
func (m *memo) addressesIn(ctx context.Context, gap prov.NodeID) ([]contract.Address, error) {
	if addresses, known := m.gaps[gap]; known {
		return addresses, nil
	}
	_, digest, _ := strings.Cut(string(gap), "/")
	canonical, err := m.catalog.Contract(ctx, digest)
	if err != nil {
		return nil, err
	}
	addresses, err := contract.Addresses(canonical)
	if strings.HasPrefix(string(gap), string(untracedItems)) {
		addresses = slices.DeleteFunc(addresses, func(a contract.Address) bool { return !a.ForEach })
	}
	m.gaps[gap] = addresses
	return addresses, err
}

// untraced gives the positions of runs that may rest on the nodes though no edge says so. If there are over limit, it may stop there.
func (m *memo) untraced(ctx context.Context, nodes []prov.NodeID, limit int) ([]uint64, error) {
	marks := map[prov.NodeID]bool{}
	var locations []string
	for _, id := range nodes {
		if kind, name := id.Split(); kind.Class() == prov.ClassEntity {
			if marks[prov.Untraced(id)] = true; kind == prov.KindSource {
				locations = append(locations, name)
			}
		}
	}
	readers, err := m.mayHaveRead(ctx, locations, limit)
	if err != nil || len(marks) == 0 {
		return readers, err
	}
	leads, err := m.store.leads(ctx, slices.Collect(maps.Keys(marks)), prov.Down, nil, limit*len(marks))
	if err != nil {
		return nil, err
	}
	handles := make([]record.Handle, len(leads))
	for i, l := range leads {
		handles[i] = handleOf(l.From)
	}
	users, err := m.store.positionsOf(ctx, handles)
	return slices.Compact(slices.Sorted(slices.Values(append(readers, users...)))), err
}

func (m *memo) mayHaveRead(ctx context.Context, locations []string, limit int) ([]uint64, error) {
	if len(locations) == 0 {
		return nil, nil
	}
	gaps, err := collect(ctx, m.store.conn, scanNode, "SELECT DISTINCT node FROM run_links WHERE startsWith(node, ?)", string(prov.KindUntraced.Node("")))
	if err != nil {
		return nil, err
	}
	var open []prov.NodeID
	for _, gap := range gaps {
		addresses, err := m.addressesIn(ctx, gap)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(addresses, func(a contract.Address) bool { return slices.ContainsFunc(locations, a.MayBeAt) }) {
			open = append(open, gap)
		}
	}
	if len(open) == 0 {
		return nil, nil
	}
	return m.store.linked(ctx, open, 0, limit)
}

// markUntraced leaves the marks of the edges and spans that meet the conditions, before those are deleted.
func (s *Store) markUntraced(ctx context.Context, edges, spans string) error {
	marks := map[prov.Edge]bool{}
	err := each(ctx, s.conn, func(rows driver.Rows) error {
		var within, by, end string
		var generated bool
		err := rows.Scan(&within, &by, &end, &generated)
		mark := prov.UntracedOutput
		if !generated {
			mark = prov.Untraced(prov.NodeID(end))
		}
		marks[prov.UntracedEdge(prov.NodeID(within), mark, by)] = true
		return err
	}, fmt.Sprintf(`SELECT within, asserter, other, NOT up FROM edges WHERE (%s) AND startsWith(node, '%s') AND other != within
		UNION ALL SELECT DISTINCT if(run = '', concat('%s', lower(hex(trace_id))), concat('%s', run)), sender, '%s', false FROM spans WHERE (%s) AND notEmpty(models)`,
		edges, prov.KindStep.Node(""), prov.KindTrace.Node(""), prov.RunNode(""), prov.ModelNode(""), spans))
	if err != nil {
		return fmt.Errorf("finding the lineage of erased spans: %w", err)
	}
	return s.InsertEdges(ctx, slices.Collect(maps.Keys(marks)))
}
