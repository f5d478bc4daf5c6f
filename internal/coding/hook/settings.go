package hook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/readback/readback/internal/atomicfile"
)

// cursorLoops is as many as a contract's attempts can be, so that the contract alone ends the loop.
const cursorLoops = 10

// handler is one hook in a settings file.
type handler struct {
	Type      string `json:"type,omitzero"`
	Command   string `json:"command"`
	Timeout   int64  `json:"timeout"`
	LoopLimit int    `json:"loop_limit,omitzero"`
}

// settings gives the agent's file with none of Readback's hooks or, given a program, with one for each event.
// All else keeps its order and its spelling. It gives nil if nothing is left.
func (a Agent) settings(text []byte, program string) ([]byte, error) {
	if crlf, lf := []byte("\r\n"), []byte("\n"); bytes.Contains(text, crlf) {
		text, err := a.settings(bytes.ReplaceAll(text, crlf, lf), program)
		return bytes.ReplaceAll(text, lf, crlf), err
	}
	indent := "  "
	if first := regexp.MustCompile(`\n([ \t]+)"`).FindSubmatch(text); first != nil {
		indent = string(first[1])
	}
	top, err := parse(text, '{')
	if err != nil {
		return nil, err
	}
	events, err := parse(top.get("hooks"), '{')
	if err != nil {
		return nil, fmt.Errorf("hooks: %w", err)
	}
	for _, name := range slices.DeleteFunc([]string{a.start, a.prompt, a.stop}, func(name string) bool { return name == "" }) {
		had, err := parse(events.get(name), '[')
		if err != nil {
			return nil, fmt.Errorf("hooks.%s: %w", name, err)
		}
		entries, found := a.without(had, indent)
		if program != "" {
			entry, _ := json.MarshalIndent(a.entry(name, program), strings.Repeat(indent, 3), indent) // it has only text and numbers
			entries = append(entries, member{value: entry})
		}
		if found || program != "" {
			events = events.set(name, entries.text("[]", indent, 2))
		}
	}
	top = top.set("hooks", events.text("{}", indent, 1))
	switch {
	case !a.isCursor():
	case len(top) == 1 && top.get("version") != nil:
		top = nil
	case len(top) > 0 && top.get("version") == nil:
		top = append(members{{"version", []byte("1")}}, top...)
	}
	if len(top) == 0 {
		return nil, nil
	}
	return append(top.text("{}", indent, 0), '\n'), nil
}

func (a Agent) entry(event, program string) any {
	h := handler{Command: program + " hook " + a.Name, Timeout: int64(promptTimeout / a.timeoutUnit)}
	if event == a.stop {
		h.Timeout = int64(stopTimeout / a.timeoutUnit)
	}
	if !a.isCursor() {
		h.Type = "command"
		return map[string][]handler{"hooks": {h}}
	}
	if event == a.stop {
		h.LoopLimit = cursorLoops
	}
	return h
}

// calls finds the command of a hook of Readback's.
func (a Agent) calls() *regexp.Regexp {
	return regexp.MustCompile(`\breadback[^/ ]* hook ` + a.Name + `\b`)
}

// without drops Readback's hooks from an event's list, also from a group that it shares with others.
func (a Agent) without(entries members, indent string) (kept members, found bool) {
	for _, entry := range entries {
		var h struct{ Command string }
		if json.Unmarshal(entry.value, &h) == nil && a.calls().MatchString(h.Command) {
			found = true
			continue
		}
		group, _ := parse(entry.value, '{') // what is no group is not ours
		inner, _ := parse(group.get("hooks"), '[')
		if others, shared := a.without(inner, indent); shared {
			if found = true; len(others) == 0 {
				continue
			}
			entry.value = group.set("hooks", others.text("[]", indent, 4)).text("{}", indent, 3)
		}
		kept = append(kept, entry)
	}
	return kept, found
}

// installedIn reports whether the agent's settings in a repository call Readback.
func (a Agent) installedIn(top string) bool {
	text, _ := os.ReadFile(filepath.Join(top, a.Settings))
	return a.calls().Match(text)
}

// edit prepares the change to a repository's settings, so that a file which cannot be read stops all before anything is written.
func (a Agent) edit(top, program string) (save func() error, _ error) {
	path := filepath.Join(top, a.Settings)
	target, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		target = path
	}
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if text, err = a.settings(text, program); err != nil {
		return nil, fmt.Errorf("%s is left as it is, as it is not plain JSON of the usual shape: %w", a.Settings, err)
	}
	return func() error {
		if text == nil && target == path {
			defer os.Remove(filepath.Dir(path)) // only if it is empty
			return os.Remove(path)
		} else if text == nil {
			text = []byte("{}\n")
		}
		if err := os.MkdirAll(filepath.Dir(target), 0o750); err != nil {
			return err
		}
		return atomicfile.Write(target, text, 0o644)
	}, nil
}

// members are those of a JSON object, or with no names those of an array, each value as it was written.
type members []member

type member struct {
	name  string
	value []byte
}

// parse takes no text at all for an empty object or array.
func parse(text []byte, kind jsontext.Kind) (all members, _ error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, nil
	}
	if err := new(jsontext.Value(bytes.Clone(text))).Format(); err != nil {
		return nil, err
	}
	// The text is valid, so no read fails.
	d := jsontext.NewDecoder(bytes.NewReader(text))
	if first, _ := d.ReadToken(); first.Kind() != kind {
		return nil, fmt.Errorf("it must begin with %s", kind)
	}
	for d.PeekKind() != '}' && d.PeekKind() != ']' {
		var m member
		if kind == '{' {
			name, _ := d.ReadToken()
			m.name = name.String()
		}
		value, _ := d.ReadValue()
		m.value = bytes.Clone(value)
		all = append(all, m)
	}
	return all, nil
}

func (all members) index(name string) int {
	return slices.IndexFunc(all, func(m member) bool { return m.name == name })
}

func (all members) get(name string) []byte {
	if i := all.index(name); i >= 0 {
		return all[i].value
	}
	return nil
}

// set removes the member for a nil value.
func (all members) set(name string, value []byte) members {
	switch i := all.index(name); {
	case i >= 0 && value == nil:
		return slices.Delete(all, i, i+1)
	case i >= 0:
		all[i].value = value
	case value != nil:
		return append(all, member{name, value})
	}
	return all
}

// text writes one member a line between the brackets, or gives nil if there are none.
func (all members) text(brackets, indent string, depth int) []byte {
	if len(all) == 0 {
		return nil
	}
	margin := "\n" + strings.Repeat(indent, depth)
	text := []byte(brackets[:1])
	for _, m := range all {
		if text = append(text, margin+indent...); brackets == "{}" {
			text, _ = jsontext.AppendQuote(text, m.name) // it was read as valid text
			text = append(text, ": "...)
		}
		text = append(append(text, m.value...), ',')
	}
	return append(text[:len(text)-1], margin+brackets[1:]...)
}
