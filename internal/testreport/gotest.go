package testreport

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

type goEvent struct {
	Action, Package, Test, Output string
	// ImportPath names what was being built, and FailedBuild the build that a package failed by.
	ImportPath, FailedBuild string
}

// A goEntry is a test or a package, as far as the events have told of it.
type goEntry struct {
	name   string
	result Result
	said   []byte
}

func (e *goEntry) hear(output string) {
	framing := slices.ContainsFunc([]string{"=== ", "--- ", "FAIL\t", "FAIL\n", "PASS\n", "ok  \t"}, func(start string) bool {
		return strings.HasPrefix(strings.TrimLeft(output, " "), start)
	})
	// The end is kept, since a test logs first and fails last. A panic is followed by its stacks, so its start is.
	if !framing && !strings.Contains(string(e.said), "panic: ") {
		e.said = append(e.said, output...)
		e.said = e.said[max(0, len(e.said)-max(maxWhy, len(output))):]
	}
}

type goPackage struct {
	goEntry
	tests []*goEntry
	// latest has the last run of each test. With -count there are several.
	latest map[string]*goEntry
	// finished is set by the last word of the testing package. go test itself calls any exit with status 0 a pass.
	finished bool
}

func readGo(text string) ([]Test, error) {
	var ended []*goPackage
	running, builds := map[string]*goPackage{}, map[string]string{}
	for line := range strings.Lines(text) {
		var e goEvent
		if !strings.HasPrefix(line, `{"`) {
			continue // a script's own words
		} else if err := json.Unmarshal([]byte(line), &e); err != nil {
			return nil, fmt.Errorf("the report of go test is cut or damaged: %w", err)
		}
		if e.Package == "" {
			if len(builds[e.ImportPath]) < maxWhy {
				builds[e.ImportPath] += e.Output
			}
			continue
		}
		if running[e.Package] == nil {
			running[e.Package] = &goPackage{goEntry: goEntry{name: e.Package}, latest: map[string]*goEntry{}}
		}
		p := running[e.Package]
		if p.take(e); p.result != "" {
			if e.FailedBuild != "" {
				p.said = []byte(builds[e.FailedBuild])
			}
			ended = append(ended, p)
			delete(running, e.Package)
		}
	}
	for name := range running {
		return nil, fmt.Errorf("the report of go test is cut: the package %s has no result", name)
	}
	if len(ended) == 0 {
		return nil, errors.New("there is no report; go test writes one with -json")
	}
	slices.SortStableFunc(ended, func(a, b *goPackage) int { return cmp.Compare(a.name, b.name) })
	var tests []Test
	for _, p := range ended {
		tests = append(tests, p.entries()...)
	}
	return tests, nil
}

func (p *goPackage) take(e goEvent) {
	entry := &p.goEntry
	if e.Test != "" {
		if e.Action == "run" && !strings.HasPrefix(e.Test, "Benchmark") {
			p.latest[e.Test] = &goEntry{name: p.name + " " + e.Test}
			p.tests = append(p.tests, p.latest[e.Test])
		}
		if entry = p.latest[e.Test]; entry == nil {
			return
		}
	}
	switch e.Action {
	case "output":
		p.finished = p.finished || e.Test == "" && (e.Output == "PASS\n" || e.Output == "FAIL\n")
		entry.hear(e.Output)
	case "pass", "fail", "skip":
		entry.result = Result(e.Action)
	}
}

// entries gives the tests and, where they do not tell how it ended, the package.
func (p *goPackage) entries() (tests []Test) {
	explained := false
	for _, t := range p.tests {
		if t.result == "" {
			t.result, t.said = Fail, append([]byte("it never ended. "), t.said...)
		}
		explained = explained || t.result == Fail
		tests = append(tests, Test{Name: t.name, Result: t.result, Why: string(t.said)})
	}
	switch {
	case p.result == Fail && !explained:
		tests = append(tests, Test{Name: p.name, Result: Fail, Why: string(p.said), Group: true})
	case p.result == Fail && !p.finished:
		tests = append(tests, Test{Name: p.name, Result: Fail, Why: "the package ended before all its tests had run", Group: true})
	case p.result == Pass && !p.finished:
		tests = append(tests, Test{Name: p.name, Result: Skip, Why: "the package exited before its tests had run", Group: true})
	}
	return tests
}
