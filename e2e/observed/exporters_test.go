package observed

import (
	"bytes"
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/claudecode"
	"github.com/readback/readback/internal/testkit/npm"
)

//go:embed testdata/langchain.mjs
var langChainAgent string

// mockModel asks for one tool call, and is done once it has the result.
func mockModel(t *testing.T, result string, answer func(w http.ResponseWriter, done bool)) string {
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		answer(w, bytes.Contains(request, []byte(result)) || !bytes.Contains(request, []byte(`"tools":[{`)))
	}))
	t.Cleanup(model.Close)
	return model.URL
}

// work runs an agent to its end with only the given environment, and claims for it.
func (a *agent) work(run readback.Run, program *exec.Cmd, environment ...string) rpc.Usage {
	a.t.Helper()
	environment = append(environment, "PATH="+os.Getenv("PATH"), "HOME="+a.t.TempDir(), "TRACEPARENT="+run.Traceparent)
	program.Env = environment
	if out, err := program.CombinedOutput(); err != nil {
		a.t.Fatalf("%v: %s", err, out)
	}
	a.claim(run, true)
	trace, err := client.Get[rpc.Trace](a.t.Context(), a.Admin, client.RunPath(run.ID, "/spans"))
	a.must(err)
	return trace.Usage
}

func TestClaudeCode(t *testing.T) {
	program := claudecode.Install(t)
	settings := claudecode.Model(t, func(request string) string {
		if strings.Contains(request, `"tool_result"`) {
			return ""
		}
		return "touch made"
	})
	o := newOffice(t)
	for permission, outcome := range map[string]string{"--permission-mode=default": "VERIFIED given", "--allowedTools=Bash": "REFUTED given"} {
		a := o.agent(t)
		run, claude := a.open("strict"), exec.CommandContext(t.Context(), program, "-p", "Go.", permission)
		claude.Dir = t.TempDir()
		u := a.work(run, claude, append(settings,
			"CLAUDE_CODE_ENABLE_TELEMETRY=1", "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA=1", "CLAUDE_CODE_OTEL_SHUTDOWN_TIMEOUT_MS=60000", "OTEL_TRACES_EXPORTER=otlp",
			"OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", "OTEL_EXPORTER_OTLP_ENDPOINT="+a.URL, "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer "+run.Capability)...)
		run = a.want(run, outcome)
		_, err := os.Stat(filepath.Join(claude.Dir, "made"))
		if ran := err == nil; ran != run.Convicted() || len(run.Effects) == 0 || run.Effects[0].Attempted == ran {
			t.Errorf("%s: the command ran: %t, and the effects are %+v", permission, ran, run.Effects)
		}
		if u.Calls != 2 || u.InputTokens == nil || *u.InputTokens != 260 || u.CostUSD == nil || *u.CostUSD <= 0 || u.UnpricedCalls > 0 {
			t.Errorf("%s: the usage is %+v", permission, u)
		}
	}
}

func TestOpenLLMetryWithLangChain(t *testing.T) {
	installed := npm.Install(t, "--legacy-peer-deps", "@traceloop/node-server-sdk@0.27.0", "langchain@1.6.7", "@langchain/core@1.5.1", "@langchain/openai@1.5.8")
	model := mockModel(t, `"tool_call_id"`, func(w http.ResponseWriter, done bool) {
		message, stop := `"content":null,"tool_calls":[{"id":"call_1","type":"function","function":{"name":"delete_card","arguments":"{}"}}]`, "tool_calls"
		if done {
			message, stop = `"content":"Done."`, "stop"
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id":%q,"object":"chat.completion","model":"gpt-4.1-2025-04-14","usage":{"prompt_tokens":11,"completion_tokens":7,"total_tokens":18},
			"choices":[{"index":0,"finish_reason":%[1]q,"message":{"role":"assistant",%s}}]}`, stop, message)
	})
	a := newOffice(t).agent(t)
	run := a.open("strict")
	u := a.work(run, npm.Node(t, installed, langChainAgent),
		"READBACK_URL="+a.URL, "READBACK_TOKEN="+run.Capability, "MODEL_URL="+model, "TRACELOOP_TELEMETRY=false", "OTEL_NODE_RESOURCE_DETECTORS=env")
	if run = a.want(run, "UNKNOWN unnamed"); !strings.Contains(fmt.Sprint(run.Effects), "DynamicStructuredTool") {
		t.Errorf("the effects are %+v", run.Effects)
	}
	if u.Calls != 2 || u.InputTokens == nil || *u.InputTokens != 22 {
		t.Errorf("two calls, each traced by two instrumentors, gave %+v", u)
	}
}
