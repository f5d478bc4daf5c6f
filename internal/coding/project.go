// Package coding fits the code recipe to a repository, and reads what a run of it found.
//
// Start at [Detect]. Package hook holds a coding agent to the contract at each stop, and package ci does so for a pull request.
package coding

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback/examples"
)

const (
	// Recipe is the name of the recipe.
	Recipe = "code"
	// File is the name of its contract, at the top of a repository.
	File = "readback.yaml"
)

// expectedValues are where tests of any kind keep what they expect.
const expectedValues = "testdata/ fixtures/ __fixtures__/ __snapshots__/ *.snap "

// ErrNoTests means that a repository is of no kind whose tests can be found.
var ErrNoTests = errors.New("it has no go.mod, package.json, Cargo.toml or settings for pytest at its top")

// Project is how a repository's tests are run, in the keys of a command source. What is empty stays as in the recipe.
type Project struct {
	Top          string
	Run, Report  string
	Frozen       []string
	Dependencies []string
	// Manifests are the files that say what is to be installed.
	Manifests []string
}

// Top gives the top of the repository that holds a folder, with no links in its path.
func Top(folder string) (string, error) {
	dir, err := filepath.Abs(folder)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	for ; err == nil; dir = filepath.Dir(dir) {
		if _, missing := os.Lstat(filepath.Join(dir, ".git")); missing == nil {
			return dir, nil
		} else if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("%s is in no git repository; make one with `git init`", folder)
		}
	}
	return "", err
}

// Detect finds the tests of the repository at top. Of several kinds it takes the first, and package.json last, as many keep one only for tools.
func Detect(top string) (p Project, err error) {
	p.Top = top
	switch {
	case p.has("go.mod", "go.work"):
		p.Run = "go test -json ./..." // the recipe is written for Go
	case p.has("Cargo.toml"):
		p.Run, p.Report, p.Frozen = cargoAsTAP, "tap", strings.Fields(expectedValues+"tests/ tests.rs Cargo.toml .cargo/ rust-toolchain*")
	case p.has("pytest.ini", "pytest.toml", "conftest.py", "pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "requirements.txt"):
		p.usePytest()
	case p.has("package.json"):
		err = p.useNPM()
	default:
		err = ErrNoTests
	}
	return p, err
}

func (p *Project) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Stat(filepath.Join(p.Top, name))
		return err == nil
	})
}

// cargoAsTAP turns the lines of Rust's test harness into TAP, as stable Rust writes no report. The plan is the
// sum of what each binary announced, so one that ends early leaves the report cut. A doctest's name loses its line number.
const cargoAsTAP = `cargo test --offline --workspace --no-fail-fast >"$TMPDIR/cargo.log" 2>&1; status=$?
cat "$TMPDIR/cargo.log" >&2
awk '/^ +(Running|Doc-tests) / { suite = $0; sub(/^ +(Running (unittests )?)?/, "", suite); sub(/ \(.*/, "", suite) }
  /^running [0-9]+ tests?$/ { planned += $2 }
  /^test .* \.\.\. / { name = substr($0, 6); sub(/( \(line [0-9]+\))? \.\.\. .*/, "", name)
    print (/ \.\.\. (ok$|ignored)/ ? "ok" : "not ok"), ++n, "-", suite, name (/ \.\.\. ignored/ ? " # SKIP" : "") }
  END { print "1.." planned + 0 }' "$TMPDIR/cargo.log"
exit $status`

func (p *Project) usePytest() {
	python := "python3"
	for _, env := range []string{"venv", ".venv"} {
		if p.has(env + "/pyvenv.cfg") {
			python, p.Dependencies = env+"/bin/python", []string{env}
		}
	}
	p.Run, p.Report = python+` -m pytest --continue-on-collection-errors --junitxml="$REPORTS/junit.xml"`, "junit"
	p.Frozen = strings.Fields(expectedValues + `tests/ test/ test_*.py *_test.py conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml pyproject.toml
		setup.cfg tox.ini sitecustomize.py /pytest.py /pytest/ /_pytest/`)
	p.Manifests = strings.Fields("pyproject.toml setup.py setup.cfg requirements.txt requirements-dev.txt uv.lock poetry.lock Pipfile.lock")
}

// nodeRunners gives, for the word that names a runner in the test script, how to make it write a report.
var nodeRunners = []struct{ word, run, report string }{
	{"--test", "NODE_OPTIONS=--test-reporter=tap npm test", "tap"},
	{"vitest", `npm test -- --no-cache --reporter=junit --outputFile="$REPORTS/junit.xml"`, "junit"},
	{"mocha", `npm test -- --reporter xunit --reporter-option output="$REPORTS/junit.xml"`, "junit"},
	{"jest", `JEST_JUNIT_OUTPUT_DIR="$REPORTS" JEST_JUNIT_REPORT_TEST_SUITE_ERRORS=true npm test -- --reporters=default --reporters=jest-junit`, "junit"},
}

func (p *Project) useNPM() error {
	var manifest struct{ Scripts struct{ Test string } }
	text, err := os.ReadFile(filepath.Join(p.Top, "package.json"))
	if err == nil {
		err = json.Unmarshal(text, &manifest)
	}
	if err != nil {
		return fmt.Errorf("package.json: %w", err)
	}
	words := strings.Fields(manifest.Scripts.Test)
	for _, runner := range nodeRunners {
		switch {
		case !slices.Contains(words, runner.word):
			continue
		case runner.word == "jest" && !p.has("node_modules/jest-junit"):
			return errors.New("jest needs a reporter; run `npm install --save-dev jest-junit` first")
		case runner.word != "--test" && !p.has("node_modules"):
			return fmt.Errorf("%s is not installed; run `npm install` first", runner.word)
		}
		p.Run, p.Report, p.Dependencies = runner.run, runner.report, []string{"node_modules"}
		p.Frozen = strings.Fields(expectedValues + `test/ tests/ __tests__/ __mocks__/ *.test.* *.spec.* *_test.* *-test.* test-*.* test.*
			package.json .npmrc jest.config.* jest.setup.* vitest.config.* vitest.setup.* vite.config.* .mocharc*`)
		p.Manifests = strings.Fields("package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml")
		return nil
	}
	return fmt.Errorf("the test script of package.json, %q, names none of node --test, vitest, mocha and jest", manifest.Scripts.Test)
}

// name tells the contract, and its family, from those of other repositories on the same server.
func (p *Project) name() string {
	base := regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(filepath.Base(p.Top)), "-")
	return strings.TrimLeft(fmt.Sprintf("%.30s-%.3x", base, sha256.Sum256([]byte(p.Top))), "-")
}

// Contract gives the recipe with the project's own name, command and paths.
func (p *Project) Contract() ([]byte, error) {
	recipe, err := examples.Find(Recipe)
	if err != nil {
		return nil, err
	}
	files, err := recipe.Render(nil)
	if err != nil {
		return nil, err
	}
	const key = "\n      "
	values := map[string]string{"name": "code-" + p.name(), "family": "code-" + p.name(), "      run": p.Run, "      report": p.Report}
	if strings.Contains(p.Run, "\n") {
		values["      run"] = "|-" + key + "  " + strings.ReplaceAll(p.Run, "\n", key+"  ")
	}
	if p.Frozen != nil {
		values["      frozen"] = list(p.Frozen)
	}
	if p.Dependencies != nil {
		values["      frozen"] += key + "dependencies: " + list(p.Dependencies)
	}
	var text strings.Builder
	for line := range strings.Lines(string(files[0].Text)) {
		if name, _, _ := strings.Cut(line, ":"); values[name] != "" {
			line = name + ": " + values[name] + "\n"
		}
		text.WriteString(line)
	}
	if p.Manifests != nil {
		fmt.Fprintf(&text, `  # The old tests and the new run with the same packages, so neither shows what a change to these files does.
  - name: the packages are the same
    expect: "!repo.changes.exists(c, c.path in %[1]s || c.old_path in %[1]s)"
    pending: "repo.changes.exists(c, c.path in %[1]s || c.old_path in %[1]s)"
`, list(p.Manifests))
	}
	return []byte(text.String()), nil
}

// list writes words of our own as a list that both YAML and expressions read.
func list(words []string) string { return "['" + strings.Join(words, "', '") + "']" }
