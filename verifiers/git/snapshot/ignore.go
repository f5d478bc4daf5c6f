package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// rules are the ignore rules of a whole folder, by the path of the folder that has them ("" or ending in "/").
type rules map[string]folderRules

type folderRules struct {
	// Top marks the top of a repository, where the rules of outer folders end.
	Top bool `json:"top,omitzero"`
	// Text is in the syntax of .gitignore.
	Text []byte `json:"text"`
}

// selfIgnoring are folders that common tools make in passing, each with a .gitignore for all that is in it.
// Only in these does a rule hold at once that was not there at opening.
var selfIgnoring = []string{".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".venv", "venv", "htmlcov"}

func (s *Store) keepRules(r rules) (string, error) {
	text, err := json.Marshal(r, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256(text)
	id := hex.EncodeToString(digest[:])
	return id, s.keep(filepath.Join(rulesDir, id), text)
}

func (s *Store) loadRules(id string) (r rules, err error) {
	if !objectID.MatchString(id) {
		return nil, fmt.Errorf("%q is not the id of ignore rules", id)
	}
	text, err := os.ReadFile(s.path(rulesDir, id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrMissing
	} else if err != nil {
		return nil, err
	}
	return r, json.Unmarshal(text, &r)
}

// userRules gives what the user who runs Readback has git ignore everywhere.
func userRules(ctx context.Context) ([]byte, error) {
	home, config := os.Getenv("HOME"), os.Getenv("XDG_CONFIG_HOME")
	if home == "" {
		return nil, nil
	}
	cmd := git{dir: "/"}.command(ctx, "config", "--global", "--includes", "--type=path", "--get", "core.excludesFile")
	cmd.Env = []string{"HOME=" + home, "XDG_CONFIG_HOME=" + config, "GIT_DIR=" + os.DevNull}
	out, err := cmd.Output()
	name := strings.TrimSuffix(string(out), "\n")
	if _, unset := errors.AsType[*exec.ExitError](err); unset {
		if config == "" {
			config = filepath.Join(home, ".config")
		}
		name = filepath.Join(config, "git", "ignore")
	} else if err != nil {
		return nil, failure(ctx, cmd, err)
	}
	// As for git, a file that cannot be read has no rules. That only adds to a snapshot.
	text, _ := os.ReadFile(name)
	return text, nil
}

// ignorer applies the rules in force in one folder.
type ignorer struct {
	// all is set in a folder that is itself ignored, where no rule can bring a file back.
	all      bool
	patterns []pattern
}

type pattern struct {
	folder string
	// anchored patterns match the path from folder on, and others the name alone.
	anchored, negated, foldersOnly bool
	// suffix ends all that matches, and spares most paths the expression.
	suffix string
	expr   *regexp.Regexp
}

// enter gives the ignorer of a folder within, which is "" or ends in "/".
func (ig ignorer) enter(folder string, own folderRules) ignorer {
	if ig.all || folder != "" && ig.ignores(folder[:len(folder)-1], true) {
		return ignorer{all: true}
	}
	if own.Top {
		ig.patterns = nil
	}
	ig.patterns = slices.Clip(ig.patterns)
	for line := range strings.Lines(string(own.Text)) {
		if p, ok := parsePattern(folder, line); ok {
			ig.patterns = append(ig.patterns, p)
		}
	}
	return ig
}

func (ig ignorer) ignores(path string, isFolder bool) bool {
	if ig.all {
		return true
	}
	name := path[strings.LastIndexByte(path, '/')+1:]
	for _, p := range slices.Backward(ig.patterns) {
		subject := name
		if p.anchored {
			subject = path[len(p.folder):]
		}
		if (isFolder || !p.foldersOnly) && strings.HasSuffix(subject, p.suffix) && p.expr.MatchString(bytewise(subject)) {
			return !p.negated
		}
	}
	return false
}

// bytewise makes each byte a rune, as git's patterns match bytes.
func bytewise(text string) string {
	runes := make([]rune, len(text))
	for i := range len(text) {
		runes[i] = rune(text[i])
	}
	return string(runes)
}

// parsePattern reads one line of a .gitignore. As in git, a malformed one matches nothing.
func parsePattern(folder, line string) (p pattern, ok bool) {
	line = strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(line, "\ufeff"), "\n"), "\r")
	trimmed := strings.TrimRight(line, " ")
	if slashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); slashes%2 == 1 && trimmed != line {
		trimmed += " "
	}
	if trimmed == "" || trimmed[0] == '#' {
		return p, false
	}
	line, p.negated = strings.CutPrefix(trimmed, "!")
	line, p.foldersOnly = strings.CutSuffix(line, "/")
	p.folder, p.anchored = folder, strings.Contains(line, "/")
	line = strings.TrimPrefix(line, "/")
	p.suffix = line[strings.LastIndexAny(line, `*?]\/`)+1:]
	expr, ok := translate(bytewise(line))
	if !ok {
		return p, false
	}
	var err error
	p.expr, err = regexp.Compile(`(?s)^` + expr + `$`)
	return p, err == nil
}

var (
	globToken  = regexp.MustCompile(`(?s)^(?:\*+|\\.|\[(?:[!^]\]|\]|[!^])?(?:\[:[a-z]+:\]|\\.|[^\]\\])*\]|[^\[\\])`)
	classToken = regexp.MustCompile(`(?s)\[:[a-z]+:\]|\\.|.`)
)

// translate turns one of git's globs into a regular expression.
func translate(glob string) (string, bool) {
	var expr strings.Builder
	for rest := glob; rest != ""; {
		token := globToken.FindString(rest)
		before := glob[:len(glob)-len(rest)]
		rest = rest[len(token):]
		spans := strings.HasPrefix(token, "**") && (before == "" || strings.HasSuffix(before, "/"))
		switch {
		case token == "" || token == "[]" || token == "[!]" || token == "[^]":
			return "", false
		case spans && rest == "":
			expr.WriteString(`.*`)
		case spans && rest[0] == '/':
			expr.WriteString(`(?:.*/)?`)
			rest = rest[1:]
		case token[0] == '*':
			expr.WriteString(`[^/]*`)
		case token == "?":
			expr.WriteString(`[^/]`)
		case token[0] == '[':
			expr.WriteString(translateClass(token[1 : len(token)-1]))
		default:
			expr.WriteString(regexp.QuoteMeta(strings.TrimPrefix(token, `\`)))
		}
	}
	return expr.String(), true
}

func translateClass(members string) string {
	class := "["
	if members[0] == '!' || members[0] == '^' {
		class, members = "[^/", members[1:]
	}
	for i, token := range classToken.FindAllString(members, -1) {
		if token == "-" && i > 0 || strings.HasPrefix(token, "[:") {
			class += token
		} else {
			class += fmt.Sprintf(`\x{%x}`, []rune(strings.TrimPrefix(token, `\`))[0])
		}
	}
	return class + "]"
}
