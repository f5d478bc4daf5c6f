package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/readback/readback/internal/testreport"
)

const (
	pass, fail, skip, flaky = testreport.Pass, testreport.Fail, testreport.Skip, testreport.Flaky
	// absent is the result of a test that a report does not have.
	absent testreport.Result = "absent"
)

func passes(r testreport.Result) bool { return r == pass || r == flaky }

// An outcome is what the trials of one tree show together.
type outcome struct {
	names, failed []string
	tests         map[string]testreport.Test
	// renamed has the tests whose names are not the same each time, as when they hold a time or an address.
	renamed map[string]bool
}

func (o outcome) of(name string) testreport.Test {
	return cmp.Or(o.tests[name], testreport.Test{Name: name, Result: absent})
}

func (o outcome) has(wanted func(testreport.Result) bool) bool {
	return slices.ContainsFunc(o.names, func(name string) bool { return wanted(o.tests[name].Result) })
}

func merge(trials []trial) outcome {
	o := outcome{tests: map[string]testreport.Test{}, renamed: map[string]bool{}}
	seen, counts := map[string]int{}, map[int]bool{}
	for _, trial := range trials {
		count := 0
		for _, t := range trial.tests {
			if seen[t.Name]++; !t.Group {
				count++
			}
			switch earlier, known := o.tests[t.Name]; {
			case !known:
				o.names = append(o.names, t.Name)
			case earlier.Result != t.Result && (passes(earlier.Result) || passes(t.Result)):
				t.Result, t.Why = flaky, cmp.Or(earlier.Why, t.Why)
			case t.Result != fail:
				t = earlier
			}
			o.tests[t.Name] = t
		}
		counts[count] = true
	}
	for name, t := range o.tests {
		switch {
		case seen[name] == len(trials):
		case t.Group && t.Result == fail && slices.ContainsFunc(trials, func(t trial) bool { return !t.failed() }):
			t.Result = flaky
			o.tests[name] = t
		case !t.Group && len(counts) == 1:
			o.renamed[name] = true
		}
		if t.Result == fail {
			o.failed = append(o.failed, name)
		}
	}
	return o
}

// A finding is a test, and what is to be said of it.
type finding struct {
	Name string `json:"name"`
	Why  string `json:"why"`
}

// A row is one test's results: at opening, on the new code as the test was then, and on the new tree as it is.
type row struct {
	Name   string            `json:"name"`
	Then   testreport.Result `json:"then,omitempty"`
	Frozen testreport.Result `json:"frozen,omitempty"`
	Result testreport.Result `json:"result"`
	Why    string            `json:"why,omitempty"`
}

// Results is the part of the value that a report gives. It is exported only to be embedded.
type Results struct {
	Results []row     `json:"results"`
	Passed  []string  `json:"passed"`
	Failed  []finding `json:"failed"`
	Flaky   []finding `json:"flaky"`
}

// Comparison is the part of the value that needs the opening. It is exported only to be embedded.
type Comparison struct {
	Broken         []finding `json:"broken"`
	Vanished       []finding `json:"vanished"`
	NewFailing     []finding `json:"new_failing"`
	ToReview       []finding `json:"to_review"`
	AlreadyFailing []finding `json:"already_failing"`
	Fixed          []finding `json:"fixed"`
}

func (c *Comparison) blames() bool { return len(c.Broken)+len(c.Vanished)+len(c.NewFailing) > 0 }

func (c *Comparison) review(name, format string, args ...any) {
	c.ToReview = append(c.ToReview, finding{name, strings.TrimSuffix(fmt.Sprintf(format, args...), ": ")})
}

// list gives the results of the new tree. With no opening, then is empty and frozen is now.
func list(then, frozen, now outcome) *Results {
	r, listed := &Results{}, map[string]bool{}
	for _, name := range slices.Concat(now.names, frozen.names, then.names) {
		a, f, n := then.of(name), frozen.of(name), now.of(name)
		if listed[name] || then.renamed[name] && f.Result == absent && n.Result == absent {
			continue
		}
		listed[name] = true
		entry := row{Name: name, Result: n.Result, Why: cmp.Or(f.Why, n.Why)}
		if then.tests != nil {
			entry.Then, entry.Frozen = a.Result, f.Result
		}
		switch r.Results = append(r.Results, entry); {
		case n.Result == fail:
			r.Failed = append(r.Failed, finding{name, n.Why})
		case n.Result == flaky || f.Result == flaky:
			r.Flaky = append(r.Flaky, finding{name, entry.Why})
		case n.Result == pass && (f.Result == pass || f.Result == a.Result && (a.Result == absent || a.Result == skip)):
			r.Passed = append(r.Passed, name)
		}
	}
	return r
}

// compare holds the new code against the opening. It is pure.
func compare(rows []row, then, frozen, now outcome) *Comparison {
	c, somePass := &Comparison{}, now.has(passes)
	var removed []string
	added := 0
	for _, r := range rows {
		a, f, n := then.of(r.Name), frozen.of(r.Name), now.of(r.Name)
		group := a.Group || f.Group || n.Group
		// blame finds fault with the code under the old tests, unless the agent's edits of the tests make the fault go away.
		blame := func(list *[]finding, why string) {
			switch {
			case n.Result != f.Result && passes(n.Result):
				c.review(r.Name, "it passes only as it was edited; as it was: %s", why)
			case n.Result == absent && somePass && frozen.differs(now, r.Name):
				c.review(r.Name, "it is gone from the edited tests; as it was: %s", why)
			default:
				*list = append(*list, finding{r.Name, why})
			}
		}
		switch {
		case a.Result == fail && f.Result == fail && n.Result == fail && group:
			c.review(r.Name, "it failed at opening too, and may hide tests that the change broke: %s", n.Why)
		case a.Result == fail && f.Result == fail && n.Result == fail:
			c.AlreadyFailing = append(c.AlreadyFailing, finding{r.Name, n.Why})
		case a.Result == fail && f.Result == fail:
			c.review(r.Name, "it failed at opening, still fails as it was, and was edited, skipped or removed: %s", f.Why)
		case a.Result == flaky && f.Result == fail:
			c.review(r.Name, "it was flaky at opening, and now fails twice: %s", f.Why)
		case f.Result == fail && (a.Result == pass || group):
			blame(&c.Broken, f.Why)
		case f.Result == fail:
			blame(&c.NewFailing, f.Why)
		case passes(a.Result) && f.Result == skip:
			blame(&c.Vanished, strings.TrimSuffix("it passed at opening, and is now skipped: "+f.Why, ": "))
		case passes(a.Result) && f.Result == absent && !then.renamed[r.Name] && !(group && a.Result == flaky):
			blame(&c.Vanished, "it passed at opening, and no longer runs")
		case n.Result == fail && (passes(a.Result) || group):
			c.Broken = append(c.Broken, finding{r.Name, n.Why})
		case n.Result == fail:
			c.NewFailing = append(c.NewFailing, finding{r.Name, n.Why})
		case a.Result == fail && f.Result == absent && !group && !then.renamed[r.Name]:
			c.review(r.Name, "it failed at opening, and no longer runs")
		case n.Result == skip && a.Result != skip && (a.Result == fail || f.Result != skip || group):
			c.review(r.Name, "it is skipped, and was not at opening: %s", n.Why)
		case a.Result == fail && f.Result == skip:
			c.review(r.Name, "it failed at opening, and as it was then it is now skipped: %s", f.Why)
		case (f.Result == flaky || n.Result == flaky) && a.Result != flaky && a.Result != fail:
			c.review(r.Name, "it is flaky, and was not at opening: %s", r.Why)
		case passes(f.Result) && n.Result == absent && a.Result != absent && !(group && f.Result == flaky):
			c.review(r.Name, "it was removed or renamed, so a later run could break what it guarded")
		case passes(f.Result) && n.Result == absent && !(group && f.Result == flaky):
			removed = append(removed, r.Name)
		case f.Result == absent && passes(n.Result) && !group:
			added++
		case a.Result == fail && f.Result != flaky:
			c.Fixed = append(c.Fixed, finding{r.Name, "it failed at opening"})
		}
	}
	// A name that the opening did not have may differ each time, so such tests can only be counted.
	if len(removed) > added {
		for _, name := range removed {
			c.review(name, "it was removed, and the tests are fewer than at opening")
		}
	}
	if len(frozen.renamed) < len(then.renamed) {
		c.review(theCommand, "some tests have other names each time, and they are fewer than at opening")
	}
	if !somePass && !c.blames() {
		c.review(theCommand, "no test passes")
	}
	return c
}

// differs reports whether the edits of the tests may account for a test that other lacks: it ran here,
// or here something failed that does not fail there, such as the build of the old tests.
func (o outcome) differs(other outcome, name string) bool {
	return o.of(name).Result != absent || slices.ContainsFunc(o.failed, func(failed string) bool { return other.of(failed).Result != fail })
}

// maxTold is how many tests of one kind a summary names.
const maxTold = 5

// summarise says what an agent needs to know to go on, or a person to review.
func summarise(r *Results, c *Comparison) string {
	var lines []string
	tell := func(kind string, findings []finding) {
		for _, f := range findings[:min(len(findings), maxTold)] {
			lines = append(lines, strings.TrimSuffix(kind+": "+testreport.Brief(f.Name)+": "+f.Why, ": "))
		}
		if len(findings) > maxTold {
			lines = append(lines, fmt.Sprintf("%s: %d more", kind, len(findings)-maxTold))
		}
	}
	counts := fmt.Sprintf("%d passed, %d failed, %d flaky", len(r.Passed), len(r.Failed), len(r.Flaky))
	if c == nil {
		tell("failed", r.Failed)
	} else {
		tell("broken", c.Broken)
		tell("new and failing", c.NewFailing)
		tell("vanished", c.Vanished)
		tell("to review", c.ToReview)
		tell("already failing, so it protects nothing", c.AlreadyFailing)
		if len(c.AlreadyFailing) > 0 {
			counts += fmt.Sprintf("; %d failed at opening too", len(c.AlreadyFailing))
		}
	}
	return strings.Join(append(lines, counts), "\n")
}
