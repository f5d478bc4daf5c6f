package main

import (
	"go/format"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readback/readback/internal/testkit/must"
)

func TestEachMutantStillApplies(t *testing.T) {
	const root = "../../.."
	mutants, err := readCatalog()
	if err != nil || len(mutants) == 0 {
		t.Fatalf("%d mutants: %v", len(mutants), err)
	}
	named := map[string]bool{}
	for _, m := range mutants {
		if named[m.Name] {
			t.Errorf("two mutants are named %q", m.Name)
		}
		named[m.Name] = true
		text, err := m.apply(root)
		if err == nil && filepath.Ext(m.File) == ".go" {
			_, err = format.Source(text)
		}
		if err != nil {
			t.Errorf("%s: %v\nMake the same unsafe edit to the new code, in internal/testkit/mutants/mutants.yaml.", m.Name, err)
		}
		files, _ := filepath.Glob(filepath.Join(root, m.Package, "*_test.go"))
		var tests strings.Builder
		for _, file := range files {
			source, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			tests.Write(source)
		}
		for _, name := range m.Tests {
			if !strings.Contains(tests.String(), "\nfunc "+name+"(") {
				t.Errorf("%s: %s has no %s", m.Name, m.Package, name)
			}
		}
	}
}

func TestOnlyAFailedTestIsACatch(t *testing.T) {
	must.BeLong(t)
	root := t.TempDir()
	files := map[string]string{
		"go.mod":    "module toy\n",
		"a.go":      "package toy\n\nfunc safe() bool { return true }\n",
		"a_test.go": "package toy\n\nimport \"testing\"\n\nfunc TestSafe(t *testing.T) { if !safe() { t.Fail() } }\n",
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var mutants []mutant
	for _, edit := range [][3]string{{"unsafe", "true", "false"}, {"harmless", "true", "!false"}, {"garbled", "true", "7"}, {"stale", "maybe", "false"}} {
		mutants = append(mutants, mutant{Name: edit[0], File: "a.go", Old: edit[1], New: edit[2], Package: ".", Tests: []string{"TestSafe"}})
	}
	var out strings.Builder
	if err := tryAll(t.Context(), &out, root, mutants, false); err == nil || !strings.Contains(err.Error(), "1 of 4") {
		t.Errorf("got %v", err)
	}
	for _, want := range []string{"caught unsafe", "SURVIVED harmless", "ERROR garbled it does not compile", "ERROR stale"} {
		if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
	if text, err := os.ReadFile(filepath.Join(root, "a.go")); string(text) != files["a.go"] {
		t.Errorf("the source became %q, %v", text, err)
	}
	if checkUnmutated(t.Context(), root, ".", []string{"TestMisspelt"}) == nil {
		t.Error("a test that does not exist passed")
	}
	for _, late := range []string{
		`{"Action":"output","Test":"TestSafe","Output":"panic: test timed out after 5m0s\n"} {"Action":"fail","Test":"TestSafe"}`,
		`{"Action":"fail","Test":"TestSafe","Elapsed":30.2}`,
	} {
		if o, err := readEvents([]byte(late)); err != nil || o.broken == "" {
			t.Errorf("a time-out gave %+v, %v", o, err)
		}
	}
}
