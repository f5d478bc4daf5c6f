package lineage

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/ledger"
)

// maxGraphEdges bounds a graph, whatever was asked for.
const maxGraphEdges = 50_000

// A walk goes through the graph a level at a time, with a few queries for each level.
type walk struct {
	drawing
	*memo
	direction readback.Direction
	// runs has the runs that are known by each run or trace that has been looked up.
	runs map[readback.NodeID][]*readback.Run
	// read has the runs whose edges are in observed, under the end that the walk comes from.
	read     map[readback.RunID]*readback.Run
	observed map[readback.NodeID][]readback.Edge
}

func (m *memo) newWalk(direction readback.Direction) *walk {
	return &walk{
		drawing: newDrawing(), memo: m, direction: direction,
		runs: map[readback.NodeID][]*readback.Run{}, read: map[readback.RunID]*readback.Run{}, observed: map[readback.NodeID][]readback.Edge{},
	}
}

// Walk follows the graph from whatever the request names. The request has its defaults filled in.
// The versions are those of the contract of that name, if there is one.
func (s *Store) Walk(ctx context.Context, request readback.LineageRequest, versions []readback.Contract) (readback.Graph, error) {
	w := s.newMemo().newWalk(request.Direction)
	start, err := w.start(ctx, request.ID, versions)
	if err != nil {
		return readback.Graph{}, err
	}
	reached := map[readback.NodeID]bool{}
	for _, id := range start {
		reached[id] = true
	}
	var next uint64
	for depth, level := 0, start; len(level) > 0; depth++ {
		oldest, err := w.readLinked(ctx, level, request.Before, request.Limit)
		if err != nil {
			return readback.Graph{}, err
		}
		if depth == 0 {
			next, request.Before = oldest, 0
		}
		edges, err := w.edgesFrom(ctx, level)
		if err != nil {
			return readback.Graph{}, err
		}
		turned, err := w.stepsOnRuns(ctx, level, reached)
		if err != nil {
			return readback.Graph{}, err
		}
		edges = append(edges, turned...)
		level = nil
		for _, e := range edges {
			switch near, far := ends(e, w.direction); {
			case depth == request.Depth && !reached[far]:
				w.cuts[near] = readback.CutDepth
			case len(w.edges) >= maxGraphEdges:
				w.cuts[near] = readback.CutSize
			default:
				w.draw(e)
				if !reached[far] {
					reached[far], level = true, append(level, far)
				}
			}
		}
	}
	g := w.graph(start, w.direction)
	g.Next = next
	return g, nil
}

// start gives those of a name's meanings that exist.
func (w *walk) start(ctx context.Context, name string, versions []readback.Contract) ([]readback.NodeID, error) {
	guessed, ids, err := w.store.meanings(ctx, name)
	if err != nil {
		return nil, err
	}
	for _, c := range versions {
		guessed = append(guessed, readback.KindContract.Node(c.Digest))
	}
	if err := w.readOwners(ctx, guessed); err != nil {
		return nil, err
	}
	var unseen []readback.NodeID
	for _, id := range guessed {
		if _, described := w.described[id]; described {
			ids = append(ids, id)
		} else if !slices.Contains(unseen, id) {
			unseen = append(unseen, id)
		}
	}
	known, err := w.store.known(ctx, unseen)
	if err != nil {
		return nil, err
	}
	ids = slices.Compact(slices.Sorted(slices.Values(append(ids, known...))))
	if len(ids) == 0 {
		return nil, readback.Problemf(http.StatusNotFound, "no run, source, version, contract, datum, dataset or job is known as %.200q", name)
	}
	// Whoever asks what a run rests on means its verdict too, and the evidence is behind the receipt.
	for _, id := range ids {
		if run, _ := owner(id); w.direction == readback.Up && id.Kind() == readback.KindRun && w.read[run] != nil {
			if n := len(w.read[run].Receipts); n > 0 {
				ids = append(ids, receiptNode(run, n))
			}
		}
	}
	return ids, nil
}

// stepsOnRuns turns the stored edges from runs to their steps around, where that leads on to something new.
// A step rests on its run as well: without that, what a run generated would rest on neither it nor its model.
func (w *walk) stepsOnRuns(ctx context.Context, level []readback.NodeID, reached map[readback.NodeID]bool) (turned []readback.Edge, _ error) {
	back, near := *w, []readback.NodeKind{readback.KindStep}
	if back.direction = readback.Down; w.direction == readback.Down {
		back.direction, near[0] = readback.Up, readback.KindRun
	}
	edges, err := back.assertedFrom(ctx, slices.DeleteFunc(slices.Clone(level), func(id readback.NodeID) bool { return !isOf(id, near) }))
	for _, e := range edges {
		e.From, e.To = e.To, e.From
		if _, far := ends(e, w.direction); e.To.Kind() == readback.KindRun && !reached[far] {
			turned = append(turned, e)
		}
	}
	return turned, err
}

func (w *walk) take(r *readback.Run) {
	if w.read[r.ID] != nil {
		return
	}
	w.read[r.ID], w.runs[readback.RunNode(r.ID)] = r, []*readback.Run{r}
	o := observe(r)
	w.describe(o.nodes)
	for _, e := range o.edges {
		near, _ := ends(e, w.direction)
		w.observed[near] = append(w.observed[near], e)
	}
}

// lookUp fills in w.runs for runs and traces.
func (w *walk) lookUp(ctx context.Context, ids []readback.NodeID) error {
	wanted := map[readback.NodeID]bool{}
	var handles []ledger.Handle
	for _, id := range ids {
		if _, done := w.runs[id]; !done && id != "" {
			_, name := id.Split()
			w.runs[id], wanted[id], handles = nil, true, append(handles, ledger.HandleOf(name))
		}
	}
	records, err := w.find(ctx, handles)
	for _, r := range records {
		for _, id := range homes(&r.Run) {
			if wanted[id] {
				w.runs[id] = append(w.runs[id], &r.Run)
			}
		}
	}
	return err
}

// homes gives what the edges of a run's spans are stored within.
func homes(r *readback.Run) []readback.NodeID {
	return []readback.NodeID{readback.RunNode(r.ID), readback.KindTrace.Node(r.TraceID)}
}

// readOwners takes the runs that the nodes are parts of.
func (w *walk) readOwners(ctx context.Context, nodes []readback.NodeID) error {
	var owners []readback.NodeID
	for _, id := range nodes {
		if run, ok := owner(id); ok {
			owners = append(owners, readback.RunNode(run))
		}
	}
	err := w.lookUp(ctx, owners)
	for _, id := range owners {
		for _, r := range w.runs[id] {
			w.take(r)
		}
	}
	return err
}

// readLinked takes the runs that a level's shared nodes lead to. If there are more than limit, it gives the position of the last one taken.
func (w *walk) readLinked(ctx context.Context, level []readback.NodeID, before uint64, limit int) (oldest uint64, _ error) {
	shared := slices.DeleteFunc(slices.Clone(level), func(id readback.NodeID) bool { return !leadsToRuns(id, w.direction) })
	if len(shared) == 0 {
		return 0, nil
	}
	positions, err := w.store.linked(ctx, shared, before, limit+1)
	if err != nil {
		return 0, err
	}
	if len(positions) > limit {
		positions, oldest = positions[:limit], positions[limit-1]
		for _, id := range shared {
			w.cuts[id] = readback.CutRuns
		}
	}
	records, err := w.records(ctx, positions)
	for _, r := range records {
		w.take(&r.Run)
	}
	return oldest, err
}

// edgesFrom gives the observed edges first, so that no flood of assertions crowds out a level's.
func (w *walk) edgesFrom(ctx context.Context, level []readback.NodeID) (edges []readback.Edge, _ error) {
	if err := w.readOwners(ctx, level); err != nil {
		return nil, err
	}
	for _, id := range level {
		edges = append(edges, w.observed[id]...)
	}
	var next []readback.NodeID
	for _, e := range edges {
		if _, far := ends(e, w.direction); far.Kind() == readback.KindRun {
			next = append(next, far)
		}
	}
	asserted, err := w.assertedFrom(ctx, level, next...)
	return append(edges, asserted...), err
}

// assertedFrom gives the stored edges that lead on from a level, with runs in place of their traces.
// The runs that the next level will need are looked up along with those.
func (w *walk) assertedFrom(ctx context.Context, level []readback.NodeID, next ...readback.NodeID) ([]readback.Edge, error) {
	asked := map[readback.NodeID]bool{}
	for _, id := range level {
		asked[id] = true
		if run, _ := owner(id); id.Kind() == readback.KindRun && w.read[run] != nil {
			asked[readback.KindTrace.Node(w.read[run].TraceID)] = true
		}
	}
	stored, err := w.asserted(ctx, slices.Collect(maps.Keys(asked)), w.direction)
	if err != nil {
		return nil, err
	}
	if len(stored) > maxGraphEdges {
		for _, id := range level {
			w.cuts[id] = readback.CutSize
		}
	}
	within := make([]readback.NodeID, len(stored))
	for i, e := range stored {
		within[i] = e.Within
	}
	if err := w.lookUp(ctx, slices.Concat(within, next)); err != nil {
		return nil, err
	}
	var edges []readback.Edge
	for _, e := range stored {
		runs := slices.DeleteFunc(slices.Clone(w.runs[e.Within]), func(r *readback.Run) bool {
			return !e.ByAdmin && e.By != r.Agent && e.By != readback.CapabilityName(r.ID)
		})
		sensitive := slices.ContainsFunc(runs, func(r *readback.Run) bool { return r.Sensitive })
		had := len(runs)
		runs = slices.DeleteFunc(runs, (*readback.Run).Withheld)
		switch {
		case sensitive, had > 0 && len(runs) == 0: // the span is content that is withheld
		case e.From != e.Within:
			edges = append(edges, e)
		default:
			for _, r := range runs {
				e.From = readback.RunNode(r.ID)
				if near, _ := ends(e, w.direction); asked[near] {
					edges = append(edges, e)
				}
			}
		}
	}
	return edges, nil
}
