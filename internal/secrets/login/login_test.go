package login

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/testkit/must"
	_ "github.com/readback/readback/internal/testkit/seed"
)

var now = time.Date(2026, 5, 1, 0, 0, 0, 0, time.UTC)

type jar = map[string]string

// stateOf holds the same values as cookies and in local storage.
func stateOf(values jar) State {
	s := State{Origins: []Origin{{Origin: "https://portal.example"}}}
	for name, value := range values {
		s.Cookies = append(s.Cookies, Cookie{Name: name, Value: value, Domain: "portal.example", Path: "/"})
		s.Origins[0].LocalStorage = append(s.Origins[0].LocalStorage, Item{name, value})
	}
	return s
}

func holds(s State, want jar) bool {
	cookies, items := jar{}, jar{}
	for _, c := range s.Cookies {
		cookies[c.Name] += c.Value
	}
	for _, i := range find(s.Origins, "https://portal.example").LocalStorage {
		items[i.Name] += i.Value
	}
	return maps.Equal(cookies, want) && maps.Equal(items, want)
}

func TestMergeKeepsEveryChange(t *testing.T) {
	jars := rapid.MapOf(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.SampledFrom([]string{"1", "2", "3"}))
	rapid.Check(t, func(t *rapid.T) {
		base, seen, stored := jars.Draw(t, "base"), jars.Draw(t, "seen"), jars.Draw(t, "stored")
		want := jar{}
		maps.Copy(want, stored)
		for _, name := range []string{"a", "b", "c"} {
			if seen[name] != "" && seen[name] != base[name] {
				want[name] = seen[name]
			} else if seen[name] == "" && stored[name] == base[name] {
				delete(want, name)
			}
		}
		if got := merge(stateOf(base), stateOf(seen), stateOf(stored)); !holds(got, want) {
			t.Fatalf("got %+v, want %v", got, want)
		}
	})
}

func TestWriteBacks(t *testing.T) {
	ctx, v := t.Context(), secrets.Files(t.TempDir())
	save := func(values jar) {
		_, err := Save(ctx, v, "portal", stateOf(values), now)
		must.OK(t, err)
	}
	load := func() *Session {
		s, err := Load(ctx, v, "portal")
		must.OK(t, err)
		return s
	}
	expect := func(when string, values jar, refreshed, expired bool) {
		t.Helper()
		list, err := List(ctx, v)
		must.OK(t, err)
		if l := list.Logins[0]; !holds(load().State, values) || l.RefreshedAt.IsZero() == refreshed || l.ExpiredAt.IsZero() == expired {
			t.Fatalf("%s: got %+v with %+v", when, l, load().State)
		}
	}
	save(jar{"sid": "1", "csrf": "1"})
	first, second := load(), load()
	must.OK(t, first.Refresh(ctx, stateOf(jar{"sid": "1", "csrf": "1"}), now))
	if load().Revision != first.Revision {
		t.Error("an unchanged state was written")
	}
	must.OK(t, first.Refresh(ctx, stateOf(jar{"sid": "2", "csrf": "1"}), now))
	must.OK(t, second.Refresh(ctx, stateOf(jar{"sid": "1", "csrf": "2"}), now))
	must.OK(t, second.Expire(ctx, now))
	rotated := jar{"sid": "2", "csrf": "2"}
	expect("after two readers", rotated, true, false)
	must.OK(t, load().Expire(ctx, now))
	expect("after a sign-in screen", rotated, true, true)
	must.OK(t, load().Refresh(ctx, stateOf(rotated), now))
	expect("after getting in again", rotated, true, false)

	stale := load()
	save(jar{"sid": "new"})
	must.OK(t, stale.Refresh(ctx, stateOf(jar{"sid": "3"}), now))
	must.OK(t, stale.Expire(ctx, now))
	expect("after renewal", jar{"sid": "new"}, false, false)

	stale = load()
	must.OK(t, Remove(ctx, v, "portal"))
	must.OK(t, stale.Refresh(ctx, stateOf(jar{"sid": "4"}), now))
	if _, err := Load(ctx, v, "portal"); !errors.Is(err, secrets.ErrNotFound) || !strings.Contains(err.Error(), "readback login portal") {
		t.Errorf("a removed login gave %v", err)
	}
}

func TestParse(t *testing.T) {
	cookie := func(more string) string { return `{"cookies": [{"name": "sid", "value": "hunter2", ` + more + `}]}` }
	s, err := Parse([]byte("\ufeff" + cookie(`"domain": ".portal.example", "_crHasCrossSiteAncestor": false`) + "\r\n"))
	must.OK(t, err)
	if want := (Cookie{Name: "sid", Value: "hunter2", Domain: ".portal.example", Path: "/", Expires: -1, SameSite: "Lax"}); s.Cookies[0] != want {
		t.Errorf("got %+v", s)
	}
	for text, want := range map[string]string{
		"": "not a Playwright", `[{"name": "sid"}]`: "not a Playwright", `{"log": {}}`: "not a Playwright",
		`{"cookies": [], "origins": []}`:                     "nobody is signed in",
		"{\n\"cookies\": [":                                  "line 2",
		cookie(`"url": "https://portal.example"`):            `"domain"`,
		cookie(`"domain": "a", "expires": 1790000000000`):    "Unix seconds",
		cookie(`"domain": "a", "expires": "hunter2"`):        "/cookies/0/expires",
		cookie(`"domain": "a", "sameSite": "sometimes"`):     "Strict, Lax or None",
		`{"origins": [{"origin": "portal.example/signin"}]}`: "origin 1",
		strings.Repeat(" ", MaxSize+1):                       "limit",
	} {
		if _, err := Parse([]byte(text)); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%.80s: got %v, want %q", text, err, want)
		}
	}
}
