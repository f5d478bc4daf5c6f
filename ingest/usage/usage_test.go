package usage_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest/usage"
	_ "github.com/readback/readback/internal/testkit/seed"
	"github.com/readback/readback/lineage/prov"
)

// spans reads lines of "ID PARENT NAME key=value...". Each span takes a second.
func spans(lines ...string) (all []prov.Span) {
	short := strings.NewReplacer("in=", "gen_ai.usage.input_tokens=", "op=", "gen_ai.operation.name=", "m=", "gen_ai.request.model=", "$=", "llm.cost.total=")
	for _, line := range lines {
		f := strings.Fields(short.Replace(line))
		s := prov.Span{SpanID: f[0], ParentID: strings.Trim(f[1], "-"), Name: f[2], Start: time.Unix(1, 0), End: time.Unix(2, 0), Attributes: map[string]string{}}
		for _, pair := range f[3:] {
			key, value, _ := strings.Cut(pair, "=")
			s.Attributes[key] = value
		}
		all = append(all, s)
	}
	return all
}

func TestRepeatsCountOnce(t *testing.T) {
	for name, c := range map[string]struct {
		spans []prov.Span
		want  string
	}{
		"wrappers":                 {spans("a - x m=x in=5", "b a x", "c b x m=x in=5"), "1 calls 5 in"},
		"only the wrapper says":    {spans("a - x m=x in=5 $=0.5", "b a x m=x"), "1 calls 5 in $0.5"},
		"an agent's total":         {spans("a - x op=invoke_agent in=12 $=0.3", "b a x m=x in=5 $=0.1", "c a x m=y in=7 $=0.2"), "2 calls 12 in $0.3"},
		"a lost call":              {spans("a - x op=invoke_agent in=12", "b a x m=x in=5"), "1 calls 12 in"},
		"a call in a tool":         {spans("a - x m=x in=9 $=1", "b a x op=execute_tool", "c b x m=y in=5"), "2 calls 14 in $1, 1 unpriced"},
		"two senders":              {spans("a - x m=x in=5", "a - x m=x in=5"), "1 calls 5 in"},
		"a cycle":                  {spans("a b x m=x in=5", "b a x m=x in=5", "c c x m=x in=1"), "2 calls 6 in"},
		"wild numbers":             {spans("a - x m=x in=-5 $=NaN", "b - x m=x in=1e300 $=Inf"), "2 calls"},
		"two instrumentors":        {spans("a r x m=x in=5", "b r x llm.model_name=x-2025-04-14 llm.token_count.prompt=5 $=1"), "1 calls 5 in $1"},
		"two scopes":               {spans("a - x m=x in=5 otel.scope.name=p", "b - x m=x in=5 otel.scope.name=q"), "1 calls 5 in"},
		"three, in other trees":    {spans("p - x", "a p x m=x in=5 k=1", "b - x m=x in=5 l=1", "c - x m=x n=1"), "1 calls 5 in"},
		"two calls, each twice":    {spans("a - x m=x in=5 k=1", "b - x m=x in=5 k=1", "c - x m=x in=5", "d - x m=x in=5"), "2 calls 10 in"},
		"one response":             {spans("a - x m=x in=5 gen_ai.response.id=1", "b - x m=x in=5 gen_ai.response.id=1"), "1 calls 5 in"},
		"two responses":            {spans("a - x m=x in=5 gen_ai.response.id=1 k=1", "b - x m=x in=5 gen_ai.response.id=2"), "2 calls 10 in"},
		"the same call made twice": {spans("a r x m=x in=5", "b r x m=x in=5"), "2 calls 10 in"},
		"one of them with lineage": {spans("a r x m=x in=5", "b r x m=x in=5 readback.used=doc"), "2 calls 10 in"},
		"other tokens":             {spans("a r x m=x in=5", "b r x m=x in=6 k=1"), "2 calls 11 in"},
		"Claude Code":              {spans("a - claude_code.llm_request input_tokens=100 cache_read_tokens=30 cache_creation_tokens=5 cost_usd=0.25"), "1 calls 135 in $0.25"},
		"OpenInference":            {spans("a - x openinference.span.kind=LLM llm.token_count.prompt=3 llm.cost.prompt=1 llm.cost.completion=2"), "1 calls 3 in $3"},
		"OpenLLMetry":              {spans("a - x llm.request.type=chat gen_ai.usage.prompt_tokens=3"), "1 calls 3 in"},
		"OpenClaw": {spans("r - openclaw.run openclaw.model=x", "a r openclaw.model.call openclaw.model=x in=5",
			"b r openclaw.model.call openclaw.model=x in=6", "u - openclaw.model.usage openclaw.model=x openclaw.tokens.input=11"), "2 calls 11 in"},
		"OpenClaw, on the summary alone": {spans("a - openclaw.model.call openclaw.model=x", "u - openclaw.model.usage openclaw.model=x in=11"), "1 calls 11 in"},
	} {
		u := usage.OfTrace(c.spans).Usage
		got := fmt.Sprintf("%d calls", u.Calls)
		if u.InputTokens != nil {
			got += fmt.Sprintf(" %d in", *u.InputTokens)
		}
		if u.CostUSD != nil {
			got += fmt.Sprintf(" $%v", *u.CostUSD)
		}
		if u.UnpricedCalls > 0 {
			got += fmt.Sprintf(", %d unpriced", u.UnpricedCalls)
		}
		if got != c.want || u.ModelMillis != int64(u.Calls)*1000 {
			t.Errorf("%s: got %s in %d ms, want %s", name, got, u.ModelMillis, c.want)
		}
	}
}

func TestUnstatedTokensAreNotZero(t *testing.T) {
	const out = " gen_ai.usage.output_tokens=0"
	for want, lines := range map[string][]string{
		`{"calls":1,"model_millis":1000}`:                                                        {"a - x m=x"},
		`{"calls":1,"input_tokens":0,"output_tokens":0,"model_millis":1000}`:                     {"a - x m=x in=0" + out},
		`{"calls":1,"input_tokens":5,"uncounted_calls":1,"model_millis":1000}`:                   {"a - x m=x in=5"},
		`{"calls":2,"input_tokens":5,"output_tokens":0,"uncounted_calls":1,"model_millis":2000}`: {"a - x m=x in=5" + out, "b - x m=y"},
		`{"calls":1,"input_tokens":9,"output_tokens":4,"model_millis":1000,"cost_usd":0.5}`:      {"a - claude_code.llm_request input_tokens=9 output_tokens=4 cost_usd=0.5"},
		`{"calls":0,"withheld":true,"model_millis":0}`:                                           {"a - " + readback.WithheldName},
	} {
		if got, err := json.Marshal(usage.OfTrace(spans(lines...)).Usage.Spend); err != nil || string(got) != want {
			t.Errorf("%q: got %s, want %s", lines, got, want)
		}
	}
}

func TestWrappersAndOrderChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var lines []string
		var want int64
		calls := rapid.SliceOfN(rapid.Int64Range(0, 1e6), 1, -1).Draw(t, "tokens")
		for call, tokens := range calls {
			want += tokens
			parent := "root"
			for depth := range rapid.IntRange(1, 4).Draw(t, "depth") {
				id := strconv.Itoa(call*10 + depth)
				lines, parent = append(lines, fmt.Sprintf("%s %s x m=x in=%d", id, parent, tokens)), id
			}
		}
		if u := usage.OfTrace(spans(rapid.Permutation(lines).Draw(t, "order")...)).Usage; *u.InputTokens != want || u.Calls != len(calls) {
			t.Fatalf("got %+v, want %d tokens in %d calls", u, want, len(calls))
		}
	})
}

func TestUndeclaredModels(t *testing.T) {
	for _, c := range []struct {
		declared, span string
		flagged        bool
	}{
		{"gpt-4.1", "m=gpt-4.1-2025-04-14", false},
		{"openai/GPT-4.1", "m=gpt-4.1", false},
		{"gpt-4.1", "op=embeddings m=embedder", false},
		{"gpt-4.1", "m=gpt-4.1-mini", true},
		{"gpt-4.1", "m=gpt-4.1 gen_ai.response.model=other", true},
		{"gpt-4o-2024-05-13", "m=gpt-4o-2024-08-06", true},
	} {
		got := usage.OfRun(&readback.Run{Opening: readback.Opening{Versions: readback.Versions{"model": c.declared}}}, spans("a - x "+c.span))
		if (got.Spans[0].UndeclaredModel != "") != c.flagged || (len(got.Usage.UndeclaredModels) > 0) != c.flagged {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestRunTimes(t *testing.T) {
	u := usage.OfRun(&readback.Run{
		Before:  []readback.Evidence{{Rung: "http", Millis: 3}},
		Sources: []readback.Evidence{{Rung: "browser", Millis: 40}},
	}, spans("a - x tool.name=click", "b a x tool.name=click")).Usage
	if *u.VerifierMillis != 43 || *u.BrowserMillis != 40 || fmt.Sprint(u.Tools) != "[{click 1 1000}]" {
		t.Errorf("got %d, %d and %v", *u.VerifierMillis, *u.BrowserMillis, u.Tools)
	}
}
