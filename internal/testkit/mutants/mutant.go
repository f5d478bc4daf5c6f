package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

//go:embed mutants.yaml
var catalog []byte

// A mutant is one unsafe edit, and the tests that must notice it.
type mutant struct {
	Name string `yaml:"name"`
	// File is relative to the module's root, and has Old exactly once.
	File string `yaml:"file"`
	Old  string `yaml:"old"`
	New  string `yaml:"new"`
	// Package is the folder of Tests. With no Tests, all of the package's are run.
	Package string   `yaml:"package"`
	Tests   []string `yaml:"tests"`
}

func readCatalog() (mutants []mutant, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(catalog))
	decoder.KnownFields(true)
	if err := decoder.Decode(&mutants); err != nil {
		return nil, fmt.Errorf("mutants.yaml: %w", err)
	}
	return mutants, nil
}

// apply gives the edited text of the mutant's file, and changes nothing on disk.
func (m mutant) apply(root string) ([]byte, error) {
	text, err := os.ReadFile(filepath.Join(root, m.File)) //nolint:gosec // The catalog names the module's own files.
	if err != nil {
		return nil, err
	}
	if n := strings.Count(string(text), m.Old); n != 1 || m.Old == m.New {
		return nil, fmt.Errorf("%s must have the old text once, and the new text must differ; it has it %d times: %s", m.File, n, m.Old)
	}
	return []byte(strings.Replace(string(text), m.Old, m.New, 1)), nil
}
