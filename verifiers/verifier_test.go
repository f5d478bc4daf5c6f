package verifiers_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/verifiers"
)

func TestForEachAndDependencies(t *testing.T) {
	const yaml = `sources:
  courses: {http: {url: '%[1]s/courses'}}
  tasks: {for_each: courses, vars: {id: item}, http: {url: '%[1]s/tasks/{id}'}}
checks: [{name: c, expect: size(tasks) == 2}]`
	for name, tc := range map[string]struct {
		courses http.HandlerFunc
		want    outcome
	}{
		"joined in order":   {ok(`[2,1]`), value(`[{"_item":2,"t":"b"},{"_item":1,"t":"a"}]`)},
		"no items":          {ok(`[]`), value(`[]`)},
		"one item unread":   {ok(`[1,3,2]`), outcome{auth, "item 2 of 3"}},
		"dependency unread": {reply(429, ""), outcome{throttled, `needs the source "courses"`}},
		"too many items":    {ok("[" + strings.Repeat("1,", 1000) + "1]"), outcome{tooLarge, "1001 items"}},
	} {
		t.Run(name, func(t *testing.T) {
			url := serve(t, site{"/courses": tc.courses, "/tasks/1": ok(`[{"t":"a"}]`), "/tasks/2": ok(`[{"t":"b"}]`), "/tasks/3": reply(403, "")})
			tc.want.check(t, newVerifier(t, verifiers.Config{}).Read(t.Context(), parse(t, yaml, url), noFacts)[1])
		})
	}
}

func TestRequireHoldsOnEveryPage(t *testing.T) {
	url := serve(t, site{"/": ok(`{"data":[1],"who":"us"}`, linkOn), "/2": ok(`{"data":[2],"who":"them"}`)})
	c := parse(t, "sources: {s: {require: [\"body.who == 'us'\"], http: {url: %s/, items: body.data}}}\nchecks: [{name: c, expect: size(s) > 0}]", url)
	outcome{readback.ReasonRequirement, "page 2"}.check(t, newVerifier(t, verifiers.Config{}).Read(t.Context(), c, noFacts)[0])
}

func TestReadBeforeReadsOnlyWhatOpeningNeeds(t *testing.T) {
	url := serve(t, site{"/a": ok(`{"id":7}`), "/b/7": ok(`[1]`)})
	c := parse(t, `sources:
  a: {http: {url: '%[1]s/a'}}
  b: {vars: {id: a.id}, http: {url: '%[1]s/b/{id}'}}
  c: {http: {url: '%[1]s/c'}}
checks: [{name: c, expect: size(b) == size(before.b) + size(c)}]`, url)
	got := newVerifier(t, verifiers.Config{}).ReadBefore(t.Context(), c, noFacts)
	if len(got) != 2 || got[1].Name != "b" || got[1].Location != url+"/b/7" || got[1].Rung != "http" || got[1].Pages != 1 {
		t.Fatalf("got %+v", got)
	}
	value(`[1]`).check(t, got[1])
}

func TestIndependentSourcesAreReadTogether(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		both.Done()
		both.Wait()
		ok(`[1]`)(w, r)
	}))
	c := parse(t, "sources: {a: {http: {url: %[1]q}}, b: {http: {url: %[1]q}}}\nchecks: [{name: c, expect: a == b}]", url)
	for _, e := range newVerifier(t, verifiers.Config{}).Read(t.Context(), c, noFacts) {
		value(`[1]`).check(t, e)
	}
}

func TestHungReadsHoldUpNoOthers(t *testing.T) {
	arrived := make(chan struct{}, 8)
	url := serve(t, site{"/well": ok(`[1]`), "/hung": func(_ http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		<-r.Context().Done()
	}})
	v := newVerifier(t, verifiers.Config{})
	v.SetLanes(1, 4, time.Millisecond)
	read := pathReader(t, v, url)
	ctx, stop := context.WithCancel(t.Context())
	var hung sync.WaitGroup
	hang := func() {
		hung.Go(func() { outcome{readback.ReasonUnreachable, "stopped"}.check(t, read(ctx, "hung")) })
		<-arrived
	}

	for range 3 {
		hang()
	}
	value(`[1]`).check(t, read(ctx, "well")) // another run of the same source
	hang()
	value(`[1]`).check(t, v.Read(ctx, single(t, url+"/well", ""), noFacts)[0]) // another source, with the first one's slots full

	brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	defer cancel()
	outcome{readback.ReasonUnreachable, "before it began"}.check(t, read(brief, "well"))
	stop()
	hung.Wait()
	value(`[1]`).check(t, read(t.Context(), "well"))
}

func TestWaitingForASlotIsNoTimeOut(t *testing.T) {
	must.BeLong(t)
	const timeout, reads = 4 * time.Second, 30
	var running atomic.Int64
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if running.Add(1) > 1 {
			t.Error("two reads shared one slot")
		}
		time.Sleep(timeout * 3 / 2 / reads)
		running.Add(-1)
		ok(`[1]`)(w, r)
	}))
	v, c := newVerifier(t, verifiers.Config{}), single(t, url, "")
	v.SetLanes(1, 1, time.Hour)
	v.SetPageTimeout(timeout)
	var all sync.WaitGroup
	for range reads {
		all.Go(func() { value(`[1]`).check(t, v.Read(t.Context(), c, noFacts)[0]) })
	}
	all.Wait()
}

func TestLargeReadsTakeTurnsAndHoldUpNoSmallOne(t *testing.T) {
	const large = 4
	// Each large read stops at its second page, which it can ask for only once it has room.
	arrived, release := make(chan struct{}, 2*large), make(chan struct{})
	url := serve(t, site{"/small": ok(`[1]`), "/large": ok(`[1]`+strings.Repeat(" ", 1<<20), linkOn), "/2": func(w http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		<-release
		ok(`[2]`)(w, r)
	}})
	read := pathReader(t, newVerifier(t, verifiers.Config{}), url)
	var all sync.WaitGroup
	for range 2 * large {
		all.Go(func() { value(`[1,2]`).check(t, read(t.Context(), "large")) })
	}
	for range large {
		<-arrived
	}
	value(`[1]`).check(t, read(t.Context(), "small"))
	select {
	case <-arrived:
		t.Errorf("more than %d large reads ran at once", large)
	case <-time.After(100 * time.Millisecond):
	}
	close(release)
	all.Wait()
}

// pathReader reads one and the same source for runs that differ in the path.
func pathReader(t *testing.T, v *verifiers.Verifier, url string) func(ctx context.Context, path string) readback.Evidence {
	c := parse(t, "params: {path: string}\nsources: {s: {http: {url: '%s/{path}'}}}\nchecks: [{name: c, expect: size(s) == 1}]", url)
	return func(ctx context.Context, path string) readback.Evidence {
		return v.Read(ctx, c, contract.Facts{Params: fmt.Appendf(nil, `{"path":%q}`, path)})[0]
	}
}
