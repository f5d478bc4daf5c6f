package verifiers_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers"
)

func counting(n *atomic.Int32, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		n.Add(1)
		handler(w, r)
	}
}

func TestFallbackOnlyWhileUnresolved(t *testing.T) {
	for name, tt := range map[string]struct {
		first   http.HandlerFunc
		verdict readback.Verdict
		tried   readback.Reason
	}{
		"right":   {ok(`[1]`), readback.Verified, ""},
		"wrong":   {ok(`[1,1]`), readback.Refuted, ""},
		"empty":   {ok(`[]`), readback.Refuted, ""},
		"absent":  {reply(404, ``), readback.Refuted, ""},
		"broken":  {reply(500, ``), readback.Verified, readback.ReasonBadStatus},
		"refused": {reply(401, ``), readback.Verified, readback.ReasonAuth},
	} {
		t.Run(name, func(t *testing.T) {
			var asked atomic.Int32
			c := parse(t, `sources: {s: {http: {url: %q, absent_on: [404]}, fallback: [{http: {url: "%[2]s/${secret:UNSET}"}}, {http: {url: %[2]q}}]}}
checks: [{name: one, expect: size(s) == 1}]`, serve(t, tt.first), serve(t, counting(&asked, ok(`[1]`))))
			j := c.Judge(noFacts, newVerifier(t, verifiers.Config{}).Read(t.Context(), c, noFacts))
			tried := j.Sources[0].Tried
			right := tried == nil && asked.Load() == 0
			if tt.tried != "" {
				right = len(tried) == 2 && tried[0].Reason == tt.tried && tried[1].Reason == readback.ReasonAuth
			}
			if !right || j.Verdict != tt.verdict {
				t.Errorf("got %s after %+v and %d requests to the fallback", j.Verdict, tried, asked.Load())
			}
		})
	}
}

func TestFallbackKeepsRequirementsAndHasItsOwnNeeds(t *testing.T) {
	url := serve(t, site{"/id": ok(`{"id":7}`), "/7": ok(`{"account":"other"}`)})
	for keys, want := range map[string]outcome{
		"":            {readback.ReasonRequirement, "account"},
		"require: []": value(`{"account":"other"}`),
	} {
		c := parse(t, `sources:
  a: {http: {url: "%s/down"}, require: "body.account == 'ours'", fallback: [{http: {url: "%[1]s/{id}"}, vars: {id: b.id}, %[2]s}]}
  b: {http: {url: "%[1]s/id"}}
checks: [{name: any, expect: has(a.account)}]`, url, keys)
		want.check(t, newVerifier(t, verifiers.Config{}).Read(t.Context(), c, noFacts)[1])
	}
}

func TestNoDiffAcrossRungs(t *testing.T) {
	var down atomic.Bool
	url := serve(t, site{"/all": ok(`[{"id":1},{"id":2}]`), "/some": func(w http.ResponseWriter, _ *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusBadGateway)
		}
		_, _ = w.Write([]byte(`[{"id":1}]`))
	}})
	c := parse(t, `sources: {s: {key: item.id, http: {url: "%s/some"}, fallback: [{http: {url: "%[1]s/all"}}]}}
checks: [{name: added, expect: size(diff.s.added) == 1}]`, url)
	v := newVerifier(t, verifiers.Config{})
	for downAtOpening, want := range map[bool]readback.Verdict{false: readback.Unknown, true: readback.Refuted} {
		facts := noFacts
		down.Store(downAtOpening)
		facts.Before = v.ReadBefore(t.Context(), c, facts)
		down.Store(!downAtOpening)
		if got := c.Judge(facts, v.Read(t.Context(), c, facts)).Verdict; got != want {
			t.Errorf("down at opening: %v: got %s, want %s", downAtOpening, got, want)
		}
		if got := c.Judge(facts, v.Read(t.Context(), c, noFacts)).Verdict; got != readback.Unknown {
			t.Errorf("readings from two rungs gave %s", got)
		}
	}
}

func TestRetryAfterHoldsOtherRunsWithTheSameCredentials(t *testing.T) {
	var asked atomic.Int32
	url := serve(t, site{"/busy": reply(429, ``, "Retry-After: 30"), "/fine": counting(&asked, ok(`[1]`))})
	clock := clockwork.NewFakeClock()
	v := newVerifier(t, verifiers.Config{Clock: clock})
	read := func(path, keys string) readback.Evidence {
		return v.Read(t.Context(), single(t, url+path, keys), noFacts)[0]
	}
	outcome{readback.ReasonThrottled, "429"}.check(t, read("/busy", ""))
	held := read("/fine", "")
	outcome{readback.ReasonThrottled, "none was sent"}.check(t, held)
	if asked.Load() != 0 || !held.RetryAt.Equal(clock.Now().Add(30*time.Second)) {
		t.Errorf("%d requests were sent; retry at %s", asked.Load(), held.RetryAt)
	}
	value(`[1]`).check(t, read("/fine", `headers: {X-Key: "${secret:KEY}"}`))
	clock.Advance(30 * time.Second)
	value(`[1]`).check(t, read("/fine", ""))
}

func TestRatesHoldAcrossRuns(t *testing.T) {
	url := serve(t, ok(`[1]`))
	var operator verifiers.Config
	if err := operator.Rates.Set(url + "/ = 1/h"); err != nil {
		t.Fatal(err)
	}
	for keys, config := range map[string]verifiers.Config{"rate: 1/h": {}, "rate: 1000/s": operator, "": operator} {
		c := parse(t, "sources: {s: {http: {url: %q}, %s}}\nchecks: [{name: any, expect: size(s) > 0}]", url, keys)
		v := newVerifier(t, config)
		value(`[1]`).check(t, v.Read(t.Context(), c, noFacts)[0])
		outcome{readback.ReasonThrottled, "the rate set for"}.check(t, v.Read(t.Context(), c, noFacts)[0])
	}
}
