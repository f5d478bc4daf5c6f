package contract_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/rungs"
)

const monitorYAML = `name: m
params: {term: string, unused: int}
sources:
  a: {http: {url: "https://x.example/a{?term}"}, key: item.id}
  b: {http: {url: "https://x.example/b"}, key: item.id}
watch: [{source: a, fields: [v]}]
`

func monitor(t testing.TB, edits ...string) *contract.Contract {
	t.Helper()
	return parse(t, strings.NewReplacer(edits...).Replace(monitorYAML))
}

func since(value string) contract.Facts {
	return contract.Facts{Baselines: []contract.Baseline{{Source: "a", Value: json.RawMessage(value)}}}
}

func withB(a string) []readback.Evidence { return []readback.Evidence{read("a", a), read("b", `[1]`)} }

// compared also holds Judge to its promise that its own output judges the same.
func compared(t testing.TB, c *contract.Contract, facts contract.Facts, sources []readback.Evidence) string {
	t.Helper()
	j := c.Judge(facts, sources)
	if diff := cmp.Diff(j, c.Judge(facts, j.Sources)); diff != "" {
		t.Errorf("judged again: %s", diff)
	}
	s := j.Change.Sources[0]
	return strings.Join(strings.Fields(fmt.Sprint(j.Verdict, " ", j.Change.Result, j.Change.Counts.Added, j.Change.Counts.Removed, j.Change.Counts.Changed, " ", s.Obstacle, " ", j.Sources[0].Reason, " ", s.Advances())), " ")
}

func TestWatch(t *testing.T) {
	const (
		one     = `[{"id":1,"v":1}]`
		same    = "VERIFIED UNCHANGED 0 0 0 true"
		changed = "VERIFIED CHANGED 0 0 1 true"
		empty   = "UNKNOWN UNKNOWN 0 0 0 unresolved empty false"
		unsound = "UNKNOWN UNKNOWN 0 0 0 unresolved wrong_type false"
	)
	v := func(value string) string { return `[{"id":1,"v":` + value + `}]` }
	for _, c := range []struct {
		name, before, now, want string
		edits                   []string
	}{
		{"another field", one, `[{"id":1,"v":1,"w":2}]`, same, nil},
		{"a number respelled", v("10"), v("1.00e1"), same, nil},
		{"past a float's precision", v("9007199254740992"), v("9007199254740993"), changed, nil},
		{"a number turned text", one, v(`"1"`), changed, nil},
		{"a version", v(`"1.1"`), v(`"1.10"`), changed, nil},
		{"an instant respelled", v(`{"at":["2026-03-01T12:00:00Z"]}`), v(`{"at":["2026-03-01 13:00:00.000+0100"]}`), same, nil},
		{"another offset", v(`"2026-03-01T12:00:00Z"`), v(`"2026-03-01T12:00:00+01:00"`), changed, nil},
		{"a zone lost", v(`"2026-03-01T12:00:00Z"`), v(`"2026-03-01T12:00:00"`), changed, nil},
		{"null is not missing", `[{"id":1,"v":null},{"id":2,"v":2}]`, `[{"id":1},{"id":2,"v":2}]`, changed, nil},
		{"a path", v(`{"x":1,"y":1}`), v(`{"x":1,"y":2}`), same, []string{"[v]", "[v.x]"}},
		{"a path through null", v(`null`), v(`{"x":1}`), changed, []string{"[v]", "[v.x]"}},
		{"a renamed path beside null", one, `[{"id":1,"v":null},{"id":2,"v":{"z":1}}]`, unsound, []string{"[v]", "[v.x]"}},
		{"a path into a list", `[{"id":1,"v":{"x":1}},{"id":2,"v":[{"x":1}]}]`, `[{"id":1,"v":{"x":1}},{"id":2,"v":[{"x":2}]}]`, unsound, []string{"[v]", "[v.x]"}},
		{"a path into text", `[{"id":1,"v":{"x":1}},{"id":2,"v":"a"}]`, `[{"id":1,"v":{"x":1}},{"id":2,"v":"b"}]`, unsound, []string{"[v]", "[v.x]"}},
		{"a long path into a number", one, `[{"id":1,"v":{"x":{"y":1}}},{"id":2,"v":{"x":2}}]`, unsound, []string{"[v]", "[v.x.y]"}},
		{"a path that one item lacks", `[{"id":1,"v":{"x":1}},{"id":2}]`, `[{"id":1,"v":{"x":1}},{"id":2,"v":{}}]`, same, []string{"[v]", "[v.x]"}},
		{"replaced", one, `[{"id":2,"v":1}]`, "VERIFIED CHANGED 1 1 0 true", nil},
		{"on", one, `[{"id":2,"v":1}]`, "VERIFIED CHANGED 1 0 0 true", []string{"[v]", "[v], on: [added, changed]"}},
		{"empty", one, `[]`, empty, nil},
		{"null", one, `null`, empty, nil},
		{"allowed to be empty", one, `[]`, "VERIFIED CHANGED 0 1 0 true", []string{"key:", "allow_empty: true, key:"}},
		{"renamed", one, `[{"id":1,"value":1}]`, unsound, nil},
		{"duplicate keys", one, `[{"id":1,"v":1},{"id":1,"v":2}]`, unsound, nil},
		{"no key", one, `[{"v":1}]`, unsound, nil},
		{"keys of another type", one, `[{"id":"1","v":1}]`, "VERIFIED UNKNOWN 0 0 0 keys_changed true", nil},
		{"a lost baseline", ``, one, "VERIFIED UNKNOWN 0 0 0 baseline_lost true", nil},
	} {
		if got := compared(t, monitor(t, c.edits...), since(c.before), withB(c.now)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}

	lower, fromLower := withB(one), since(one)
	lower[0].Tried, fromLower.Baselines[0].Fallback = []readback.Attempt{{}}, 1
	each := monitor(t, `{?term}"}`, `"}, for_each: b`)
	open := monitor(t, `{?term}"}`, `"}, for_each: b, allow_empty: true`)
	const rows = `[{"_item":1,"id":1,"v":1},{"_item":2,"id":2,"v":1}]`
	first := func(b string) []readback.Evidence {
		return []readback.Evidence{read("a", `[{"_item":1,"id":1,"v":1}]`), read("b", b)}
	}
	for i, c := range [][2]string{
		{compared(t, monitor(t), contract.Facts{}, withB(one)), "VERIFIED BASELINE 0 0 0 true"},
		{compared(t, monitor(t), contract.Facts{}, withB(`[]`)), empty},
		{compared(t, monitor(t), since(one), withB(one)[:1]), "UNKNOWN UNKNOWN 0 0 0 true"},
		{compared(t, monitor(t), since(one), withB(v("2"))[:1]), "UNKNOWN CHANGED 0 0 1 true"},
		{compared(t, monitor(t), since(one), lower), "VERIFIED UNKNOWN 0 0 0 lower_rung false"},
		{compared(t, monitor(t), fromLower, withB(one)), "VERIFIED UNKNOWN 0 0 0 higher_rung true"},
		{compared(t, each, since(rows), first(`[1,2]`)), "UNKNOWN UNKNOWN 0 0 0 unresolved false"},
		{compared(t, each, since(rows), first(`[1]`)), "VERIFIED CHANGED 0 1 0 true"},
		{compared(t, open, since(rows), []readback.Evidence{read("a", `[]`), read("b", `[]`)}), empty},
	} {
		if c[0] != c[1] {
			t.Errorf("case %d: got %s, want %s", i, c[0], c[1])
		}
	}
}

func TestChecksSeeAllOfAChangeOrNone(t *testing.T) {
	c := monitor(t, "watch:", "checks: [{name: told, expect: size(change.added) == claim.output.n}]\nwatch:")
	var rows []string
	for i := range 251 {
		rows = append(rows, fmt.Sprintf(`{"id":%d,"v":"%s"}`, i, strings.Repeat("é", i*4)))
	}
	now, facts := withB("["+strings.Join(rows, ",")+"]"), since("["+rows[0]+"]")
	for n, want := range map[int]readback.Verdict{250: readback.Verified, 100: readback.Refuted} {
		facts.Claim = &readback.Claim{Output: fmt.Appendf(nil, `{"n":%d}`, n)}
		if j := c.Judge(facts, now); j.Verdict != want || j.Change.Counts.Added != 250 || len(j.Change.Added) > 100 {
			t.Errorf("told %d: %s, with %s and %d listed", n, j.Verdict, j.Change.Counts, len(j.Change.Added))
		}
	}
	facts.Baselines = nil
	if j := c.Judge(facts, now); j.Verdict != readback.Unknown || j.Checks[0].Doubt != readback.DoubtBaseline {
		t.Errorf("with no baseline: %+v", j.Checks)
	}
}

func TestOnlyRelatedEditsEndABaseline(t *testing.T) {
	params := json.RawMessage(`{"term":"x","unused":1}`)
	for edit, want := range map[[2]string]bool{
		{"example/b", "example/c"}: true, {"key:", "allow_empty: true, key:"}: true, {"[v]", "[v], on: added"}: true,
		{"example/a", "example/c"}: false, {"item.id", "item.n"}: false, {"[v]", "[v, w]"}: false, {"name: m", "name: m\nsensitive: true"}: false,
	} {
		if got := monitor(t).Continues(monitor(t, edit[:]...), "a", params, params); got != want {
			t.Errorf("%q: %t", edit, got)
		}
	}
	for other, want := range map[string]bool{`{"term":"x","unused":2}`: true, `{"term":"y","unused":1}`: false} {
		if got := monitor(t).Continues(monitor(t), "a", params, json.RawMessage(other)); got != want {
			t.Errorf("%s: %t", other, got)
		}
	}
}

func TestBadWatchesAreRefused(t *testing.T) {
	for want, edit := range map[string][2]string{
		"names the source": {"source: a", "source: aa"}, "needs a key": {", key: item.id", ""}, "has no fields": {", fields: [v]", ""},
		"each field once": {"[v]", `"v, w"`}, "added, removed and changed": {"[v]", "[v], on: new"}, "watched twice": {"[v]}", "[v]}, {source: a}"},
		"depend on a claim": {`{?term}"}`, `{?q}"}, vars: {q: claim.status}`},
		"schedule.params":   {"watch:", "schedule: {cron: 0 6 * * *}\nwatch:"},
	} {
		if _, err := rungs.Format.Parse("", []byte(strings.ReplaceAll(monitorYAML, edit[0], edit[1]))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", edit, err)
		}
	}
}

// Two worlds are drawn as maps and spelled at random. What is reported must take the one to the other.
func TestChangeIsExactlyTheDifference(t *testing.T) {
	c := monitor(t, "key:", "allow_empty: true, key:")
	spell := func(t *rapid.T, world map[int]int) string {
		var rows []string
		for _, id := range rapid.Permutation(slices.Sorted(maps.Keys(world))).Draw(t, "order") {
			at := time.Unix(int64(world[id])*3600, 0).In(time.FixedZone("", 3600*rapid.IntRange(-2, 2).Draw(t, "zone")))
			rows = append(rows, fmt.Sprintf(`{"id":%d%s,"v":%q,"noise":%d}`, id, rapid.SampledFrom([]string{"", ".0", "e0"}).Draw(t, "form"), at.Format(time.RFC3339), rapid.Int().Draw(t, "noise")))
		}
		return "[" + strings.Join(rows, ",") + "]"
	}
	rapid.Check(t, func(t *rapid.T) {
		worlds := rapid.MapOf(rapid.IntRange(0, 3), rapid.IntRange(0, 2))
		before, now := worlds.Draw(t, "before"), worlds.Draw(t, "now")
		facts, text := since(spell(t, before)), spell(t, now)
		change := c.Judge(facts, withB(text)).Change
		patched := map[int]int{}
		maps.Copy(patched, before)
		for _, item := range slices.Concat(change.Added, change.Removed, change.Changed) {
			var id int
			var to time.Time
			if err := json.Unmarshal(item.Key, &id); err != nil {
				t.Fatal(err)
			}
			if was, had := before[id]; had && was == now[id] && len(item.Fields[0].To) > 0 {
				t.Fatalf("item %d did not change", id)
			}
			if delete(patched, id); json.Unmarshal(item.Fields[0].To, &to) == nil {
				patched[id] = int(to.Unix() / 3600)
			}
		}
		if !maps.Equal(patched, now) || (change.Result == readback.Unchanged) != maps.Equal(before, now) {
			t.Fatalf("%s gives %v, want %v", change.Result, patched, now)
		}
		for _, broken := range []string{text[:rapid.IntRange(0, len(text)-1).Draw(t, "cut")], strings.ReplaceAll(text, `"v"`, `"w"`), strings.ReplaceAll(text, `"id"`, `"n"`)} {
			if got := c.Judge(facts, withB(broken)).Change; broken != text && (got.Result != readback.ChangeUnknown || got.Counts.Total() > 0 || got.Sources[0].Advances()) {
				t.Fatalf("%s: %+v", broken, got)
			}
		}
	})
}
