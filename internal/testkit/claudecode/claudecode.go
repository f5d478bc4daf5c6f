// Package claudecode gives tests a copy of Claude Code, and a mock of its model on loopback.
package claudecode

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/npm"
)

// Install gives the program. Run it with nothing of the test's own environment but PATH, and a home of its own.
func Install(tb testing.TB) string {
	tb.Helper()
	installed := npm.Install(tb, "@anthropic-ai/claude-code@2.1.358")
	programs, _ := filepath.Glob(filepath.Join(installed, "node_modules", "@anthropic-ai", "claude-code-*", "claude"))
	if len(programs) == 0 {
		tb.Fatal("the package has no program for this platform")
	}
	return programs[0]
}

// Model serves the Messages API, and gives the variables that lead the program to it and nowhere else.
// next is given each request that offers tools. It gives a line of shell to run, or "" to say that the work is done.
func Model(tb testing.TB, next func(request string) string) []string {
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":"Done."}`, "end_turn"
		if request, _ := io.ReadAll(r.Body); strings.Contains(string(request), `"tools":[{`) {
			if line := next(string(request)); line != "" {
				input := must.Get(json.Marshal(string(must.Get(json.Marshal(map[string]string{"command": line})))))
				block = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%s","name":"Bash","input":{}}`, rand.Text())
				delta, stop = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, input), "tool_use"
			}
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range [][2]string{
			{"message_start", fmt.Sprintf(`,"message":{"id":"msg_%s","type":"message","role":"assistant","model":"claude-sonnet-4-5","content":[],`+
				`"usage":{"input_tokens":100,"cache_read_input_tokens":30,"output_tokens":1}}`, rand.Text())},
			{"content_block_start", `,"index":0,"content_block":` + block},
			{"content_block_delta", `,"index":0,"delta":` + delta},
			{"content_block_stop", `,"index":0`},
			{"message_delta", `,"delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":20}`},
			{"message_stop", ""},
		} {
			fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", event[0], event[1]) //nolint:gosec // no browser reads it
		}
	}))
	tb.Cleanup(model.Close)
	return []string{"ANTHROPIC_BASE_URL=" + model.URL, "ANTHROPIC_API_KEY=made-up", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1"}
}
