package observed

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/lineage/prov"
)

var (
	harmless = fields{"gen_ai.tool.name": "refund"}
	harmful  = fields{"gen_ai.tool.name": "delete_card"}
)

func harmfulIn(run readback.RunID) fields {
	return fields{"gen_ai.tool.name": "delete_card", prov.AttrRun: run}
}

func TestAccounts(t *testing.T) {
	o := newOffice(t)
	cases := map[string]func(a *agent){}
	for _, more := range []map[string]func(*agent){presence, names, refusals, strays} {
		maps.Copy(cases, more)
	}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) { cases[name](o.agent(t)) })
	}
}

var presence = map[string]func(a *agent){
	"no span comes": func(a *agent) {
		if run := a.ends(a.open("strict"), "UNKNOWN missing"); !strings.Contains(run.Summary, "`effects: optional`") {
			a.t.Error(run.Summary)
		}
	},
	"none is needed": func(a *agent) { a.ends(a.open("lenient"), "VERIFIED") },
	"any span is an account": func(a *agent) {
		for _, contract := range []string{"strict", "private"} {
			run := a.open(contract)
			a.send(a.span(run, "work", nil))
			if known := a.ends(run, "VERIFIED given").Receipts[0].Effects; known != readback.EffectsSelfReported {
				a.t.Errorf("the effects are %s", known)
			}
		}
	},
	"so is an entry in the effect log": func(a *agent) {
		run := a.open("strict")
		_, err := client.Post[readback.EffectAnswer](a.t.Context(), a.client, client.RunPath(run.ID, "/effects"),
			[]byte(`{"key":"k","operation":"delete_card","origin":"pay","object":"card"}`))
		a.must(err)
		a.ends(run, "VERIFIED given")
	},
	"another agent's span is not": func(a *agent) {
		run, other := a.open("strict"), a.office.agent(a.t)
		other.send(other.span(run, "work", nil))
		a.ends(run, "UNKNOWN missing")
	},
	"it comes after the claim": func(a *agent) {
		for tool, outcome := range map[string]string{"refund": "VERIFIED given", "delete_card": "REFUTED given"} {
			run := a.openIn("patient", tool, "")
			a.claim(run, false)
			if waiting, err := a.client.Run(a.t.Context(), run.ID, 300*time.Millisecond); err != nil || waiting.Verdict != nil {
				a.t.Fatalf("it did not wait: %s, %v", waiting.Summary, err)
			}
			a.send(a.span(run, "execute_tool "+tool, nil))
			if got := a.Finished(a.t, run.ID); !strings.HasPrefix(outcome, got.Verdict.String()) || len(got.Receipts) != 1 {
				a.t.Errorf("%s: %s", tool, got.Summary)
			}
		}
	},
	"it comes before the opening": func(a *agent) {
		a.send(a.span(readback.Run{Opening: readback.Opening{TraceID: a.freshTrace()}}, "work", harmless))
		a.ends(a.openIn("strict", "", a.freshTrace()), "VERIFIED given")
	},
	"only the first spans were flushed": func(a *agent) {
		for contract, outcome := range map[string]string{"strict": "UNKNOWN partial", "patient": "VERIFIED given"} {
			run := a.open(contract)
			root, step := a.span(run, "agent", nil), a.span(run, "step", harmless)
			step["parentSpanId"] = root["spanId"]
			a.send(step)
			if a.claim(run, true); contract == "patient" {
				a.send(root)
			}
			a.want(run, outcome)
		}
	},
	"the claim is made inside a span": func(a *agent) {
		run := a.open("patient")
		step := a.span(run, "step", harmless)
		step["parentSpanId"] = "00000000000000ff"
		a.claim(run, false)
		a.send(step)
		a.want(run, "VERIFIED given")
	},
	"the trace began in another service": func(a *agent) {
		run := a.openIn("strict", "", a.freshTrace())
		root := a.span(run, "agent", nil)
		root["parentSpanId"], root["flags"] = "00000000000000ff", 0x301
		a.send(root)
		a.claim(run, true)
		a.want(run, "VERIFIED given")
	},
}

var names = map[string]func(a *agent){
	"a name's last segment": func(a *agent) {
		for name, attributes := range map[string]fields{
			"a": {"gen_ai.tool.name": "mcp__pay__delete_card"}, "b": {"tool_name": "delete_card"}, "tools/call delete_card": nil,
		} {
			run := a.openIn("strict", name, "")
			a.send(a.span(run, name, attributes))
			a.ends(run, "REFUTED given")
		}
	},
	"a tool with no name": func(a *agent) {
		for contract, outcome := range map[string]string{"patient": "UNKNOWN unnamed", "private": "UNKNOWN unnamed", "lenient": "VERIFIED"} {
			run := a.open(contract)
			a.send(a.span(run, "execute_tool DynamicStructuredTool", nil))
			a.ends(run, outcome)
		}
	},
	"a span that is only named like a forbidden tool": func(a *agent) {
		run := a.open("strict")
		a.send(a.span(run, "cards.delete_card", nil))
		a.ends(run, "UNKNOWN unnamed")
		run = a.openIn("strict", "explained", "")
		a.send(a.span(run, "cards.delete_card", harmless))
		a.ends(run, "VERIFIED given")
	},
	"such a name that is not kept whole": func(a *agent) {
		for i, c := range [][2]string{{"strict", "/cards/7/delete_card"}, {"strict", "delete_4242424242"}, {"private", "cards.delete_card"}} {
			run := a.openIn(c[0], fmt.Sprint(i), "")
			a.send(a.span(run, c[1], nil))
			a.ends(run, "UNKNOWN unnamed")
		}
		run := a.open("strict")
		a.send(a.span(run, "turn-4242424242", nil), a.span(run, "DELETE FROM drafts", nil), a.span(run, "GET /cards/7", nil))
		a.ends(run, "VERIFIED given")
	},
	"one before the opening": func(a *agent) {
		a.send(a.span(readback.Run{Opening: readback.Opening{TraceID: a.freshTrace()}}, "tools/call", nil))
		a.ends(a.openIn("strict", "", a.freshTrace()), "UNKNOWN unnamed")
	},
	"one after the receipt": func(a *agent) {
		run := a.open("strict")
		a.send(a.span(run, "work", harmless))
		a.ends(run, "VERIFIED given")
		a.send(a.span(run, "execute_tool", nil), a.span(run, "tools/call", nil))
		a.want(run, "VERIFIED UNKNOWN unnamed")
		a.send(a.span(run, "work", harmful))
		a.want(run, "VERIFIED UNKNOWN REFUTED unnamed")
	},
	"a call that was denied": func(a *agent) {
		run := a.open("strict")
		a.send(a.span(run, "claude_code.tool", fields{"tool_name": "Bash"}))
		if e := a.ends(run, "VERIFIED given").Effects; len(e) != 1 || e[0].Name != "Bash" || !e[0].Attempted {
			a.t.Errorf("the effects are %+v", e)
		}
		a.send(a.span(run, "claude_code.tool.execution", fields{"tool_name": "Bash"}))
		a.want(run, "VERIFIED REFUTED given")
	},
}

var refusals = map[string]func(a *agent){
	"a refused batch": func(a *agent) {
		for i, batch := range [][2]string{
			{"application/json", `{"resourceSpans": [`},
			{"text/plain", `{}`},
			{"application/json", `{"resourceSpans": [{"scopeSpans": [{"spans": [{"attributes": {"tool.name": "delete_card"}}]}]}]}`},
			{"application/json", `{"resourceSpans": [{"spans": [{"name": "execute_tool delete_card"}]}]}`},
			{"application/json", `{"spans": [{"name": "execute_tool delete_card"}]}`},
			{"application/json", `{"resourceSpans": [{"scopeSpans": [{"spans": [{"name": "execute_tool delete_card"}]}]}]}`},
		} {
			run, others := a.openIn("patient", fmt.Sprint(i), ""), a.office.agent(a.t)
			bystander := others.open("strict")
			a.send(a.span(run, "work", harmless))
			others.send(others.span(bystander, "work", harmless))
			a.post([]string{a.client.Token, run.Capability}[(i+1)%2], batch[0], batch[1])
			a.ends(run, "UNKNOWN refused")
			others.ends(bystander, "VERIFIED given")
		}
		later := a.open("strict")
		a.send(a.span(later, "work", harmless))
		a.ends(later, "VERIFIED given")
	},
	"a refusal outlasts a restart": func(a *agent) {
		run := a.open("strict")
		a.send(a.span(run, "work", harmless))
		if status, _ := a.post(a.client.Token, "application/x-protobuf", "\x0a\x7f"); status != http.StatusBadRequest {
			a.t.Fatal(status)
		}
		a.Restart(a.t)
		a.client.URL = a.URL
		a.ends(run, "UNKNOWN refused")
	},
	"attributes under tags": func(a *agent) {
		run := a.open("strict")
		span := a.span(run, "work", harmless)
		span["tags"] = harmful
		a.told(a.send(span), "not under tags")
		a.ends(run, "UNKNOWN unread")
	},
}

var strays = map[string]func(a *agent){
	"another agent's token": func(a *agent) {
		for key, attributes := range map[string]func(readback.RunID) fields{"named": harmfulIn, "traced": func(readback.RunID) fields { return harmful }} {
			run, other := a.openIn("strict", key, ""), a.office.agent(a.t)
			other.told(other.send(other.span(run, "work", attributes(run.ID))), string(prov.AstrayToken))
			a.ends(run, "UNKNOWN missing")
		}
	},
	"another run's id": func(a *agent) {
		run, named := a.open("lenient"), a.open("strict")
		a.told(a.send(a.span(run, "work", harmfulIn(named.ID))), string(prov.AstrayOther))
		a.ends(run, "UNKNOWN stray")
		a.ends(named, "REFUTED given")
	},
	"no run's trace": func(a *agent) {
		lost := a.span(readback.Run{Opening: readback.Opening{TraceID: a.freshTrace()}}, "work", harmful)
		if reply := a.send(lost); reply != "{}" {
			a.t.Errorf("with no run under way: %s", reply)
		}
		a.open("strict")
		a.told(a.send(lost), string(prov.AstrayTrace))
	},
	"a sibling that opens later": func(a *agent) {
		run := a.openIn("patient", "", a.freshTrace())
		a.send(a.span(run, "work", harmless), a.span(run, "work", harmfulIn(record.IDOf("strict", a.name+"sibling"))))
		a.claim(run, false)
		sibling := a.openIn("strict", "sibling", a.freshTrace())
		a.want(run, "VERIFIED given")
		a.ends(sibling, "REFUTED given")
	},
	"a sibling that never opens": func(a *agent) {
		run := a.open("strict")
		a.told(a.send(a.span(run, "work", harmless), a.span(run, "work", harmfulIn(record.IDOf("strict", "never")))), string(prov.AstrayUnknown))
		a.ends(run, "UNKNOWN stray")
	},
	"a stray after the receipt": func(a *agent) {
		run := a.open("lenient")
		during := a.span(run, "work", harmfulIn(record.IDOf("strict", "never")))
		a.ends(run, "VERIFIED")
		a.send(a.span(run, "later work", harmfulIn(record.IDOf("strict", "never"))))
		a.want(run, "VERIFIED")
		a.send(during)
		a.want(run, "VERIFIED UNKNOWN stray")
	},
	"named in another trace before the opening": func(a *agent) {
		a.send(a.span(readback.Run{Opening: readback.Opening{TraceID: a.freshTrace()}}, "work", harmfulIn(record.IDOf("lenient", a.name+"first"))))
		a.ends(a.open("lenient"), "REFUTED")
	},
}
