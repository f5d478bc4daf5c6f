package verifiers_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers"
)

const withKey = `headers: {X-Key: "${secret:KEY}"}`

func echoKey(w http.ResponseWriter, r *http.Request) {
	_ = json.NewEncoder(w).Encode(map[string]any{"key": "is " + r.Header.Get("X-Key"), "n": 1})
}

func TestSecretFiles(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "KEY")
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, "[%t]", r.Header.Get("X-Key") == secret)
	}))
	v, c := newVerifier(t, verifiers.Config{SecretsDir: dir, Getenv: func(string) string { return "" }}), single(t, url, withKey)
	outcome{auth, "set READBACK_SECRET_KEY or write it to " + path}.check(t, v.Read(t.Context(), c, noFacts)[0])
	for content, want := range map[string]outcome{
		secret:                     value(`[true]`),
		secret + "\n":              value(`[true]`),
		"\uFEFF" + secret + "\r\n": value(`[true]`),
		"another":                  value(`[false]`),
		"\n":                       {auth, "missing or empty"},
		secret + "\nsecond line":   {incomplete, "line break"},
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		want.check(t, v.Read(t.Context(), c, noFacts)[0])
		value(`[true]`).check(t, newVerifier(t, verifiers.Config{SecretsDir: dir}).Read(t.Context(), c, noFacts)[0])
	}
}

func TestSecretInQueryReachesEveryPage(t *testing.T) {
	pages := numbered(2, func(w http.ResponseWriter, n int) { _, _ = fmt.Fprintf(w, "[%d]", n) })
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("key") != secret {
			ok(`[]`)(w, r)
			return
		}
		pages(w, r)
	}))
	value(`[1,2]`).check(t, readSingle(t, url+"/?key=${secret:KEY}", ""))
}

func TestEchoInARefusal(t *testing.T) {
	// At some padding the detail's end falls inside the secret.
	for padding := 440; padding < 600; padding += 5 {
		url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, strings.Repeat("x", padding)+r.URL.RawQuery+r.URL.Query().Get("key"), http.StatusUnauthorized)
		}))
		got := readSingle(t, url+"/?key=${secret:KEY}", "")
		outcome{auth, "401"}.check(t, got)
		if strings.Contains(got.Detail, "=hu") {
			t.Errorf("a part of the secret leaked: %s", got.Detail)
		}
	}
}

func TestEchoInAValue(t *testing.T) {
	url := serve(t, http.HandlerFunc(echoKey))
	source := fmt.Sprintf("s: {http: {url: %q, %s}}", url, withKey)
	v, refused := newVerifier(t, verifiers.Config{}), outcome{wrongType, "repeats one of the contract's secrets"}
	for expect, want := range map[string]outcome{
		`s.n == 1`:                  value(`{"key":"is [redacted]","n":1}`),
		`s.n == 2`:                  value(`{"key":"is [redacted]","n":1}`),
		`s.key.contains('hunter')`:  refused, // scrubbing would refute it
		`!s.key.contains('hunter')`: refused, // scrubbing would verify it
		`s.n == before.s.n`:         refused,
	} {
		c := parse(t, "sources: {%s}\nchecks: [{name: c, expect: %q}]", source, expect)
		want.check(t, v.Read(t.Context(), c, noFacts)[0])
	}

	other := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the other origin got %s", r.URL) }))
	c := parse(t, "sources: {%s, t: {vars: {k: s.key}, http: {url: '%s/{?k}'}}}\nchecks: [{name: c, expect: size(t) == 1}]", source, other)
	for _, e := range v.Read(t.Context(), c, noFacts) {
		refused.check(t, e)
	}
}

func TestNoSecretSurvivesAnEcho(t *testing.T) {
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := r.URL.Query().Get("key")
		if r.URL.Path == "/refuse" {
			w.WriteHeader(http.StatusBadRequest)
		}
		_ = json.NewEncoder(w).Encode([]any{key, r.URL.RawQuery, map[string]string{key: key + key}})
	}))
	rapid.Check(t, func(rt *rapid.T) {
		// Nothing but the secret has a Q, in whatever way the rest of it is escaped.
		key := "Q" + rapid.StringOfN(rapid.RuneFrom([]rune(`Qa1 /+=&%"\<'~*:é€`)), 3, 20, -1).Draw(rt, "secret") + "Q"
		v := verifiers.New(verifiers.Config{Getenv: func(string) string { return key }})
		defer v.Close()
		for path, reason := range map[string]readback.Reason{"/": "", "/refuse": badStatus} {
			got := v.Read(t.Context(), single(t, url+path+"?key=${secret:KEY}", ""), noFacts)[0]
			if all := got.Location + got.Detail + string(got.Value); got.Reason != reason || strings.Contains(all, "Q") {
				rt.Fatalf("got %q: %s", got.Reason, all)
			}
		}
	})
}
