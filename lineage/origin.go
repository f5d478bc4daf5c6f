package lineage

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/lineage/prov"
)

// maxStarts is the most nodes that one name may stand for.
const maxStarts = 10_000

// An origin is where a walk begins.
type origin struct {
	nodes []prov.NodeID
	// place is the location that was asked for, if one was. A run that cannot be traced may have read anything beneath it.
	place []prov.NodeID
}

// originOf gives those of a name's meanings that are on record. If none is, a walk down
// still begins at the likeliest where runs that cannot be traced may rest on it.
func (m *memo) originOf(ctx context.Context, name string, direction prov.Direction) (o origin, _ error) {
	guessed, beneath := meanings(name)
	if len(beneath) > 0 && isPlace(name) {
		o.place = guessed[:1]
	}
	named, err := m.catalog.ContractVersions(ctx, name)
	if problem, refused := errors.AsType[*readback.Problem](err); err != nil && (!refused || problem.Status != http.StatusNotFound) {
		return o, err
	}
	for _, c := range named.Versions {
		guessed = append(guessed, prov.KindContract.Node(c.Digest))
	}
	guesses := slices.Compact(slices.Sorted(slices.Values(guessed)))
	var parts, stored, found []prov.NodeID
	var asking errgroup.Group
	asking.Go(func() (err error) {
		parts, err = m.partsOfRuns(ctx, guesses)
		return err
	})
	asking.Go(func() (err error) {
		stored, err = m.named(ctx, guesses)
		return err
	})
	asking.Go(func() (err error) {
		found, err = m.beneath(ctx, name, beneath)
		return err
	})
	if err := asking.Wait(); err != nil {
		return o, err
	}
	if o.nodes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(parts, stored, found)))); len(o.nodes) > 0 {
		return o, nil
	}
	if direction == prov.Down && len(named.Versions) > 0 { // nothing rests on a contract that has no runs
		o.nodes = guessed[len(guessed)-len(named.Versions):]
	} else if _, part := owner(guessed[0]); direction == prov.Down && !part {
		if untraced, err := m.untraced(ctx, guessed[:1], 1); err != nil {
			return o, err
		} else if len(untraced) > 0 {
			o.nodes = guessed[:1]
		}
	}
	if len(o.nodes) == 0 {
		return o, readback.Problemf(http.StatusNotFound, "no run, source, version, contract, datum, dataset or job is known as %.200q; a URL needs its scheme, and a model is given as model=NAME", name)
	}
	return o, nil
}

func isPlace(text string) bool {
	return strings.Contains(text, "://") || strings.HasPrefix(text, "/") || strings.HasPrefix(text, "file#")
}

// meanings gives the nodes that a person may mean by a name, the likeliest first, and the prefixes of those that lie beneath them.
// Most of them will not exist.
func meanings(text string) (guessed []prov.NodeID, beneath []string) {
	if id, err := uuid.Parse(text); err == nil {
		return []prov.NodeID{prov.RunNode(readback.RunID(id.String())), prov.JobRunNode(id.String()), prov.KindDatum.Node(text)}, nil
	}
	var run []prov.NodeID
	if contract, key, named := strings.Cut(text, "/"); named {
		run = append(run, prov.RunNode(record.IDOf(contract, key)))
	}
	if kind, name := prov.NodeID(text).Split(); kind.Class() != "" && kind != prov.KindTrace && name != "" {
		guessed = append(guessed, respelt(prov.NodeID(text)))
		if namespace, within, ok := strings.Cut(name, "#"); ok && kind == prov.KindDataset {
			guessed = slices.Insert(guessed, 0, prov.DatasetNode(namespace, within))
		}
		return append(guessed, run...), nil
	}
	place := placeNamed(text)
	datum, version := prov.KindDatum.Node(prov.BareLocation(text)), prov.KindVersion.Node(text)
	switch {
	case isPlace(text), strings.Contains(text, "#"):
		guessed = append(guessed, place)
	case strings.Contains(text, "="):
		guessed = append(guessed, version)
	default:
		guessed = append(guessed, datum)
	}
	trimmed := strings.TrimSuffix(string(place), "/")
	guessed = append(guessed, place, prov.NodeID(trimmed), datum, version, prov.KindDataset.Node(text), prov.KindJob.Node(text), prov.KindContract.Node(text))
	if !strings.HasSuffix(trimmed, "#") { // the keys of a bucket have no slash in front
		trimmed += "/"
	}
	return append(guessed, run...), []string{trimmed}
}

// respelt gives a source's one name. People type others, and a store that was migrated keeps them beside it.
func respelt(id prov.NodeID) prov.NodeID {
	if kind, location := id.Split(); kind == prov.KindSource {
		return prov.SourceNode(location)
	}
	return id
}

// placeNamed gives the source or the dataset at a location, or of a NAMESPACE#NAME.
func placeNamed(text string) prov.NodeID {
	namespace, name, paired := strings.Cut(text, "#")
	// In a page's address, what follows # is a fragment.
	if _, rest, _ := strings.Cut(namespace, "://"); paired && !(strings.HasPrefix(namespace, "http") && strings.ContainsAny(rest, "/?")) {
		return prov.DatasetNode(namespace, name)
	}
	if object, ok := prov.StoredObjectNode(text); ok {
		return object
	}
	return prov.SourceNode(strings.TrimPrefix(text, "file://"))
}

// beneath gives the nodes that begin with any of the prefixes, and the datasets and jobs that have the name.
func (m *memo) beneath(ctx context.Context, name string, prefixes []string) (found []prov.NodeID, _ error) {
	for _, prefix := range prefixes {
		more, err := m.store.Beneath(ctx, prefix, name, maxStarts+1)
		if err != nil {
			return nil, err
		}
		for _, id := range more {
			found = append(found, respelt(id))
		}
		if len(found) > maxStarts {
			return nil, readback.Problemf(http.StatusUnprocessableEntity, "%.100q stands for more than %d things; give a longer path, or the contract's name", name, maxStarts)
		}
	}
	return found, nil
}

// partsOfRuns gives those of a few nodes that are in the record of a run that one of them is part of.
func (m *memo) partsOfRuns(ctx context.Context, nodes []prov.NodeID) (known []prov.NodeID, _ error) {
	var handles []record.Handle
	for _, id := range nodes {
		if run, ok := owner(id); ok {
			handles = append(handles, record.HandleOf(run))
		}
	}
	records, err := m.find(ctx, handles)
	for _, r := range records {
		for _, n := range observe(&r.Run, r.Start).nodes {
			if slices.Contains(nodes, n.ID) {
				known = append(known, n.ID)
			}
		}
	}
	return known, err
}

// named gives those of a few nodes that a run, a span or an asserted edge names.
func (m *memo) named(ctx context.Context, nodes []prov.NodeID) ([]prov.NodeID, error) {
	known, err := m.store.Named(ctx, nodes)
	if err != nil {
		return nil, err
	}
	for _, id := range nodes {
		if model, ok := id.Model(); ok && !slices.Contains(known, id) {
			if called, err := m.store.Called(ctx, model); err != nil {
				return nil, err
			} else if called {
				known = append(known, id)
			}
		}
	}
	return known, nil
}
