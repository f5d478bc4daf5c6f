// Package hook holds a coding agent to a repository's contract: it opens a run at each prompt, claims at each stop,
// and sends the agent back if the run is REFUTED.
//
// Start at [Hook.Answer]. An [Agent] is one product's protocol and settings, and a [Home] is what is kept between calls.
package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

// How long an agent is told to wait for its hooks. A first prompt may have to start the server, and a stop runs the tests.
const (
	promptTimeout = 2 * time.Minute
	stopTimeout   = time.Hour
)

// Agent is how one coding agent is given hooks, and how it speaks to them.
type Agent struct {
	Name string
	// Settings is the file that has its hooks, from the top of the repository.
	Settings string
	// Note is what the person must still do or know.
	Note string

	// start, prompt and stop are its names of the events. start is needed only where a prompt does not name the model.
	start, prompt, stop string
	// folderVariable has the folder in which it was started, where an event's own may have moved.
	folderVariable string
	// modelVariable names the model for a turn that comes before any word of it.
	modelVariable string
	timeoutUnit   time.Duration
	// block is the decision that sends it back to work. Cursor has none: its settings and answers have a shape of their own.
	block string
}

var agents = []Agent{
	{
		Name: "claude", Settings: ".claude/settings.json", Note: "Restart Claude Code if it is running.",
		start: "SessionStart", prompt: "UserPromptSubmit", stop: "Stop", timeoutUnit: time.Second, block: "block",
		folderVariable: "CLAUDE_PROJECT_DIR", modelVariable: "ANTHROPIC_MODEL",
	},
	{
		Name: "codex", Settings: ".codex/hooks.json", Note: "Codex skips a hook until you trust it: type /hooks there.",
		prompt: "UserPromptSubmit", stop: "Stop", timeoutUnit: time.Second, block: "block",
	},
	{
		Name: "gemini", Settings: ".gemini/settings.json", Note: "Restart Gemini CLI if it is running, and trust this folder.",
		prompt: "BeforeAgent", stop: "AfterAgent", timeoutUnit: time.Millisecond, block: "deny", modelVariable: "GEMINI_MODEL",
	},
	{
		Name: "cursor", Settings: ".cursor/hooks.json", Note: "Cursor shows what Readback tells you only in its Hooks output channel.",
		prompt: "beforeSubmitPrompt", stop: "stop", folderVariable: "CURSOR_PROJECT_DIR", timeoutUnit: time.Second,
	},
}

// Find gives the agent of that name.
func Find(name string) (Agent, error) {
	var names []string
	for _, a := range agents {
		if a.Name == name {
			return a, nil
		}
		names = append(names, a.Name)
	}
	return Agent{}, fmt.Errorf("there are no hooks for %q; the agents are %s", name, strings.Join(names, ", "))
}

func (a Agent) isCursor() bool { return a.block == "" }

// event has the fields that Readback takes from any agent's call. The prompt is not among them.
type event struct {
	Name       string `json:"hook_event_name"`
	Session    string `json:"session_id"`
	Folder     string `json:"cwd"`
	Model      string `json:"model"`
	Transcript string `json:"transcript_path"`

	// These are Cursor's. Its Status tells a stop from an interruption.
	Conversation string   `json:"conversation_id"`
	Roots        []string `json:"workspace_roots"`
	Status       string   `json:"status"`
}

func (a Agent) read(in io.Reader) (e event, _ error) {
	if err := json.NewDecoder(in).Decode(&e); err != nil {
		return e, fmt.Errorf("standard input is not an event of %s's: %w", a.Name, err)
	}
	if e.Session = cmp.Or(e.Conversation, e.Session); e.Session == "" {
		return e, fmt.Errorf("%s's event names no session", a.Name)
	}
	e.Folder = cmp.Or(os.Getenv(a.folderVariable), e.Folder, cmp.Or(e.Roots...), ".")
	return e, nil
}

// transcriptTail is how much of a transcript's end is searched for the model.
const transcriptTail = 1 << 20

// lastModel gives the model of the newest answer in a transcript of JSON lines, or "".
func lastModel(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-transcriptTail, io.SeekEnd) // a shorter one is read from its start
	tail, _ := io.ReadAll(io.LimitReader(file, transcriptTail))
	for _, line := range slices.Backward(bytes.Split(tail, []byte("\n"))) {
		var entry struct {
			Model   string
			Message struct{ Model string }
		}
		// Claude Code files its own notices under the model "<synthetic>".
		if _ = json.Unmarshal(line, &entry); entry.Model+entry.Message.Model != "" && entry.Message.Model != "<synthetic>" {
			return cmp.Or(entry.Message.Model, entry.Model)
		}
	}
	return ""
}

// A reply is what comes of an event. The zero value lets the agent go on in silence.
type reply struct {
	// back sends the agent back to work with these words, and tell is for the person.
	back, tell string
}

func (a Agent) write(out, log io.Writer, e event, r reply) error {
	var answer struct {
		Decision      string `json:"decision,omitzero"`
		Reason        string `json:"reason,omitzero"`
		SystemMessage string `json:"systemMessage,omitzero"`
		Followup      string `json:"followup_message,omitzero"`
		Continue      bool   `json:"continue,omitzero"`
	}
	switch {
	case a.isCursor():
		answer.Followup, answer.Continue = r.back, e.Name == a.prompt
		if r.tell != "" {
			fmt.Fprintln(log, r.tell)
		}
	case r.back != "":
		answer.Decision, answer.Reason = a.block, r.back
	default:
		answer.SystemMessage = r.tell
	}
	return json.NewEncoder(out).Encode(answer)
}
