package lineage

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/lineage/prov"
)

// maxGraphEdges bounds a graph, whatever was asked for.
const maxGraphEdges = 50_000

// A walk goes through the graph a level at a time, with a few queries for each level.
type walk struct {
	drawing
	*memo
	direction prov.Direction
	// runs has the runs that are known by each run or trace that has been looked up.
	runs map[prov.NodeID][]*readback.Run
	// read has the runs whose edges are in observed, under the end that the walk comes from.
	read     map[readback.RunID]*readback.Run
	observed map[prov.NodeID][]prov.Edge
	// veiled has the nodes that lead on by edges which are withheld.
	veiled map[prov.NodeID]bool
	// foreseen has the runs that have been fetched for, and observations what their records add, whether or not they are reached.
	foreseen     map[prov.NodeID]bool
	observations map[readback.RunID]observation
}

func (m *memo) newWalk(direction prov.Direction) *walk {
	return &walk{
		drawing: newDrawing(), memo: m, direction: direction, veiled: map[prov.NodeID]bool{},
		foreseen: map[prov.NodeID]bool{}, observations: map[readback.RunID]observation{},
		runs: map[prov.NodeID][]*readback.Run{}, read: map[readback.RunID]*readback.Run{}, observed: map[prov.NodeID][]prov.Edge{},
	}
}

// Walk follows the graph from whatever the request names. The request has its defaults filled in.
func (reader Reader) Walk(ctx context.Context, request rpc.LineageRequest) (prov.Graph, error) {
	w := reader.newMemo().newWalk(request.Direction)
	from, err := w.start(ctx, request.ID)
	if err != nil {
		return prov.Graph{}, err
	}
	start := from.nodes
	reached := map[prov.NodeID]bool{}
	for _, id := range start {
		reached[id] = true
	}
	var next uint64
	for depth, level := 0, start; len(level) > 0; depth++ {
		if err := w.foresee(ctx, level, request.Depth+1-depth); err != nil {
			return prov.Graph{}, err
		}
		oldest, err := w.readLinked(ctx, level, request.Before, request.Limit)
		if err != nil {
			return prov.Graph{}, err
		}
		if depth == 0 {
			next, request.Before = oldest, 0
		}
		edges, err := w.edgesFrom(ctx, level)
		if err != nil {
			return prov.Graph{}, err
		}
		turned, err := w.stepsOnRuns(ctx, level, reached)
		if err != nil {
			return prov.Graph{}, err
		}
		models, err := w.modelsFrom(ctx, level)
		if err != nil {
			return prov.Graph{}, err
		}
		edges = slices.Concat(edges, turned, models)
		level = nil
		for _, e := range edges {
			switch near, far := ends(e, w.direction); {
			case depth == request.Depth && !reached[far]:
				w.cuts[near] = prov.CutDepth
			case len(w.edges) >= maxGraphEdges:
				w.cuts[near] = prov.CutSize
			default:
				w.draw(e)
				if !reached[far] {
					reached[far], level = true, append(level, far)
				}
			}
		}
	}
	if err := w.cutUntraced(ctx, from, reached); err != nil {
		return prov.Graph{}, err
	}
	g := w.graph(start, w.direction)
	for i, n := range g.Nodes {
		if r := w.read[n.Run]; r != nil {
			g.Nodes[i].RunLabel = runName(r)
		}
	}
	g.Next = next
	return g, nil
}

func (w *walk) start(ctx context.Context, name string) (origin, error) {
	from, err := w.originOf(ctx, name, w.direction)
	if err == nil {
		err = w.readOwners(ctx, from.nodes)
	}
	// Whoever asks what a run rests on means its verdict too, and the evidence is behind the receipt.
	for _, id := range from.nodes {
		if run, _ := owner(id); w.direction == prov.Up && id.Kind() == prov.KindRun && w.read[run] != nil {
			if n := len(w.read[run].Receipts); n > 0 {
				from.nodes = append(from.nodes, receiptNode(run, n))
			}
		}
	}
	return from, err
}

// cutUntraced marks where the graph may go on by lineage that is not on record: going up, the parts of the
// run that lacks it; going down, the start, as the runs that are missing could hang from any node.
func (w *walk) cutUntraced(ctx context.Context, from origin, reached map[prov.NodeID]bool) error {
	cut := func(id prov.NodeID) { w.cuts[id] = cmp.Or(w.cuts[id], prov.CutUntraced) }
	if w.direction == prov.Up {
		for id := range reached {
			if lacking, err := w.lacksLineage(ctx, id); err != nil {
				return err
			} else if lacking {
				cut(id)
			}
		}
		return nil
	}
	drawn := map[uint64]bool{}
	for id := range reached {
		if run, _ := owner(id); w.read[run] != nil {
			drawn[w.read[run].Position] = true
		}
	}
	untraced, err := w.untraced(ctx, slices.AppendSeq(slices.Clone(from.place), maps.Keys(reached)), len(drawn)+1)
	if len(w.veiled) > 0 || slices.ContainsFunc(untraced, func(position uint64) bool { return !drawn[position] }) {
		cut(from.nodes[0])
	}
	return err
}

// lacksLineage reports whether the node may rest on more than is on record.
func (w *walk) lacksLineage(ctx context.Context, id prov.NodeID) (bool, error) {
	run, _ := owner(id)
	switch r := w.read[run]; {
	case w.veiled[id]:
		return true, nil
	case r == nil:
		return false, nil
	case id.Kind() == prov.KindRun:
		return r.Withheld(), nil
	case id.Kind() == prov.KindEvidence:
		stored := w.byPosition[r.Position]
		if gap, ok := prov.Gap(&stored.Run, stored.Start); ok {
			addresses, err := w.addressesIn(ctx, gap)
			return len(addresses) > 0, err
		}
	}
	return false, nil
}

// modelsFrom gives the edges between runs and the models that their spans name, as far as they lead on from a level.
func (w *walk) modelsFrom(ctx context.Context, level []prov.NodeID) ([]prov.Edge, error) {
	var runs []*readback.Run
	for _, id := range level {
		if _, isModel := id.Model(); isModel && w.direction == prov.Down {
			runs = slices.Collect(maps.Values(w.read))
			break
		}
		if run, _ := owner(id); id.Kind() == prov.KindRun && w.read[run] != nil && w.direction == prov.Up {
			runs = append(runs, w.read[run])
		}
	}
	edges, err := w.modelEdges(ctx, runs)
	return slices.DeleteFunc(edges, func(e prov.Edge) bool { return w.direction == prov.Down && !slices.Contains(level, e.To) }), err
}

// stepsOnRuns turns the stored edges from runs to their steps around, where that leads on to something new.
// A step rests on its run as well: without that, what a run generated would rest on neither it nor its model.
func (w *walk) stepsOnRuns(ctx context.Context, level []prov.NodeID, reached map[prov.NodeID]bool) (turned []prov.Edge, _ error) {
	back, near := *w, []prov.NodeKind{prov.KindStep}
	if back.direction = prov.Down; w.direction == prov.Down {
		back.direction, near[0] = prov.Up, prov.KindRun
	}
	edges, err := back.assertedFrom(ctx, slices.DeleteFunc(slices.Clone(level), func(id prov.NodeID) bool { return !id.IsOf(near) }))
	for _, e := range edges {
		e.From, e.To = e.To, e.From
		if _, far := ends(e, w.direction); e.To.Kind() == prov.KindRun && !reached[far] {
			turned = append(turned, e)
		}
	}
	return turned, err
}

func (w *walk) take(r *readback.Run, start []readback.Evidence) {
	if w.read[r.ID] != nil {
		return
	}
	w.read[r.ID], w.runs[prov.RunNode(r.ID)] = r, []*readback.Run{r}
	o := w.observe(r, start)
	w.describe(o.nodes)
	for _, e := range o.edges {
		near, _ := ends(e, w.direction)
		w.observed[near] = append(w.observed[near], e)
	}
}

func (w *walk) observe(r *readback.Run, start []readback.Evidence) observation {
	o, known := w.observations[r.ID]
	if !known {
		o = observe(r, start)
		w.observations[r.ID] = o
		for _, e := range o.edges {
			if _, far := ends(e, w.direction); far.Kind() != prov.KindRun { // foresee has a run's turn
				w.expect(far, w.direction)
			}
		}
	}
	return o
}

// lookUp fills in w.runs for runs and traces.
func (w *walk) lookUp(ctx context.Context, ids []prov.NodeID) error {
	wanted := map[prov.NodeID]bool{}
	var handles []record.Handle
	for _, id := range ids {
		if _, done := w.runs[id]; !done && id != "" {
			w.runs[id], wanted[id], handles = nil, true, append(handles, handleOf(id))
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

// readOwners takes the runs that the nodes are parts of.
func (w *walk) readOwners(ctx context.Context, nodes []prov.NodeID) error {
	var owners []prov.NodeID
	for _, id := range nodes {
		if run, ok := owner(id); ok {
			owners = append(owners, prov.RunNode(run))
		}
	}
	err := w.lookUp(ctx, owners)
	for _, id := range owners {
		for _, r := range w.runs[id] {
			w.take(r, w.byPosition[r.Position].Start)
		}
	}
	return err
}

// readLinked takes the runs that a level's shared nodes lead to. If there are more than limit, it gives the position of the last one taken.
func (w *walk) readLinked(ctx context.Context, level []prov.NodeID, before uint64, limit int) (oldest uint64, _ error) {
	shared := slices.DeleteFunc(slices.Clone(level), func(id prov.NodeID) bool { return !prov.LeadsToRuns(id, w.direction) })
	if len(shared) == 0 {
		return 0, nil
	}
	positions, err := w.linked(ctx, shared, before, limit+1)
	if err != nil {
		return 0, err
	}
	callers, err := w.callers(ctx, shared, before, limit+1)
	if err != nil {
		return 0, err
	}
	if positions = newestFirst(append(positions, callers...)); len(positions) > limit {
		positions, oldest = positions[:limit], positions[limit-1]
		for _, id := range shared {
			w.cuts[id] = prov.CutRuns
		}
	}
	records, err := w.records(ctx, positions)
	for _, r := range records {
		if w.take(&r.Run, r.Start); r.Withheld() && slices.Contains(callers, r.Position) {
			w.veiled[shared[0]] = true
		}
	}
	return oldest, err
}

// edgesFrom gives the observed edges first, so that no flood of assertions crowds out a level's.
func (w *walk) edgesFrom(ctx context.Context, level []prov.NodeID) (edges []prov.Edge, _ error) {
	if err := w.readOwners(ctx, level); err != nil {
		return nil, err
	}
	for _, id := range level {
		edges = append(edges, w.observed[id]...)
	}
	var next []prov.NodeID
	for _, e := range edges {
		if _, far := ends(e, w.direction); far.Kind() == prov.KindRun {
			next = append(next, far)
		}
	}
	asserted, err := w.assertedFrom(ctx, level, next...)
	return append(edges, asserted...), err
}

// assertedFrom gives the stored edges that lead on from a level, with runs in place of their traces.
// The runs that the next level will need are looked up along with those.
func (w *walk) assertedFrom(ctx context.Context, level []prov.NodeID, next ...prov.NodeID) ([]prov.Edge, error) {
	asked := map[prov.NodeID]bool{}
	for _, id := range level {
		asked[id] = true
		if run, _ := owner(id); id.Kind() == prov.KindRun && w.read[run] != nil {
			asked[prov.KindTrace.Node(w.read[run].TraceID)] = true
		}
	}
	stored, err := w.asserted(ctx, slices.Collect(maps.Keys(asked)), w.direction)
	if err != nil {
		return nil, err
	}
	if len(stored) > maxGraphEdges {
		for _, id := range level {
			w.cuts[id] = prov.CutSize
		}
	}
	within := make([]prov.NodeID, len(stored))
	for i, e := range stored {
		within[i] = e.Within
	}
	if err := w.lookUp(ctx, slices.Concat(within, next)); err != nil {
		return nil, err
	}
	var edges []prov.Edge
	for _, e := range stored {
		runs, hidden := joined(e, w.runs[e.Within], partyOf)
		switch near, _ := ends(e, w.direction); {
		case hidden, e.To == prov.UntracedOutput:
			w.veiled[near] = true
		case e.To.Kind() == prov.KindUntraced:
		case e.From != e.Within:
			edges = append(edges, e)
		default:
			for _, r := range runs {
				e.From = prov.RunNode(r.ID)
				if near, _ := ends(e, w.direction); asked[near] {
					edges = append(edges, e)
				}
			}
		}
	}
	return edges, nil
}
