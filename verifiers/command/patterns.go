package command

import (
	"errors"
	"path"
	"slices"
	"strings"
)

// patterns choose paths as the lines of a .gitignore do: the last that matches a path, or a folder above it, decides.
type patterns []pattern

type pattern struct {
	parts          []string
	except, folder bool
}

func parsePattern(text string) (p pattern, _ error) {
	text, p.except = strings.CutPrefix(text, "!")
	text, p.folder = strings.CutSuffix(text, "/")
	if !strings.Contains(text, "/") {
		text = "**/" + text
	}
	p.parts = strings.Split(strings.TrimPrefix(strings.TrimPrefix(text, "./"), "/"), "/")
	for _, part := range p.parts {
		// A pattern that can match nothing would freeze nothing, without a word.
		if _, err := path.Match(part, ""); err != nil || slices.Contains([]string{"", ".", ".."}, part) || strings.ContainsAny(part, `{}\,`) {
			return p, errors.New(`must be one pattern as in .gitignore, such as "*_test.go" or tests/, with no braces, commas, backslashes or ".."`)
		}
	}
	return p, nil
}

func (ps patterns) match(name string) bool {
	parts := strings.Split(name, "/")
	for _, p := range slices.Backward(ps) {
		if p.matches(p.parts, parts) {
			return !p.except
		}
	}
	return false
}

func (p pattern) matches(want, have []string) bool {
	switch {
	case len(want) == 0:
		return len(have) > 0 || !p.folder
	case want[0] == "**":
		return p.matches(want[1:], have) || len(have) > 0 && p.matches(want, have[1:])
	case len(have) == 0:
		return false
	}
	matched, _ := path.Match(want[0], have[0])
	return matched && p.matches(want[1:], have[1:])
}
