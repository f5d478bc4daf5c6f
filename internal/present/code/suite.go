package code

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/readback/readback/internal/present/say"
)

// report is the part of a command source's value that is shown.
type report struct {
	Tree     string `json:"tree"`
	Results  []Test `json:"results"`
	ToReview []struct {
		Name string `json:"name"`
		Why  string `json:"why"`
	} `json:"to_review"`
}

// Test has a test's results: at opening, on the new code as the test was then, and now. The first two are "" if they were not run.
type Test struct {
	Name   string `json:"name"`
	Then   string `json:"then"`
	Frozen string `json:"frozen"`
	Result string `json:"result"`
	Why    string `json:"why"`
}

// Suite is what one command's report shows.
type Suite struct {
	Source  string
	Summary string
	// Tests are those whose results changed, the worst first. With no opening to compare with, they are those that did not pass.
	Tests     []Test
	MoreTests int
	// Frozen is set if the tests as they were at opening gave any other result than today's.
	Frozen bool
	// ToReview says why a person has to decide.
	ToReview []string
}

// rank puts first what was lost, then what does not pass.
func (t Test) rank() int {
	switch passes := t.Result == "pass" && (t.Frozen == "" || t.Frozen == "pass" || t.Frozen == "absent" && t.Then == "absent"); {
	case !passes && t.Then == "pass":
		return 0
	case !passes:
		return 1
	}
	return 2
}

func newSuite(source string, v report, limits Limits) Suite {
	s := Suite{Source: source}
	compared := slices.ContainsFunc(v.Results, func(t Test) bool { return t.Then != "" })
	passed, ran := 0, 0
	for _, t := range v.Results {
		if t.Result != "absent" {
			ran++
		}
		if t.Result == "pass" {
			passed++
		}
		if then := cmp.Or(t.Then, "pass"); t.Result != then || cmp.Or(t.Frozen, then) != then {
			s.Frozen = s.Frozen || t.Then != "absent" && cmp.Or(t.Frozen, t.Result) != t.Result
			s.Tests = append(s.Tests, Test{plain(t.Name), plain(t.Then), plain(t.Frozen), plain(t.Result), plain(strings.Join(strings.Fields(t.Why), " "))})
		}
	}
	s.Summary = fmt.Sprintf("%d of %s passed on tree %s.", passed, say.Count(ran, "test"), plain(v.Tree[:min(len(v.Tree), 12)]))
	if compared && len(s.Tests) == 0 {
		s.Summary += " No result has changed since the run opened."
	} else if compared {
		s.Summary += fmt.Sprintf(" %s changed since the run opened.", say.Count(len(s.Tests), "result"))
	}
	slices.SortStableFunc(s.Tests, func(a, b Test) int { return a.rank() - b.rank() })
	s.MoreTests = max(len(s.Tests)-limits.Tests, 0)
	s.Tests = s.Tests[:len(s.Tests)-s.MoreTests]
	for i, r := range v.ToReview {
		if i == limits.Tests {
			s.ToReview = append(s.ToReview, fmt.Sprintf("and %d more", len(v.ToReview)-i))
			break
		}
		s.ToReview = append(s.ToReview, plain(r.Name+": "+strings.Join(strings.Fields(r.Why), " ")))
	}
	return s
}
