package lineage

import (
	"context"
	"maps"
	"slices"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/lineage/store"
)

// The bounds of a closure, which is held in memory.
const (
	maxClosureRuns   = 500_000
	maxClosureEdges  = 500_000
	maxClosureLevels = 1000
)

// A closure finds the runs that a walk down would reach if it had no limit. It draws no graph
// and reads a few columns in place of each record, so it can go through a large part of the store.
type closure struct {
	*memo
	// nodes has what rests on the start, apart from the parts of runs.
	nodes map[prov.NodeID]bool
	// briefs has every run that was looked up, and homed has them by what their spans are within.
	briefs map[uint64]*brief
	homed  map[prov.NodeID][]*brief
	// usedParts has the receipts, claims and evidence that spans have used, and that are not yet among the nodes.
	usedParts     []prov.NodeID
	edges, levels int
	cut           prov.Cut
}

// A brief is a run's row without its record, and what the closure has found of it.
type brief struct {
	store.Brief
	// link is empty until the run is reached.
	link rpc.Link
}

func (b *brief) homes() []prov.NodeID {
	return []prov.NodeID{prov.RunNode(b.ID), prov.KindTrace.Node(b.Trace)}
}

func (b *brief) withheld() bool { return b.Sensitive || b.Erased }

func (b *brief) reached() bool {
	return b.link == rpc.LinkObserved || b.link == rpc.LinkAsserted
}

// close follows observed edges to their end before it takes any assertion, so that each run gets its best link.
func (c *closure) close(ctx context.Context, from origin) (err error) {
	if c.usedParts, err = c.store.UsedParts(ctx); err != nil {
		return err
	}
	level, err := c.begin(ctx, from.nodes)
	for link := rpc.LinkObserved; len(level) > 0 && err == nil; link = rpc.LinkAsserted {
		if level, err = c.followLinks(ctx, level, link); err == nil {
			level, err = c.followAssertions(ctx, level)
		}
	}
	if err != nil {
		return err
	}
	return c.addUntraced(ctx, from)
}

// begin reaches the runs that the start's nodes are parts of.
func (c *closure) begin(ctx context.Context, start []prov.NodeID) (level []prov.NodeID, _ error) {
	for _, id := range start {
		level = c.visit(level, id)
		if run, ok := owner(id); ok {
			if err := c.lookUp(ctx, []prov.NodeID{prov.RunNode(run)}); err != nil {
				return nil, err
			}
			for _, b := range c.homed[prov.RunNode(run)] {
				level = c.reach(level, b, rpc.LinkObserved, id.Kind() == prov.KindEffect)
			}
		}
	}
	return level, nil
}

// visit adds a node to a level, if it is new.
func (c *closure) visit(level []prov.NodeID, id prov.NodeID) []prov.NodeID {
	if c.nodes[id] {
		return level
	}
	c.nodes[id] = true
	return append(level, id)
}

// reach counts a run. Its stages and steps follow only if its work rests on the start, and not just its verdict.
// Before it has a receipt, what was read hangs from the work.
func (c *closure) reach(level []prov.NodeID, b *brief, link rpc.Link, work bool) []prov.NodeID {
	if !b.reached() {
		b.link = link
	}
	if work || b.Verdict == "" {
		return c.visit(level, prov.RunNode(b.ID))
	}
	return level
}

func (c *closure) suspect(b *brief) {
	if b.link == "" {
		b.link = rpc.LinkUntraced
	}
}

// followLinks goes on through the runs' records. It gives the level with all the nodes that it added.
func (c *closure) followLinks(ctx context.Context, level []prov.NodeID, link rpc.Link) (all []prov.NodeID, _ error) {
	for ; len(level) > 0; c.levels++ {
		if c.levels == maxClosureLevels {
			c.cut = prov.CutDepth
			return nil, nil
		}
		all = append(all, level...)
		shared := slices.DeleteFunc(level, func(id prov.NodeID) bool { return !prov.LeadsToRuns(id, prov.Down) })
		work, err := c.store.AllLinked(ctx, shared, maxClosureRuns+1)
		if err != nil {
			return nil, err
		}
		briefs, err := c.briefsAt(ctx, slices.Collect(maps.Keys(work)))
		if err != nil {
			return nil, err
		}
		level = nil
		for _, b := range briefs {
			// An erased run's sources stay in the store for a moment.
			if work[b.Position] || !b.withheld() {
				level = c.reach(level, b, link, work[b.Position])
			}
		}
	}
	return all, nil
}

// followAssertions takes one step from the nodes, through what spans and pipelines have said.
func (c *closure) followAssertions(ctx context.Context, from []prov.NodeID) (level []prov.NodeID, _ error) {
	var runs, others []prov.NodeID
	for _, id := range from {
		if id.Kind() != prov.KindRun {
			others = append(others, id)
		} else if b := c.homed[id]; len(b) > 0 {
			runs = append(runs, b[0].homes()...)
		}
	}
	// A step rests on its run, though the stored edge leads the other way.
	for direction, nodes := range map[prov.Direction][]prov.NodeID{prov.Up: runs, prov.Down: others} {
		leads, err := c.leads(ctx, nodes, direction)
		if err != nil {
			return nil, err
		}
		for _, l := range leads {
			level = c.follow(level, l)
		}
	}
	callers, err := c.callers(ctx, others, 0, maxClosureRuns+1)
	if err != nil {
		return nil, err
	}
	briefs, err := c.briefsAt(ctx, callers)
	if err != nil {
		return nil, err
	}
	for _, b := range briefs {
		if b.withheld() {
			c.suspect(b)
		} else {
			level = c.reach(level, b, rpc.LinkAsserted, true)
		}
	}
	return c.followParts(ctx, level)
}

// leads gives as many stored edges as there is room for, and looks up the runs that they are within.
func (c *closure) leads(ctx context.Context, nodes []prov.NodeID, direction prov.Direction) ([]store.Lead, error) {
	if len(nodes) == 0 {
		return nil, nil
	}
	room := maxClosureEdges - c.edges
	leads, err := c.store.Leads(ctx, nodes, direction, room+1)
	if err != nil {
		return nil, err
	}
	if len(leads) > room {
		leads, c.cut = leads[:room], prov.CutSize
	}
	c.edges += len(leads)
	within := make([]prov.NodeID, len(leads))
	for i, l := range leads {
		within[i] = l.Within
	}
	return leads, c.lookUp(ctx, within)
}

func (c *closure) follow(level []prov.NodeID, l store.Lead) []prov.NodeID {
	runs, hidden := joined(l.Edge, c.homed[l.Within], func(b *brief) party { return party{b.ID, b.Agent, b.Sensitive, b.Erased} })
	switch {
	case l.To == prov.UntracedOutput, hidden && l.Direction == prov.Up:
		c.cutUntraced()
	case l.To.Kind() == prov.KindUntraced:
	case hidden:
		for _, b := range runs {
			c.suspect(b)
		}
	case l.Direction == prov.Up:
		if slices.ContainsFunc(runs, func(b *brief) bool { return c.nodes[prov.RunNode(b.ID)] }) {
			level = c.visit(level, l.To)
		}
	case l.From != l.Within:
		level = c.visit(level, l.From)
	default:
		for _, b := range runs {
			level = c.reach(level, b, rpc.LinkAsserted, true)
		}
	}
	return level
}

func (c *closure) cutUntraced() {
	if c.cut == "" {
		c.cut = prov.CutUntraced
	}
}

// followParts visits the used parts of reached runs that rest on the start, which takes those runs' records.
func (c *closure) followParts(ctx context.Context, level []prov.NodeID) ([]prov.NodeID, error) {
	var positions []uint64
	for _, id := range c.usedParts {
		run, _ := owner(id)
		if b := c.homed[prov.RunNode(run)]; len(b) > 0 && b[0].reached() && !c.nodes[id] {
			positions = append(positions, b[0].Position)
		}
	}
	records, err := c.records(ctx, positions)
	resting := map[prov.NodeID]bool{}
	for _, r := range records {
		for edges, grew := observe(&r.Run, r.Start).edges, true; grew; {
			grew = false
			for _, e := range edges {
				if (c.nodes[e.To] || resting[e.To]) && !resting[e.From] {
					resting[e.From], grew = true, true
				}
			}
		}
	}
	for _, id := range c.usedParts {
		if resting[id] {
			level = c.visit(level, id)
		}
	}
	return level, err
}

func (c *closure) addUntraced(ctx context.Context, from origin) error {
	nodes := slices.AppendSeq(slices.Clone(from.place), maps.Keys(c.nodes))
	for _, b := range c.briefs {
		if b.reached() && b.Verdict != "" { // one receipt stands for all
			nodes = append(nodes, receiptNode(b.ID, 1))
			break
		}
	}
	positions, err := c.untraced(ctx, nodes, maxClosureRuns+1)
	if err != nil {
		return err
	}
	briefs, err := c.briefsAt(ctx, positions)
	for _, b := range briefs {
		c.suspect(b)
	}
	return err
}

// lookUp fills in c.homed. A trace may have runs besides those that are known, where a run's id has only the one.
func (c *closure) lookUp(ctx context.Context, homes []prov.NodeID) error {
	var handles []record.Handle
	for _, home := range homes {
		if home != "" && (home.Kind() == prov.KindTrace || c.homed[home] == nil) {
			handles = append(handles, handleOf(home))
		}
	}
	positions, err := c.store.Positions(ctx, handles)
	if err == nil {
		_, err = c.briefsAt(ctx, positions)
	}
	return err
}

// briefsAt gives the runs at the positions, as far as there is room for them. The newest come first.
func (c *closure) briefsAt(ctx context.Context, positions []uint64) (briefs []*brief, _ error) {
	positions = newestFirst(positions)
	missing := missingFrom(c.briefs, positions)
	if room := maxClosureRuns - len(c.briefs); len(missing) > room {
		missing, c.cut = missing[:room], prov.CutSize
	}
	err := c.store.EachBrief(ctx, missing, func(row store.Brief) {
		b := &brief{Brief: row}
		c.briefs[b.Position] = b
		for _, home := range b.homes() {
			c.homed[home] = append(c.homed[home], b)
		}
	})
	for _, position := range positions {
		if b := c.briefs[position]; b != nil {
			briefs = append(briefs, b)
		}
	}
	return briefs, err
}
