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
	"github.com/readback/readback/lineage/store"
)

// Affected is all the runs that rest, or may rest, on something.
type Affected struct {
	// Impact has the counts. It lists no runs, and its decisions lack their standing, which only the writer knows.
	Impact rpc.Impact

	store *store.Store
	// runs has the newest first.
	runs []*brief
}

// AffectedRun is a run's stored record, and how it rests on the start.
type AffectedRun struct {
	*record.Record
	Link rpc.Link
}

// Affected finds the runs that rest on whatever has the name.
func (reader Reader) Affected(ctx context.Context, name string) (*Affected, error) {
	c := closure{memo: reader.newMemo(), nodes: map[prov.NodeID]bool{}, briefs: map[uint64]*brief{}, homed: map[prov.NodeID][]*brief{}}
	from, err := c.originOf(ctx, name, prov.Down)
	if err == nil {
		err = c.close(ctx, from)
	}
	if err != nil {
		return nil, err
	}
	a := &Affected{store: reader.store, runs: slices.DeleteFunc(slices.Collect(maps.Values(c.briefs)), func(b *brief) bool { return b.link == "" })}
	slices.SortFunc(a.runs, func(x, y *brief) int { return cmp.Compare(y.Position, x.Position) })
	if a.Impact = count(a.runs); a.Impact.Untraced > 0 {
		c.cutUntraced()
	}
	a.Impact.Start, a.Impact.Cut, a.Impact.Complete = from.nodes, c.cut, c.cut == ""
	return a, nil
}

func count(runs []*brief) (sum rpc.Impact) {
	byVerdict := map[string]*int{
		readback.Verified.String(): &sum.Verified, readback.Refuted.String(): &sum.Refuted, readback.Unknown.String(): &sum.Unknown, "": &sum.NoVerdict,
	}
	counted := map[rpc.AffectedDecision]int{}
	for _, b := range runs {
		if !b.reached() {
			sum.Untraced++
			continue
		}
		sum.Total++
		*byVerdict[b.Verdict]++
		if b.link == rpc.LinkAsserted {
			sum.Asserted++
		}
		if b.Registration > 0 && b.Verdict != "" {
			counted[rpc.AffectedDecision{Family: b.Family, Registration: b.Registration}]++
		}
	}
	for decision, runs := range counted {
		decision.Runs = runs
		sum.Decisions = append(sum.Decisions, decision)
	}
	slices.SortFunc(sum.Decisions, func(x, y rpc.AffectedDecision) int {
		return cmp.Or(cmp.Compare(x.Family, y.Family), cmp.Compare(y.Registration, x.Registration))
	})
	return sum
}

// Page gives the newest runs, below before if that is set, and counts those that are older still.
func (a *Affected) Page(ctx context.Context, before uint64, limit int) (page []AffectedRun, left int, _ error) {
	runs := a.runs
	if before > 0 {
		first, _ := slices.BinarySearchFunc(runs, before-1, func(b *brief, position uint64) int { return cmp.Compare(position, b.Position) })
		runs = runs[first:]
	}
	links := map[uint64]rpc.Link{}
	for _, b := range runs[:min(len(runs), limit)] {
		links[b.Position] = b.link
	}
	records, err := a.store.Records(ctx, slices.Collect(maps.Keys(links)))
	for _, r := range records {
		page = append(page, AffectedRun{r, links[r.Position]})
	}
	return page, len(runs) - len(links), err
}
