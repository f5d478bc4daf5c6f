package coding_test

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/coding"
	"github.com/readback/readback/internal/testkit/gittest"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/npm"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/rungs"
)

var runners = flag.Bool("runners", false, "also run each kind of project's tests, which needs Go, Cargo, npm, and a python3 that has pytest")

const (
	nodeCode = "exports.add = (a, b) => a + b"
	nodeBody = "('adds', () => require('assert').equal(require('../calc').add(2, 3), 5))"
)

func script(test string) string { return `{"scripts": {"test": "` + test + `"}}` }

// Each project's first file is its code, which adds.
var projects = []struct {
	kind, runs      string
	packages, files []string
}{
	{"go", "go test -json", nil, []string{
		"calc.go", "package calc\nfunc add(a, b int) int { return a + b }", "go.mod", "module calc\ngo 1.24\n", "package.json", "{}",
		"calc_test.go", "package calc\nimport \"testing\"\nfunc TestAdds(t *testing.T) { if add(2, 3) != 5 { t.Fail() } }",
	}},
	{"cargo", "cargo test", nil, []string{
		"src/lib.rs", "/// ```\n/// assert_eq!(calc::add(1, 1), 2);\n/// ```\npub fn add(a: i32, b: i32) -> i32 { a + b }",
		"Cargo.toml", "[package]\nname = \"calc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
		"tests/calc.rs", "#[test]\nfn adds() { assert_eq!(calc::add(2, 3), 5) }\n#[test]\n#[ignore]\nfn later() {}",
	}},
	{"pytest", "python3 -m pytest", nil, []string{
		"calc.py", "add = lambda a, b: a + b", "pytest.ini", "", "test_calc.py", "import calc\ndef test_adds():\n    assert calc.add(2, 3) == 5\n",
	}},
	{"node", "--test-reporter=tap", nil, []string{"calc.js", nodeCode, "package.json", script("node --test test/calc.js"), "test/calc.js", "require('node:test')" + nodeBody}},
	{"mocha", "xunit", []string{"mocha@10.8.2"}, []string{"calc.js", nodeCode, "package.json", script("mocha"), "test/calc.js", "it" + nodeBody}},
	{"vitest", "--reporter=junit", []string{"vitest@2.1.9"}, []string{"calc.js", nodeCode, "package.json", script("vitest --globals"), "test/calc.test.js", "it" + nodeBody}},
	{"jest", "jest-junit", []string{"jest@29.7.0", "jest-junit@16.0.0"}, []string{"calc.js", nodeCode, "package.json", script("jest"), "test/calc.test.js", "it" + nodeBody}},
}

func TestEachKindOfProject(t *testing.T) {
	for _, p := range projects {
		t.Run(p.kind, func(t *testing.T) {
			repo := gittest.New(t, append(p.files, ".gitignore", "node_modules")...)
			if p.packages != nil && *runners {
				must.OK(t, exec.CommandContext(t.Context(), "cp", "-R", filepath.Join(npm.Install(t, p.packages...), "node_modules"), repo.Dir).Run())
			} else if p.packages != nil {
				must.OK(t, os.MkdirAll(repo.Path("node_modules/jest-junit"), 0o700))
			}
			project := must.Get(coding.Detect(must.Get(coding.Top(repo.Dir))))
			text := must.Get(project.Contract())
			c, err := rungs.Format.Parse(coding.File, text)
			if err != nil || !strings.Contains(string(text), p.runs) || strings.Contains(string(text), "dependencies:") != (p.files[0] == "calc.js") {
				t.Fatalf("%v\n%s", err, text)
			}
			for _, pattern := range []string{"testdata/", "fixtures/", "__fixtures__/", "__snapshots__/", "*.snap"} {
				if !strings.Contains(string(text), pattern) {
					t.Errorf("%s is not frozen", pattern)
				}
			}
			if !*runners {
				return
			}
			v := verifiers.New(verifiers.Config{FileRoots: []string{repo.Dir}, AllowCommands: []string{repo.Dir}, CacheDir: t.TempDir()})
			defer v.Close()
			time.Sleep(time.Second) // what is installed just before an opening counts as installed after it
			facts := contract.Facts{Key: "k", Params: must.Get(json.Marshal(map[string]string{"repo": repo.Dir})), OpenedAt: time.Now(), Opening: true}
			start := v.Read(t.Context(), c, facts)
			facts.Opening, facts.Before, facts.Claim = false, c.Before(start), &readback.Claim{Status: readback.StatusDone}
			for sum, want := range map[string]readback.Verdict{"b + a": readback.Verified, "a - b": readback.Refuted, "a + ;": readback.Refuted} {
				repo.Write(p.files[0], "\n"+strings.Replace(p.files[1], "a + b", sum, 1))
				if j := c.JudgeRun(facts, contract.Opening{Sources: start}, v.Read(t.Context(), c, facts)); j.Verdict != want {
					t.Errorf("%s is %s: %s %s", sum, j.Verdict, j.Sources[1].Detail, j.Sources[1].Value)
				}
			}
		})
	}
}

func TestTestsThatCannotBeFound(t *testing.T) {
	for manifest, says := range map[string]string{script("echo none"): "names none", script("jest"): "jest-junit", script("mocha"): "npm install", "{": "package.json"} {
		top := t.TempDir()
		must.OK(t, os.WriteFile(filepath.Join(top, "package.json"), []byte(manifest), 0o600))
		if _, err := coding.Detect(top); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: %v", manifest, err)
		}
	}
}
