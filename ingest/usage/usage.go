// Package usage reads models, tools, agents, tokens and cost from spans. It does no I/O. Start at [OfTrace].
package usage

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/verifiers/rungs"
)

// OfTrace sums up one trace's spans, and marks the orphans among them in place.
func OfTrace(spans []prov.Span) rpc.Trace {
	markOrphans(spans)
	return rpc.Trace{Spans: spans, Usage: count(spans).usage()}
}

// OfRun sums up a run's spans and reads, and marks in place the calls of models that its versions do not name.
func OfRun(run *readback.Run, spans []prov.Span) rpc.Trace {
	t := count(spans)
	u := t.usage()
	var verifier, browser int64
	for _, e := range slices.Concat(run.Before, run.Sources) {
		verifier += e.Millis
		if rungs.InBrowser(e.Rung) {
			browser += e.Millis
		}
	}
	u.VerifierMillis, u.BrowserMillis = &verifier, &browser
	declared := declaredModels(run.Versions)
	for _, call := range t.calls {
		if !call.retrieval && undeclared(call.model.name, declared) {
			call.span.UndeclaredModel = call.model.name
			u.UndeclaredModels = append(u.UndeclaredModels, call.model.name)
		}
	}
	slices.Sort(u.UndeclaredModels)
	u.UndeclaredModels = slices.Compact(u.UndeclaredModels)
	return rpc.Trace{Spans: spans, Usage: u}
}

type share struct {
	amount                     amount
	stated                     statedParts
	calls, unpriced, uncounted int
	millis                     float64
}

type tally struct {
	models   map[model]*share
	tools    map[string]*share
	agents   map[string]bool
	calls    []*node
	withheld bool
}

func count(spans []prov.Span) *tally {
	t := &tally{models: map[model]*share{}, tools: map[string]*share{}, agents: map[string]bool{}}
	roots, all := forest(spans)
	foldSummaries(all)
	for _, root := range nestTwins(roots, all) {
		t.visit(root, statedParts{}, "")
	}
	return t
}

// A subtree is what was counted at and below a span.
type subtree struct {
	// direct is what a model call around the subtree would repeat. What a tool spent is no part of that call.
	direct, inTools amount
	// call is one of the direct calls, and mixed says that they are of several models.
	call  *node
	mixed bool
}

// visit counts of each span only what the spans below it do not account for. Covered is what the spans above it state.
func (t *tally) visit(n *node, covered statedParts, inTool string) (below subtree) {
	covered = covered.or(n.stated)
	t.withheld = t.withheld || n.span.Name == readback.WithheldName
	if n.agent != "" {
		t.agents[n.agent] = true
	}
	if n.kind == modelCall {
		inTool = ""
	} else if n.kind == toolCall && n.tool != inTool {
		inTool = n.tool
		shareOf(t.tools, n.tool).add(share{calls: 1, millis: millis(n.span)})
	}
	for _, child := range n.children {
		inherited := covered
		if n.kind == modelCall && child.kind == toolCall {
			inherited = statedParts{}
		}
		sub := t.visit(child, inherited, inTool)
		below.direct, below.inTools = below.direct.plus(sub.direct), below.inTools.plus(sub.inTools)
		below.call = cmp.Or(below.call, sub.call)
		below.mixed = below.mixed || sub.mixed || sub.call != nil && sub.call.model != below.call.model
	}
	own := share{amount: n.amount.beyond(below.direct), stated: n.stated}
	if n.kind != modelCall {
		own.amount = own.amount.beyond(below.inTools)
	}
	owner := n.model
	if below.call != nil && !below.mixed {
		owner = below.call.model
	}
	if n.kind == modelCall && below.call == nil {
		below.call, own.calls, own.millis = n, 1, millis(n.span)
		if !covered[dollars] {
			own.unpriced = 1
		}
		if !covered[input] || !covered[output] && !n.retrieval {
			own.uncounted = 1
		}
		t.calls = append(t.calls, n)
	}
	if own.calls > 0 || own.amount[input]+own.amount[output] > 0 || own.amount[dollars] > costGrain || own.stated[dollars] && !below.mixed {
		shareOf(t.models, owner).add(own)
	}
	below.direct = below.direct.plus(own.amount)
	if n.kind == toolCall {
		return subtree{inTools: below.direct.plus(below.inTools)}
	}
	return below
}

func millis(span *prov.Span) float64 {
	if span.Start.UnixNano() == 0 { // the sender left it out
		return 0
	}
	return max(0, float64(span.End.Sub(span.Start))/float64(time.Millisecond))
}

func shareOf[K comparable](shares map[K]*share, key K) *share {
	if shares[key] == nil {
		shares[key] = new(share)
	}
	return shares[key]
}

func (s *share) add(more share) {
	s.amount, s.stated, s.uncounted = s.amount.plus(more.amount), s.stated.or(more.stated), s.uncounted+more.uncounted
	s.calls, s.unpriced, s.millis = s.calls+more.calls, s.unpriced+more.unpriced, s.millis+more.millis
}

// Costs are rounded to a billionth of a dollar, which hides the error of adding floats.
const (
	grainsPerDollar = 1e9
	costGrain       = 1 / grainsPerDollar
)

func (s *share) spend() rpc.Spend {
	spend := rpc.Spend{Calls: s.calls, ModelMillis: int64(math.Round(s.millis))}
	if s.stated[input] {
		spend.InputTokens, spend.UncountedCalls = new(int64(s.amount[input])), s.uncounted
	}
	if s.stated[output] {
		spend.OutputTokens, spend.UncountedCalls = new(int64(s.amount[output])), s.uncounted
	}
	if s.stated[dollars] {
		spend.CostUSD, spend.UnpricedCalls = new(math.Round(s.amount[dollars]*grainsPerDollar)/grainsPerDollar), s.unpriced
	}
	return spend
}

func (t *tally) usage() rpc.Usage {
	u := rpc.Usage{Agents: slices.Sorted(maps.Keys(t.agents))}
	var total share
	for _, m := range slices.SortedFunc(maps.Keys(t.models), func(a, b model) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.provider, b.provider))
	}) {
		total.add(*t.models[m])
		u.Models = append(u.Models, rpc.ModelUsage{Model: m.name, Provider: m.provider, Spend: t.models[m].spend()})
	}
	u.Spend = total.spend()
	u.Withheld = t.withheld
	for _, name := range slices.Sorted(maps.Keys(t.tools)) {
		u.Tools = append(u.Tools, rpc.ToolUsage{Tool: name, Calls: t.tools[name].calls, Millis: int64(math.Round(t.tools[name].millis))})
	}
	return u
}
