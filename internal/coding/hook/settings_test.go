package hook

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readback/readback/internal/testkit/must"
)

func TestSettingsHaveEachAgentsShape(t *testing.T) {
	group := func(agent, timeout string) string {
		return `[{"hooks":[{"type":"command","command":"readbackhook` + agent + `","timeout":` + timeout + `}]}]`
	}
	for name, want := range map[string]string{
		"claude": `{"hooks":{"SessionStart":` + group("claude", "120") + `,"UserPromptSubmit":` + group("claude", "120") + `,"Stop":` + group("claude", "3600") + `}}`,
		"codex":  `{"hooks":{"UserPromptSubmit":` + group("codex", "120") + `,"Stop":` + group("codex", "3600") + `}}`,
		"gemini": `{"hooks":{"BeforeAgent":` + group("gemini", "120000") + `,"AfterAgent":` + group("gemini", "3600000") + `}}`,
		"cursor": `{"version":1,"hooks":{"beforeSubmitPrompt":[{"command":"readbackhookcursor","timeout":120}],` +
			`"stop":[{"command":"readbackhookcursor","timeout":3600,"loop_limit":10}]}}`,
	} {
		a := must.Get(Find(name))
		text := must.Get(a.settings(nil, "readback"))
		if got := strings.Join(strings.Fields(string(text)), ""); got != want {
			t.Errorf("%s: got %s", name, got)
		}
		if left := must.Get(a.settings(text, "")); left != nil {
			t.Errorf("%s: removing left %s", name, left)
		}
	}
}

func TestSettingsLeaveTheRestAlone(t *testing.T) {
	const theirs = `{
    "permissions": {"allow": ["Bash(a && b <c)"], "n": 1.0e400},
    "hooks": {
        "Stop": [
            {
                "hooks": [
                    {"type": "command", "command": "say done"}
                ]
            }
        ],
        "PreToolUse": []
    },
    "env": {}
}
`
	claude := agents[0]
	added := must.Get(claude.settings([]byte(theirs), "'/my tools/readback'"))
	if strings.Count(string(added), "hook claude") != 3 || !strings.Contains(string(added), "say done") {
		t.Fatalf("got %s", added)
	}
	if again := must.Get(claude.settings(added, "'/my tools/readback'")); string(again) != string(added) {
		t.Errorf("a second time gave %s", again)
	}
	merged := strings.Replace(theirs, `"say done"}`, `"say done"}, {"command": "readback hook claude --data /d"}`, 1)
	for _, text := range []string{string(added), merged} {
		if removed := must.Get(claude.settings([]byte(text), "")); string(removed) != theirs {
			t.Errorf("removing gave %s", removed)
		}
	}
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	if got := must.Get(claude.settings([]byte(crlf(theirs)), "'/my tools/readback'")); string(got) != crlf(string(added)) {
		t.Errorf("with CRLF: %q", got)
	}
	for _, bad := range []string{"// mine\n{}", "[]", `{"hooks": []}`, `{"hooks": {"Stop": {}}}`, `{"a": 1, "a": 2}`, "{} {}", `{"a":`} {
		if text, err := claude.settings([]byte(bad), "readback"); err == nil {
			t.Errorf("%s became %s", bad, text)
		}
	}
}

func TestLastModel(t *testing.T) {
	path := filepath.Join(t.TempDir(), "transcript")
	lines := []string{
		`{"message": {"model": "old"}}`, strings.Repeat("x", transcriptTail), `{"message": {"model": "new"}}`,
		`{"message": {"model": "<synthetic>"}}`, `{"message": {"content": "\"model\": \"quoted\""}}`, `{"message": {"mod`,
	}
	must.OK(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
	if got := lastModel(path); got != "new" {
		t.Errorf("got %q", got)
	}
}
