// Package code picks out of a run's evidence what a person wants to see of a coding task: the diff, and the tests
// whose results changed. Pages and the terminal both lay out what [WorkOf] gives, in which every text is already plain.
package code

import (
	"encoding/json"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers/command"
	"github.com/readback/readback/verifiers/git"
)

// Work has a part for each git source with an opening to compare with, and for each command source with a report.
type Work struct {
	Diffs  []Diff
	Suites []Suite
	// Problems say which evidence could not be had.
	Problems []string
}

// Fetch gives a source's value or, if one is named, its attachment. It gives nil for what the reader may not see.
type Fetch func(source, attachment string) ([]byte, error)

// Limits bound what is shown. Whatever they leave out is counted.
type Limits struct{ Files, Lines, Tests int }

// WorkOf looks through the sources that a verdict rests on.
func WorkOf(sources []readback.Evidence, fetch Fetch, limits Limits) (w Work) {
	get := func(source, attachment, what string) []byte {
		data, err := fetch(source, attachment)
		if err != nil {
			w.Problems = append(w.Problems, plain("The "+what+" of "+source+" could not be had: "+err.Error()))
		}
		return data
	}
	for _, e := range sources {
		if !e.Resolved || e.Rung != git.Name && e.Rung != command.Name {
			continue
		}
		if e.Value == nil {
			e.Value = get(e.Name, "", "value")
		}
		// A source with for_each is a list, and is left to the general view of evidence.
		if v := (git.Value{}); e.Rung == git.Name && json.Unmarshal(e.Value, &v) == nil && v.Changes != nil {
			var patch []byte
			if len(e.Attachments) > 0 {
				patch = get(e.Name, git.DiffName, "diff")
			}
			w.Diffs = append(w.Diffs, newDiff(e.Name, v, string(patch), limits))
		} else if v := (report{}); e.Rung == command.Name && json.Unmarshal(e.Value, &v) == nil && v.Results != nil {
			w.Suites = append(w.Suites, newSuite(e.Name, v, limits))
		}
	}
	return w
}
