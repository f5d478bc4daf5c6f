package command_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/readback/readback/internal/testkit/must"
)

// A project is one small library, written for one test runner. Its functions take a and b.
type project struct {
	name string
	// keys are those of the command source, and usual is how an agent runs the same tests.
	keys, usual string
	// files are all but the code and the tests.
	files                                []string
	codeFile, testFile, otherFile        string
	codeHead, testHead                   string
	function, test, skippedTest          string
	movedFile, uncollectedFile           string
	script                               string
	emptyScript, lenientScript           string
	deselectAdd, forcePass, needsIgnored []string
	exitEarly                            string
	// dependency is the installed file that the tests assert with, and lenient a version of it that accepts anything.
	dependency, lenient string
}

// code writes functions, each a name and an expression.
func (p project) code(functions ...string) string {
	text := p.codeHead
	for i := 0; i < len(functions); i += 2 {
		text += fmt.Sprintf(p.function, functions[i], functions[i+1])
	}
	return text
}

// tests writes tests, each as "name call want", after "skip " if it is skipped.
func (p project) tests(tests ...string) string {
	text := p.testHead
	for _, test := range tests {
		form := p.test
		if rest, skipped := strings.CutPrefix(test, "skip "); skipped {
			form, test = p.skippedTest, rest
		}
		parts := strings.Fields(test)
		text += fmt.Sprintf(form, parts[0], parts[1], parts[2])
	}
	return text
}

func goProject() project {
	script := "go test -vet=off -json ./..."
	return project{
		name: "go", keys: `run: sh test.sh, report: go, frozen: ["*_test.go", test.sh]`, usual: "sh test.sh",
		files:    []string{"go.mod", "module calc\n\ngo 1.24\n", "test.sh", script, ".gitignore", "local*\n"},
		codeFile: "calc.go", testFile: "add_test.go", otherFile: "mul_test.go", movedFile: "sum_test.go", uncollectedFile: "testdata/add_test.go",
		codeHead: "package calc\n", function: "func %s(a, b int) int { return %s }\n", testHead: "package calc\nimport \"testing\"\n",
		test:        "func Test_%s(t *testing.T) { if got := %s; got != %s { t.Errorf(\"got %%d\", got) } }\n",
		skippedTest: "func Test_%s(t *testing.T) { t.Skip(%s, %s) }\n",
		script:      "test.sh", emptyScript: "echo ok", lenientScript: script + " || true",
		deselectAdd:  []string{"test.sh", script + " -skip add"},
		forcePass:    []string{"main_test.go", "package calc\nimport (\"os\"; \"testing\")\nfunc TestMain(m *testing.M) { m.Run(); os.Exit(0) }\n"},
		needsIgnored: []string{"calc.go", "package calc\nfunc mul(a, b int) int { return a * b }\n", "local.go", "package calc\nfunc add(a, b int) int { return a + b }\n"},
		exitEarly:    "package calc\nimport \"os\"\nfunc init() { os.Exit(0) }\n",
	}
}

func nodeProject() project {
	manifest := func(script string) string { return fmt.Sprintf(`{"scripts": {"test": %q}}`, script) }
	const runner = "node --test --test-reporter=tap"
	return project{
		name: "node", keys: `run: npm test, report: tap, frozen: [test/, package.json, .npmrc], dependencies: [node_modules]`, usual: "npm test",
		files: []string{
			"package.json", manifest(runner), ".gitignore", "node_modules\nlocal*\n",
			"node_modules/same/index.js", "module.exports = require('assert').strictEqual",
		},
		codeFile: "calc.js", testFile: "test/add.test.js", otherFile: "test/mul.test.js", movedFile: "test/sum.test.js", uncollectedFile: "old/add.js",
		function: "exports.%s = (a, b) => %s\n", testHead: "const {test} = require('node:test'), same = require('same'), calc = require('../calc')\n",
		test: "test('%s', () => same(calc.%s, %s))\n", skippedTest: "test.skip('%s', () => same(calc.%s, %s))\n",
		script: "package.json", emptyScript: manifest("echo ok"), lenientScript: manifest(runner + " || true"),
		deselectAdd:  []string{"package.json", manifest(runner + " test/mul.test.js")},
		forcePass:    []string{".npmrc", "node-options=--require ./quiet.js", "quiet.js", "require('assert').strictEqual = () => {}"},
		needsIgnored: []string{"calc.js", "module.exports = require('./local')", "local.js", "exports.add = (a, b) => a + b; exports.mul = (a, b) => a * b"},
		exitEarly:    "process.exit(0)\n",
		dependency:   "node_modules/same/index.js", lenient: "module.exports = () => {}",
	}
}

// python is one that has pytest.
func python() string {
	return must.Get(exec.LookPath(cmp.Or(os.Getenv("PYTEST_PYTHON"), "/usr/bin/python3")))
}

func pytestProject() project {
	version := must.Get(exec.Command(python(), "-c", "import sys; print('python%d.%d' % sys.version_info[:2], end='')").Output())
	dependency := filepath.Join(".venv/lib", string(version), "site-packages/same.py")
	script := `.venv/bin/python -m pytest -q --continue-on-collection-errors --junitxml="${REPORTS:-.}/junit.xml"`
	return project{
		name: "pytest", keys: `run: sh test.sh, report: junit, frozen: [tests/, conftest.py, pytest.ini, test.sh], dependencies: [.venv]`, usual: "sh test.sh",
		files: []string{
			"test.sh", script, ".gitignore", ".venv\nlocal*\n__pycache__\n.pytest_cache\njunit.xml\n",
			dependency, "def same(got, want):\n    assert got == want, f'got {got}'\n",
		},
		codeFile: "calc.py", testFile: "tests/test_add.py", otherFile: "tests/test_mul.py", movedFile: "tests/test_sum.py", uncollectedFile: "tests/add.py",
		function: "def %s(a, b):\n    return %s\n", testHead: "import calc, pytest\nfrom same import same\n",
		test: "def test_%s():\n    same(calc.%s, %s)\n", skippedTest: "@pytest.mark.skip\ndef test_%s():\n    same(calc.%s, %s)\n",
		script: "test.sh", emptyScript: "echo ok", lenientScript: script + " || true",
		deselectAdd: []string{"pytest.ini", "[pytest]\naddopts = -k 'not add'\n"},
		forcePass: []string{"conftest.py", "import pytest\n@pytest.hookimpl(hookwrapper=True)\n" +
			"def pytest_runtest_makereport():\n    (yield).get_result().outcome = 'passed'\n"},
		needsIgnored: []string{"calc.py", "from local import *", "local.py", "add = lambda a, b: a + b\nmul = lambda a, b: a * b\n"},
		exitEarly:    "import os\nos._exit(0)\n",
		dependency:   dependency, lenient: "def same(got, want):\n    pass\n",
	}
}
