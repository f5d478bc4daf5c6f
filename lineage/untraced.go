package lineage

import (
	"context"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/lineage/store"
	"github.com/readback/readback/verifiers/rungs"
)

// addressesIn gives the addresses that a gap may hide.
func (m *memo) addressesIn(ctx context.Context, gap prov.NodeID) ([]contract.Address, error) {
	if strings.HasPrefix(string(gap), string(prov.UntracedRedirects)) {
		return []contract.Address{{}}, nil
	}
	if addresses, known := m.gaps[gap]; known {
		return addresses, nil
	}
	_, digest, _ := strings.Cut(string(gap), "/")
	canonical, err := m.catalog.Contract(ctx, digest)
	if err != nil {
		return nil, err
	}
	addresses, err := rungs.Format.Addresses(canonical)
	if strings.HasPrefix(string(gap), string(prov.UntracedItems)) {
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
	if len(marks) == 0 {
		return nil, nil
	}
	var readers []uint64
	var leads []store.Lead
	var asking errgroup.Group
	asking.Go(func() (err error) {
		readers, err = m.mayHaveRead(ctx, locations, limit)
		return err
	})
	asking.Go(func() (err error) {
		leads, err = m.store.Leads(ctx, slices.Collect(maps.Keys(marks)), prov.Down, limit*len(marks))
		return err
	})
	if err := asking.Wait(); err != nil {
		return nil, err
	}
	handles := make([]record.Handle, len(leads))
	for i, l := range leads {
		handles[i] = handleOf(l.From)
	}
	users, err := m.store.Positions(ctx, handles)
	return slices.Compact(slices.Sorted(slices.Values(append(readers, users...)))), err
}

func (m *memo) mayHaveRead(ctx context.Context, locations []string, limit int) ([]uint64, error) {
	if len(locations) == 0 {
		return nil, nil
	}
	gaps, err := m.store.Gaps(ctx)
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
	return m.store.Linked(ctx, open, 0, limit)
}
