// Package testreport reads what test runners write: JUnit XML, TAP and the output of go test -json.
//
// Start with Format.Read. A report that is not whole is an error, since the tests that it lacks may be the ones that fail.
package testreport

import (
	"errors"
	"fmt"
	"strings"
)

// Result is how a test ended.
type Result string

// The results.
const (
	Pass Result = "pass"
	Fail Result = "fail"
	Skip Result = "skip"
	// Flaky is for a test that failed, and passed when it was run again.
	Flaky Result = "flaky"
)

// A Test is one entry of a report.
type Test struct {
	// Name is unique in its report.
	Name   string
	Result Result
	// Why is what the runner said of a test that did not pass.
	Why string
	// Group is set if the entry stands for a package or a file, such as one whose tests could not be loaded.
	Group bool
}

// Format is a kind of report.
type Format string

// The formats.
const (
	Go    Format = "go"
	JUnit Format = "junit"
	TAP   Format = "tap"
)

// Read gives the tests in the report's order. A whole report may have none.
// dir is the folder in which they ran, which is taken off the paths that they name.
func (f Format) Read(text, dir string) (tests []Test, err error) {
	switch text = strings.ReplaceAll(text, "\r\n", "\n"); {
	case strings.TrimSpace(text) == "":
		err = errors.New("there is no report")
	case f == Go:
		tests, err = readGo(text)
	case f == JUnit:
		tests, err = readJUnit(text)
	case f == TAP:
		tests, err = readTAP(text)
	default:
		err = fmt.Errorf("%q is no format of report", f)
	}
	if err != nil {
		return nil, err
	}
	// Namesakes are numbered, so that one that passes cannot stand in for one that is gone.
	seen := map[string]int{}
	for i := range tests {
		t := &tests[i]
		// Node names a file in place of its tests, if it had none or could not be loaded.
		t.Group = t.Group || strings.HasPrefix(t.Name, dir+"/")
		t.Name, t.Why = strings.ReplaceAll(t.Name, dir+"/", ""), strings.ReplaceAll(t.Why, dir+"/", "")
		for seen[t.Name]++; seen[t.Name] > 1; seen[t.Name]++ {
			t.Name = fmt.Sprintf("%s #%d", t.Name, seen[t.Name])
		}
		if t.Why = Brief(t.Why); t.Result == Pass {
			t.Why = ""
		}
		// A part of the report would keep all of it in memory.
		t.Name, t.Why = strings.Clone(t.Name), strings.Clone(t.Why)
	}
	return tests, nil
}

// maxWhy is the most bytes that are kept of what a runner said of one test.
const maxWhy = 400

// Brief gives the start of a runner's words, on one line.
func Brief(text string) string {
	text = strings.Join(strings.Fields(text[:min(len(text), 16*maxWhy)]), " ")
	if len(text) > maxWhy {
		text = text[:maxWhy] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
