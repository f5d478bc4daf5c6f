package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/lineage/prov"
)

// A bank is a workshop whose site has a mirror: while it is down, only paths under /mirror answer. /moved/x redirects to /x.
type bank struct {
	*workshop
	agent, reviewer client.API
	down            atomic.Bool
}

func newBank(t *testing.T) *bank {
	b := new(bank)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if b.down.Load() && !strings.HasPrefix(r.URL.Path, "/mirror/") {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		if to, moved := strings.CutPrefix(r.URL.Path, "/moved"); moved {
			http.Redirect(w, r, to, http.StatusMovedPermanently)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"state":"done"}`)
	}))
	t.Cleanup(site.Close)
	b.workshop = &workshop{Server: servertest.Start(t), site: site.URL}
	b.agent, b.reviewer = b.Token(t, "maker", readback.RoleAgent), b.Token(t, "checker", readback.RoleReviewer)
	return b
}

// A ledgerBook is a contract that reads path, or path/ID for each of its ids.
type ledgerBook struct {
	name, path                string
	each, fallback, sensitive bool
}

func (b *bank) apply(t *testing.T, c ledgerBook) {
	t.Helper()
	path, more, expect := c.path+"?first={first}", "vars: {first: 'params.ids[0]'}", "s.state == 'done'"
	if c.each {
		path, more, expect = c.path+"/{id}", "for_each: params.ids, vars: {id: item}", "s.exists(a, a.state == 'done')"
	}
	if c.fallback {
		more += fmt.Sprintf(`, fallback: [{http: {url: "%s/mirror%s"}}]`, b.site, path)
	}
	b.Apply(t, fmt.Appendf(nil, `{name: %s, sensitive: %t, settle: 0s, within: 0s, already_true: accept, params: {ids: list},
		sources: {s: {http: {url: "%s%s"}, %s}}, checks: [{name: done, expect: "%s"}]}`, c.name, c.sensitive, b.site, path, more, expect))
}

// reads gives the addresses that a reading's evidence comes from just now.
func (b *bank) reads(c ledgerBook, ids []string) (addresses []string) {
	base := b.site + c.path
	if c.fallback && b.down.Load() {
		base = b.site + "/mirror" + c.path
	}
	if !c.each {
		return []string{base}
	}
	for _, id := range ids {
		addresses = append(addresses, base+"/"+id)
	}
	return addresses
}

func openingOf(contract, key, model string, ids ...string) readback.Opening {
	params, _ := json.Marshal(map[string][]string{"ids": ids})
	return readback.Opening{Contract: contract, Key: key, Params: params, Versions: readback.Versions{"model": model}}
}

func (b *bank) claim(t *testing.T, opening readback.Opening) readback.Run {
	t.Helper()
	run, err := b.agent.Claim(t.Context(), readback.ClaimRequest{Status: readback.StatusDone, Opening: opening}, 0)
	must.OK(t, err)
	return b.Finished(t, run.ID)
}

func (b *bank) reread(t *testing.T, run readback.Run) readback.Run {
	t.Helper()
	review := rpc.ReviewRequest{Action: readback.ReviewReread, Receipt: run.Receipts[len(run.Receipts)-1].Digest}
	run, err := client.Post[readback.Run](t.Context(), b.reviewer, client.RunPath(run.ID, "/reviews?wait=60s"), review)
	if err != nil || run.Rereading() {
		t.Fatalf("the re-read has not ended: %v", err)
	}
	return run
}

func (b *bank) erase(t *testing.T, run readback.RunID) {
	t.Helper()
	_, err := b.Admin.Bytes(t.Context(), http.MethodDelete, client.RunPath(run, "/content"), nil)
	must.OK(t, err)
}

func (b *bank) impact(t *testing.T, id string) (rpc.Impact, error) {
	t.Helper()
	return client.Get[rpc.Impact](t.Context(), b.reviewer, "/v1/lineage/runs?limit=1000&id="+url.QueryEscape(id))
}

func runsIn(g prov.Graph) map[readback.RunID]bool {
	runs := map[readback.RunID]bool{}
	for _, n := range g.Nodes {
		if n.Run != "" {
			runs[n.Run] = true
		}
	}
	return runs
}

func (b *bank) wantImpact(t *testing.T, id string, total, untraced int) rpc.Impact {
	t.Helper()
	impact, err := b.impact(t, id)
	must.OK(t, err)
	g := walkFrom(t, b.reviewer, id, "down")
	if impact.Total != total || impact.Untraced != untraced || impact.Complete != (untraced == 0) || len(runsIn(g)) != total || g.Complete != impact.Complete {
		t.Errorf("from %s: got %+v, and a walk of %d runs (complete: %t); want %d runs and %d untraced", id, impact, len(runsIn(g)), g.Complete, total, untraced)
	}
	return impact
}

func TestWalksLeaveNoRunOut(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	for _, c := range []ledgerBook{
		{name: "each", path: "/acct", each: true}, {name: "plain", path: "/plain"}, {name: "mirrored", path: "/mirrored", fallback: true},
		{name: "open", path: "/shared"}, {name: "hush", path: "/shared", sensitive: true}, {name: "hush-each", path: "/patient", each: true, sensitive: true},
	} {
		b.apply(t, c)
	}

	t.Run("stages record their ancestors", func(t *testing.T) {
		b.apply(t, ledgerBook{name: "stage", path: "/stage"})
		var parent readback.Run
		var want []uint64
		for i := range 3 {
			opening := openingOf("stage", fmt.Sprint(i), "m", "x")
			opening.Parent = parent.ID
			parent = b.claim(t, opening)
			want = slices.Insert(want, 0, parent.Position)
		}
		b.wantImpact(t, "stage/0", 3, 0)
		if got := must.Get(b.Service.Store.RunAt(t.Context(), parent.Position)).Ancestors; !slices.Equal(got, want[1:]) {
			t.Errorf("got %v, want %v", got, want[1:])
		}
	})
	t.Run("every address of a for_each", func(t *testing.T) {
		first := b.claim(t, openingOf("each", "1", "m", "A", "B"))
		b.claim(t, openingOf("each", "2", "m", "B", "C"))
		b.claim(t, openingOf("each", "3", "m", "B"))
		b.wantImpact(t, b.site+"/acct/B", 3, 0)
		b.wantImpact(t, b.site+"/acct/A", 1, 0)
		var why bytes.Buffer
		terminal.Sources(&why, "Read", first.Sources, 80)
		events, err := b.Admin.Bytes(t.Context(), http.MethodGet, client.RunPath(first.ID, "/openlineage"), nil)
		must.OK(t, err)
		for _, path := range []string{"/acct/A", "/acct/B"} {
			if !strings.Contains(why.String(), path) || !bytes.Contains(events, []byte(path)) {
				t.Errorf("%s is missing from\n%s\nor from %s", path, &why, events)
			}
		}
	})
	t.Run("any spelling of an address", func(t *testing.T) {
		b.apply(t, ledgerBook{name: "escaped", path: "/user", each: true})
		b.apply(t, ledgerBook{name: "literal", path: "/user/zoë@example.com"})
		b.claim(t, openingOf("escaped", "1", "m", "zoë@example.com"))
		b.claim(t, openingOf("literal", "1", "m", "x"))
		for _, site := range []string{b.site, strings.ToUpper(b.site), "source:" + b.site} {
			b.wantImpact(t, site+"/user/zoë@example.com", 2, 0)
			b.wantImpact(t, site+"/user/zo%c3%ab%40example.com", 2, 0)
		}
	})
	t.Run("addresses that have no room", func(t *testing.T) {
		b.apply(t, ledgerBook{name: "long", path: "/long/" + strings.Repeat("x", 3000), each: true})
		var ids []string
		for i := range 100 {
			ids = append(ids, fmt.Sprintf("%03d", i))
		}
		run := b.claim(t, openingOf("long", "1", "m", ids...))
		if s := run.Sources[0]; s.Addresses != 100 || s.NamesEveryLocation() || walkFrom(t, b.reviewer, "long/1", "up").Complete {
			t.Errorf("%d of %d addresses were kept, and the walk up must say so", len(s.Locations), s.Addresses)
		}
		b.wantImpact(t, strings.TrimSuffix(run.Sources[0].Location, "000")+"099", 0, 1)
	})
	t.Run("models that spans name", func(t *testing.T) {
		stranger := b.Token(t, "stranger", readback.RoleAgent)
		var run readback.Run
		for i := range 8 {
			run = b.claim(t, openingOf("plain", fmt.Sprint(i), "m-1", "x"))
			b.declare(t, b.agent, run.TraceID, prov.ModelAttributes[i]+"=m-9")
		}
		b.declare(t, stranger, b.claim(t, openingOf("plain", "other", "m-1", "x")).TraceID, "gen_ai.request.model=m-9")
		b.declare(t, b.Admin, run.TraceID, "gen_ai.request.model=alias", "gen_ai.response.model=alias-2027")
		b.claim(t, openingOf("plain", "declared", "m-9", "x"))
		if impact := b.wantImpact(t, "model=m-9", 9, 0); impact.Asserted != 8 || impact.Verified != 9 {
			t.Errorf("got %+v", impact)
		}
		b.wantImpact(t, "model=alias", 1, 0)
		b.wantImpact(t, "model=alias-2027", 1, 0)
		for _, g := range []prov.Graph{walkFrom(t, b.reviewer, string(run.ID), "up"), graphAt(t, b.reviewer, client.RunPath(run.ID, "/graph"))} {
			if n := nodeIn(g, prov.ModelNode("m-9")); n.ID == "" || n.Basis != prov.Asserted {
				t.Errorf("the run's graph has %+v", n)
			}
		}
		paged := map[readback.RunID]bool{}
		for g := (prov.Graph{}); !g.Complete; maps.Copy(paged, runsIn(g)) {
			if g = walkFrom(t, b.reviewer, "model=m-9", fmt.Sprint("down&limit=4&before=", g.Next)); len(runsIn(g)) > 4 || g.Complete != (g.Next == 0) {
				t.Fatalf("a page has %d runs, and goes on before %d", len(runsIn(g)), g.Next)
			}
		}
		if len(paged) != 9 {
			t.Errorf("the pages have %d runs", len(paged))
		}
	})
	t.Run("a reading that was replaced", func(t *testing.T) {
		b.down.Store(true)
		var run readback.Run
		for i := range 3 {
			run = b.claim(t, openingOf("mirrored", fmt.Sprint(i), "m", "x"))
		}
		b.down.Store(false)
		b.reread(t, run)
		b.wantImpact(t, b.site+"/mirror/mirrored", 3, 0)
		b.wantImpact(t, b.site+"/mirrored", 1, 0)
		if g := walkFrom(t, b.reviewer, "receipt:"+string(run.ID)+"/1", "up"); nodeIn(g, prov.SourceNode(b.site+"/mirrored")).ID != "" {
			t.Error("the first receipt rests on what only the second read")
		}
	})
	t.Run("sensitive and erased runs", func(t *testing.T) {
		for i := range 4 {
			b.claim(t, openingOf("open", fmt.Sprint(i), "m", "x"))
		}
		b.claim(t, openingOf("hush", "secret-1", "m", "x"))
		b.claim(t, openingOf("hush-each", "secret-2", "m", "P"))
		b.erase(t, b.claim(t, openingOf("open", "secret-3", "m", "x")).ID)
		if impact := b.wantImpact(t, b.site+"/shared", 4, 2); strings.Contains(fmt.Sprint(impact), "secret") {
			t.Errorf("a withheld key is in %+v", impact)
		}
		// The answer must not tell what was read from what was not.
		b.wantImpact(t, b.site+"/patient/P", 0, 1)
		b.wantImpact(t, b.site+"/patient/Q", 0, 1)
		b.wantImpact(t, b.site+"/acct/B", 3, 0)
		b.wantImpact(t, "hush", 1, 0)
		if walkFrom(t, b.reviewer, "hush/secret-1", "up").Complete {
			t.Error("a sensitive run's walk up is complete without its sources")
		}
	})
	t.Run("reading them all again", func(t *testing.T) {
		request := rpc.RereadRequest{ID: b.site + "/shared", Note: "stale"}
		if _, err := client.Post[rpc.Rereads](t.Context(), b.agent, "/v1/lineage/rereads", request); err == nil {
			t.Error("an agent had them read again")
		}
		first, err := client.Post[rpc.Rereads](t.Context(), b.reviewer, "/v1/lineage/rereads", request)
		if err != nil || first.Asked != 4 || first.Skipped["its content was erased"] != 1 || len(first.Skipped) != 2 || first.Complete {
			t.Fatalf("got %+v: %v", first, err)
		}
		for _, listed := range b.wantImpact(t, request.ID, 4, 2).Runs {
			if run := b.Finished(t, listed.ID); listed.Link == rpc.LinkObserved && (len(run.Receipts) != 2 || run.Reviews[0].Note != "stale" || run.Reviews[0].By != "checker") {
				t.Errorf("run %s has %d receipts and the reviews %+v", run.Key, len(run.Receipts), run.Reviews)
			}
		}
		request.Since = first.Since
		if again, err := client.Post[rpc.Rereads](t.Context(), b.reviewer, "/v1/lineage/rereads", request); err != nil || again.Asked != 0 {
			t.Errorf("sent again, it gives %+v: %v", again, err)
		}
	})
	t.Run("decisions", func(t *testing.T) {
		tr := newTrial(t, b.Server, "counted")
		tr.register(0)
		tr.batch("clean", 2, func(*job) {})
		want := rpc.AffectedDecision{Family: "counted", Registration: 1, Decision: readback.Hold, Runs: 2}
		if impact, err := b.impact(t, "model=one"); !slices.Equal(impact.Decisions, []rpc.AffectedDecision{want}) {
			t.Errorf("got %+v: %v", impact.Decisions, err)
		}
	})
	t.Run("a span that used a receipt", func(t *testing.T) {
		used, user := b.claim(t, openingOf("each", "used", "m", "U")), b.claim(t, openingOf("each", "user", "m", "V"))
		b.declare(t, b.agent, user.TraceID, "readback.used=receipt:"+string(used.ID)+"/1")
		b.wantImpact(t, b.site+"/acct/U", 2, 0)
	})
	t.Run("datasets", func(t *testing.T) {
		for i, flow := range []string{
			`"outputs":[{"namespace":"gs://lake","name":"day/a.csv"},{"namespace":"gs://lake","name":""},{"namespace":"kafka://broker","name":""}]`,
			`"inputs":[{"namespace":"gs://lake","name":"/day/a.csv"}],"outputs":[{"namespace":"s3a://out/","name":"b/"}]`,
			`"inputs":[{"namespace":"s3://out","name":"b"}],"outputs":[{"namespace":"file","name":"/srv/out/counts"}]`,
		} {
			_, err := b.agent.Bytes(t.Context(), http.MethodPost, "/api/v1/lineage", fmt.Appendf(nil,
				`{"eventTime":"2027-01-01T00:00:00Z","producer":"p","schemaURL":"s","job":{"namespace":"etl","name":"j%d"},%s}`, i, flow))
			must.OK(t, err)
		}
		for _, name := range []string{"file#/srv/out/counts", "dataset:file#/srv/out/counts", "file:///srv/out/counts", "/srv/out"} {
			if g := walkFrom(t, b.reviewer, name, "up"); nodeIn(g, "job:etl#j0").ID == "" || nodeIn(g, "dataset:gs://lake#day/a.csv").ID == "" {
				t.Errorf("from %s: %+v", name, g.Nodes)
			}
		}
		user := b.claim(t, openingOf("plain", "user", "m", "x"))
		b.declare(t, b.agent, user.TraceID, "readback.used=dataset:file#/srv/out/counts")
		for _, name := range []string{"gs://lake#/day/a.csv", "gs://lake/day/a.csv", "gs://lake/day", "gs://lake", "s3a://out/b"} {
			b.wantImpact(t, name, 1, 0)
		}
	})
	// This comes last: a withheld run that was redirected may have read anything.
	t.Run("where a redirect ends", func(t *testing.T) {
		b.apply(t, ledgerBook{name: "moved", path: "/moved/home"})
		b.claim(t, openingOf("moved", "1", "m", "x"))
		b.wantImpact(t, b.site+"/moved/home", 1, 0)
		b.wantImpact(t, b.site+"/home", 1, 0)
		b.apply(t, ledgerBook{name: "hush-moved", path: "/moved/home", sensitive: true})
		b.claim(t, openingOf("hush-moved", "1", "m", "x"))
		b.erase(t, b.claim(t, openingOf("moved", "2", "m", "x")).ID)
		b.wantImpact(t, b.site+"/home", 1, 2)
	})
}

// A deed is what the test itself knows of a run.
type deed struct {
	readback.Run
	book ledgerBook
	ids  []string
	// read has what its verdict rests on. stated and used have what its work does, by its opening and by its spans.
	read, stated, used, made []string
	withheld                 bool
}

// recount gives the runs that rest on a name. With hide, it passes over all that a sensitive or erased run does not keep.
func recount(deeds []*deed, name string, hide bool) map[readback.RunID]bool {
	resting, runs := map[string]bool{name: true}, map[readback.RunID]bool{}
	rests := func(name string) bool { return resting[name] }
	for size := 0; size != len(resting); {
		size = len(resting)
		for _, d := range deeds {
			kept := !hide || !d.withheld
			if slices.ContainsFunc(d.stated, rests) || kept && slices.ContainsFunc(d.used, rests) {
				runs[d.ID], resting[string(d.ID)] = true, true
				for _, made := range d.made {
					if kept {
						resting[made] = true
					}
				}
			} else if kept && slices.ContainsFunc(d.read, rests) {
				runs[d.ID] = true
			}
		}
	}
	return runs
}

// A walk and a count are held against what the test did, not against each other.
func TestAWalkDownEqualsARecountOrSaysSo(t *testing.T) {
	t.Parallel()
	for seed := uint64(1); seed <= max(1, *walkSeeds); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			b, random := newBank(t), rand.New(rand.NewPCG(seed, 14))
			var books []ledgerBook
			var deeds []*deed
			add := func(contracts, runs int, sensitive bool) {
				for range contracts {
					c := ledgerBook{fmt.Sprint("c", len(books)), fmt.Sprint("/p", random.IntN(3)), random.IntN(2) == 0, random.IntN(3) > 0, sensitive}
					if c.each {
						c.path += "-each"
					}
					b.apply(t, c)
					books = append(books, c)
				}
				for range runs {
					deeds = append(deeds, b.act(t, random, books[len(books)-1-random.IntN(contracts)], deeds))
				}
			}
			add(5, 24, false)
			b.compare(t, random, deeds, true)
			add(2, 4, true)
			for _, i := range random.Perm(len(deeds))[:4] {
				b.erase(t, deeds[i].ID)
				deeds[i].withheld = true
			}
			b.compare(t, random, deeds, false)
			// Erased spans are deleted a moment later, and from then on only their marks tell of them.
			must.Eventually(t, "the erased spans are gone", func() bool { return b.scrubbed(t, deeds) })
			b.compare(t, random, deeds, false)
		})
	}
}

var walkSeeds = flag.Uint64("walk-seeds", 0, "walk from every start, in this many random stores; by default from a sample, in one")

func (b *bank) scrubbed(t *testing.T, deeds []*deed) bool {
	return !slices.ContainsFunc(deeds, func(d *deed) bool {
		if !d.withheld || !b.Finished(t, d.ID).Erased {
			return false
		}
		spans, err := b.Service.Store.RunSpans(t.Context(), d.ID, d.TraceID)
		must.OK(t, err)
		return len(spans) > 0
	})
}

// act makes one run, with outages of the site, a parent, spans and re-reads by chance.
func (b *bank) act(t *testing.T, random *rand.Rand, c ledgerBook, earlier []*deed) *deed {
	one := func(prefix string, of int) string { return fmt.Sprint(prefix, random.IntN(of)) }
	d := &deed{book: c, ids: slices.Compact([]string{one("a", 2), one("b", 3)}[:1+random.IntN(2)]), withheld: c.sensitive}
	read := func() {
		b.down.Store(c.fallback && random.IntN(2) == 0)
		d.read = append(d.read, b.reads(c, d.ids)...)
	}
	opening := openingOf(c.name, fmt.Sprint("k", len(earlier)), one("m", 4), d.ids...)
	d.stated = []string{c.name, "model=" + opening.Versions["model"]}
	if len(earlier) > 0 && random.IntN(6) == 0 {
		opening.Parent = earlier[random.IntN(len(earlier))].ID
		d.stated = append(d.stated, string(opening.Parent))
	}
	if random.IntN(3) == 0 {
		read()
		_, err := b.agent.Open(t.Context(), opening)
		must.OK(t, err)
	}
	read()
	d.Run = b.claim(t, opening)
	for !c.sensitive && len(d.Receipts) < 3 && random.IntN(3) == 0 {
		read()
		d.Run = b.reread(t, d.Run)
	}
	for range random.IntN(3) {
		var attributes []string
		if random.IntN(2) == 0 {
			attributes = append(attributes, "readback.run="+string(d.ID))
		}
		switch model, datum := one("m", 6), one("datum-", 8); random.IntN(5) {
		case 0, 1:
			attributes, d.used = append(attributes, prov.ModelAttributes[random.IntN(len(prov.ModelAttributes))]+"="+model), append(d.used, "model="+model)
		case 2:
			attributes, d.made = append(attributes, "readback.generated="+datum), append(d.made, datum)
		case 3:
			attributes, d.used = append(attributes, "readback.used="+datum), append(d.used, datum)
		default:
			source := b.site + one("/p", 3)
			attributes, d.used = append(attributes, "readback.used=source:"+source), append(d.used, source)
		}
		b.declare(t, b.agent, d.TraceID, attributes...)
	}
	return d
}

func (b *bank) compare(t *testing.T, random *rand.Rand, deeds []*deed, mustBeComplete bool) {
	t.Helper()
	var names []string
	for _, d := range deeds {
		names = slices.Concat(names, d.read, d.stated, d.used, d.made)
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if *walkSeeds == 0 {
		random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		names = names[:15]
	}
	for _, name := range names {
		// The start of a walk from a run rests on itself.
		truth, kept := recount(deeds, name, false), recount(deeds, name, true)
		if slices.ContainsFunc(deeds, func(d *deed) bool { return string(d.ID) == name }) {
			start := &deed{Run: readback.Run{ID: readback.RunID(name)}}
			for _, d := range deeds {
				if d.ID == start.ID {
					*start = *d
					start.stated = []string{name}
				}
			}
			with := append(slices.Clone(deeds), start)
			truth, kept = recount(with, name, false), recount(with, name, true)
		}
		impact, err := b.impact(t, name)
		if err != nil && len(truth) == 0 && strings.Contains(err.Error(), "is known as") {
			continue
		} else if err != nil {
			t.Fatalf("from %s, on which %d runs rest: %v", name, len(truth), err)
		}
		counted := map[readback.RunID]bool{}
		for _, r := range impact.Runs {
			if r.Link != rpc.LinkUntraced {
				counted[r.ID] = true
			}
		}
		g := walkFrom(t, b.reviewer, name, "down")
		for what, got := range map[string]struct {
			runs     map[readback.RunID]bool
			complete bool
		}{"count": {counted, impact.Complete}, "walk": {runsIn(g), g.Complete}} {
			if !maps.Equal(got.runs, kept) || got.complete && !maps.Equal(got.runs, truth) || mustBeComplete && !got.complete {
				t.Errorf("the %s from %s has %d runs (complete: %t); %d rest on it, and the records show %d", what, name, len(got.runs), got.complete, len(truth), len(kept))
			}
		}
		if impact.Total != len(counted) || impact.Verified+impact.Refuted+impact.Unknown != impact.Total {
			t.Errorf("from %s: %d runs are listed in %+v", name, len(counted), impact)
		}
	}
}
