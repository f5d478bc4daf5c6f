package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// patienceSeconds is the shortest time for which tests wait on something that should happen.
const patienceSeconds = 30

// An outcome is what one call of go test showed. It lists top-level tests only.
type outcome struct {
	passed, failed []string
	// broken says why the call shows nothing about the code: it did not compile, ran out of time or crashed.
	broken string
	output string
}

// goTest runs some of a package's tests, or with none named all of them.
func goTest(ctx context.Context, root, pkg string, tests []string, flags ...string) (outcome, error) {
	args := append([]string{"test", "-json", "-count=1", "-vet=off", "-timeout=5m"}, flags...)
	if len(tests) > 0 {
		args = append(args, "-run=^("+strings.Join(tests, "|")+")$")
	}
	cmd := exec.CommandContext(ctx, "go", append(args, "./"+pkg)...) //nolint:gosec // The arguments are the catalog's.
	// A property test would otherwise save its failure in the checkout.
	cmd.Dir, cmd.Env = root, append(os.Environ(), "RAPID_NOFAILFILE=true", "RAPID_SHRINKTIME=1s")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	events, exit := cmd.Output()
	if _, ran := errors.AsType[*exec.ExitError](exit); exit != nil && !ran || ctx.Err() != nil {
		return outcome{}, errors.Join(exit, ctx.Err())
	}
	o, err := readEvents(events)
	if o.output += stderr.String(); exit != nil && o.broken == "" && len(o.failed) == 0 {
		o.broken = "go test failed, and no test did"
	}
	return o, err
}

func readEvents(events []byte) (o outcome, _ error) {
	var output strings.Builder
	for decoder := json.NewDecoder(bytes.NewReader(events)); decoder.More(); {
		var e struct {
			Action, Test, Output string
			Elapsed              float64
		}
		if err := decoder.Decode(&e); err != nil {
			return o, fmt.Errorf("reading the output of go test: %w", err)
		}
		if !strings.HasPrefix(e.Output, "=== ") {
			output.WriteString(e.Output)
		}
		switch {
		case e.Action == "build-fail":
			o.broken = "it does not compile"
		case strings.HasPrefix(e.Output, "panic: test timed out"):
			o.broken = "the tests ran out of time"
		case e.Test == "" || strings.Contains(e.Test, "/"):
		case e.Action == "pass":
			o.passed = append(o.passed, e.Test)
		case e.Action == "fail" && e.Elapsed >= patienceSeconds:
			o.broken = e.Test + " failed so late that it may only have given up waiting"
		case e.Action == "fail":
			o.failed = append(o.failed, e.Test)
		}
	}
	o.output = output.String()
	return o, nil
}

// checkUnmutated makes sure that a later failure of these tests is a mutant's doing. One that is skipped does not pass.
func checkUnmutated(ctx context.Context, root, pkg string, tests []string) error {
	o, err := goTest(ctx, root, pkg, tests)
	if err != nil {
		return err
	}
	unproved := slices.DeleteFunc(slices.Concat(tests, o.failed), func(name string) bool { return slices.Contains(o.passed, name) })
	if o.broken != "" || len(unproved) > 0 {
		return fmt.Errorf("the tests of %s do not pass unmutated: %s%s\n%s", pkg, o.broken, strings.Join(unproved, ", "), o.output)
	}
	return nil
}

// try runs the mutant's tests on the edited file. It was caught if the outcome has a failed test.
func (m mutant) try(ctx context.Context, root string) (o outcome, err error) {
	text, err := m.apply(root)
	if err != nil {
		return o, err
	}
	dir, err := os.MkdirTemp("", "readback-mutant-")
	if err != nil {
		return o, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	edited, overlay := filepath.Join(dir, filepath.Base(m.File)), filepath.Join(dir, "overlay.json")
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {filepath.Join(root, m.File): edited}})
	if err := errors.Join(err, os.WriteFile(edited, text, 0o600), os.WriteFile(overlay, replacements, 0o600)); err != nil {
		return o, err
	}
	if o, err = goTest(ctx, root, m.Package, m.Tests, "-failfast", "-overlay="+overlay); err == nil && o.broken != "" {
		err = fmt.Errorf("%s\n%s", o.broken, o.output)
	}
	return o, err
}
