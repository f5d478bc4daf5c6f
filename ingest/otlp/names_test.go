package otlp_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/verifiers/rungs"
)

func keptSpan(t *testing.T, name string, attributes spanAttrs, keep ...string) prov.Span {
	t.Helper()
	batch := newOTLPBatch()
	batch.add(name, attributes)
	sink, _ := batch.accept(t, keep...)
	return sink.spans[0]
}

func TestSpanNamesKeepOnlyTheOperation(t *testing.T) {
	for _, c := range []struct {
		sent, kept string
		attributes spanAttrs
	}{
		{"SELECT * FROM users WHERE email = 'ann@example.com'", "SELECT …", nil},
		{"select name from users where id = 7", "select …", nil},
		{"SET password hunter", "SET …", nil},
		{"SELECT users", "", spanAttrs{"db.collection.name": "users"}},
		{"GET /reset/s3cr3t", "GET /…", nil},
		{"GET /users/ann", "GET /users/{name}", spanAttrs{"http.route": "/users/{name}"}},
		{"GET /users/:id", "", spanAttrs{"http.route": "/users/:id"}},
		{"GET /users/4242424242", "GET /users/{id}", spanAttrs{"http.route": "/users/4242424242"}},
		{"POST https://hooks.example/T0/B0/x", "POST https://hooks.example/…", nil},
		{"refund Ann Smith", "refund …", nil},
		{"charge 4242424242424242", "charge …", nil},
		{"ann@example.com wrote", "…", nil},
		{"chat gpt-4.1-2025-04-14", "", spanAttrs{"gen_ai.request.model": "gpt-4.1-2025-04-14"}},
		{"invoke_agent Travel Desk", "", spanAttrs{"gen_ai.agent.name": "Travel Desk"}},
		{"execute_tool Bash", "", nil},
		{"count the shelves", "", nil},
		{"Agent workflow", "", nil},
		{"ai.generateText.doGenerate", "", nil},
		{"pay.v1.Refunds/Create", "", nil},
		{"Branch<agent,tools,__end__>", "", nil},
		{"listV2Items", "", nil},
		{"turn-2", "", nil},
		{"order12345", "order{id}", nil},
		{"card-4242-4242-4242-4242", "card-{id}-{id}-{id}-{id}", nil},
		{"task_0b9e3c1a-77aa-4f0e-9d3b-5c2e8a41f6d7", "task_{id}-{id}-{id}-{id}-{id}", nil},
		{"10.1.2.3", "{id}.{id}.{id}.{id}", nil},
		{"ann@example.com", "(dropped)", nil},
		{"/users/ann", "(dropped)", nil},
		{"key_zQ8xT2mLw9RbVnK", "(dropped)", nil},
		{"key_zQxTmLwRbVnKYpHd", "(dropped)", nil},
		{strings.Repeat("a.", 200), "(dropped)", nil},
	} {
		if c.kept == "" {
			c.kept = c.sent
		}
		if got := keptSpan(t, c.sent, c.attributes).Name; got != c.kept {
			t.Errorf("%q is kept as %q, want %q", c.sent, got, c.kept)
		}
	}
}

func TestAnErrorsTypeKeepsNoMessage(t *testing.T) {
	for sent, want := range map[string]string{
		"404":                              "404",
		"*net/url.Error":                   "*net/url.Error",
		"Net::ReadTimeout":                 "Net::ReadTimeout",
		"<class 'openai.RateLimitError'>":  "openai.RateLimitError",
		"Error: ann@example.com not found": "Error: …",
		"KeyError('ann')":                  "KeyError …",
		"ann@example.com is unknown":       "…",
		"https://h.example/reset/s3cr3t":   "…",
	} {
		for _, name := range []string{"error.type", "exception.type"} {
			if got := keptSpan(t, "pay", spanAttrs{name: sent}).Attributes[name]; got != want {
				t.Errorf("%s %q is kept as %q, want %q", name, sent, got, want)
			}
			if got := keptSpan(t, "pay", spanAttrs{name: sent}, name).Attributes[name]; got != sent {
				t.Errorf("the operator keeps %s, yet %q became %q", name, sent, got)
			}
		}
	}
}

func TestTheOperatorMayKeepMore(t *testing.T) {
	sent := spanAttrs{"url.full": "https://h.example/a?q=1", "url.path": "/a", "user.id": 7, "server.address": "u:p@h.example/a", "retryCount": 2}
	for want, keep := range map[string][]string{
		"GET /… map[retryCount:2 server.address:h.example url.full:https://h.example]":                         nil,
		"GET /a map[retryCount:2 server.address:h.example url.full:https://h.example/a url.path:/a user.id:7]": {"span.name", "url.*", "user.id"},
	} {
		if span := keptSpan(t, "GET /a?q=1", sent, keep...); fmt.Sprint(span.Name, " ", span.Attributes) != want {
			t.Errorf("with %q: %s %v", keep, span.Name, span.Attributes)
		}
	}
}

func TestNoNameLosesItsLikenessToAForbiddenTool(t *testing.T) {
	piece := rapid.SampledFrom([]string{"add", "face", "wipe", "Card", "a", "B", "7", "12", "2024", "4242", "_", "_", "-", ".", "/", "__", "@", "mcp", "é"})
	rapid.Check(t, func(r *rapid.T) {
		pieces := rapid.SliceOfN(piece, 1, 7).Draw(r, "name")
		name := strings.Join(pieces, "")
		// Patterns are made from the name, as few others would match it.
		for range 8 {
			var pattern string
			for _, piece := range pieces[rapid.IntRange(0, len(pieces)-1).Draw(r, "from"):] {
				pattern += rapid.SampledFrom([]string{piece, piece, "*", "?"}).Draw(r, "as")
			}
			c, err := rungs.Format.Parse("", fmt.Appendf(nil, `{name: a, forbid: [%q], sources: {s: {file: {path: a.json, as: json}}}, checks: [{name: c, expect: s.exists}]}`, pattern))
			if err != nil {
				r.Fatal(err)
			}
			if kept := keptSpan(t, name, nil); c.Resembles(name) && kept.Effect == "" && !c.Resembles(kept.Name) {
				r.Fatalf("%q is like %q, and is kept as %q", name, pattern, kept.Name)
			}
		}
	})
}
