// Package whatif applies the promotion bound to results that were recorded elsewhere.
// Nobody read those results back, so it gives no decision.
package whatif

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/csvrows"
	"github.com/readback/readback/promotion"
)

// Columns name where a file keeps each fact. Task may be empty, and for a JUnit report so may the others.
type Columns struct {
	Family, Outcome, Task string
	Spellings
}

// Bound is what some runs show.
type Bound struct {
	Family   string `json:"family,omitzero"`
	Runs     int    `json:"runs"`
	Failures int    `json:"failures"`
	Unknown  int    `json:"unknown"`
	// Repeats are the later runs of a task, which are not in Runs.
	Repeats int     `json:"repeats"`
	Lower   float64 `json:"lower"`
	// Upper takes the file's outcomes as true.
	Upper float64 `json:"upper"`
	// OverBudget says that the lower bound or the failure alarm shows the budget to be broken.
	OverBudget bool `json:"over_budget"`
	// Missing supposes that the gates are met, with no negative accepted.
	Missing []readback.Missing `json:"missing"`
}

// Result has a bound for each family, by name, and one for all runs together.
type Result struct {
	Budget   float64 `json:"budget"`
	Families []Bound `json:"families"`
	Total    Bound   `json:"total"`
	// Skipped counts the tests of a JUnit report that did not run.
	Skipped int `json:"skipped,omitzero"`
}

type group struct {
	name    string
	tally   promotion.Tally
	repeats int
}

// Read counts the rows of a file in CSV, JSON or JUnit's XML, in order.
func Read(data []byte, columns Columns, terms promotion.Terms) (Result, error) {
	table, skipped, err := readTable(data, &columns)
	if err != nil {
		return Result{}, err
	}
	runs, err := runsOf(table, columns)
	if err != nil {
		return Result{}, err
	}
	total, families := &group{tally: terms.NewTally()}, map[string]*group{}
	seen := map[[2]string]bool{}
	for _, r := range runs {
		if families[r.family] == nil {
			families[r.family] = &group{name: r.name, tally: terms.NewTally()}
		}
		task := [2]string{r.family, r.task}
		for _, g := range []*group{families[r.family], total} {
			if seen[task] {
				g.repeats++
			} else {
				g.tally.Finish(g.tally.Open(), r.class)
			}
		}
		seen[task] = r.task != ""
	}
	result := Result{Budget: terms.Budget, Total: total.bound(terms), Skipped: skipped}
	for _, name := range slices.Sorted(maps.Keys(families)) {
		result.Families = append(result.Families, families[name].bound(terms))
	}
	return result, nil
}

// readTable fills in the columns that a file's format settles.
func readTable(data []byte, columns *Columns) (table csvrows.Table, skipped int, err error) {
	if text, err := csvrows.Text(data); err == nil && strings.HasPrefix(strings.TrimSpace(text), "<") {
		columns.Family, columns.Outcome = cmp.Or(columns.Family, junitClass), cmp.Or(columns.Outcome, junitOutcome)
		return readJUnit(text)
	}
	if table, err = csvrows.ReadRecords(data); err == nil && (columns.Family == "" || columns.Outcome == "") {
		err = fmt.Errorf("give --family and --outcome; its columns are %q", table.Columns)
	}
	return table, 0, err
}

func (g *group) bound(terms promotion.Terms) Bound {
	c, plan := g.tally.Counts(), terms.Plan(0)
	a := terms.Assess(promotion.Evidence{Counts: c, Negatives: plan.Negatives, Scheduled: plan.Scheduled, Labels: plan.Labels})
	return Bound{
		Family: g.name, Runs: c.Runs, Failures: c.Failures, Unknown: c.Unknown, Repeats: g.repeats,
		Lower: a.Lower, Upper: a.UpperObserved, OverBudget: a.Decision == readback.Demote, Missing: a.Missing,
	}
}

type run struct {
	// Family and task are folded. Name is the family as it is written.
	family, task, name string
	class              promotion.Class
}

var (
	total    = regexp.MustCompile(`(?i)^((grand|sub)[ -]?)?(totals?|sum|average|mean)( \(.*\))?:?$`)
	subtotal = regexp.MustCompile(`(?i)^(.+) (sub)?total$`)
)

func runsOf(table csvrows.Table, columns Columns) ([]run, error) {
	if len(table.Rows) == 0 {
		return nil, errors.New("it has no runs")
	}
	names := []string{columns.Family, columns.Outcome}
	if columns.Task != "" {
		names = append(names, columns.Task)
	}
	var places []int
	for _, name := range names {
		place, err := table.Column(name)
		if err != nil {
			return nil, err
		}
		if slices.Contains(places, place) {
			return nil, fmt.Errorf("the column %q is given twice; the family, the outcome and the task each need their own", name)
		}
		places = append(places, place)
	}
	legend, err := columns.legend()
	if err != nil {
		return nil, err
	}
	runs, families := make([]run, len(table.Rows)), map[string]bool{}
	for i, row := range table.Rows {
		r, err := legend.runOf(table.Columns, row.Cells, places, families)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", row.Line, err)
		}
		runs[i], families[r.family] = r, true
	}
	return runs, nil
}

// runOf takes the places of the family, the outcome and perhaps the task.
func (l legend) runOf(columns, cells []string, places []int, families map[string]bool) (r run, err error) {
	r.name, r.family = norm.NFC.String(cells[places[0]]), folded(cells[places[0]])
	of := subtotal.FindStringSubmatch(r.family)
	if total.MatchString(cells[0]) || total.MatchString(r.family) || of != nil && families[of[1]] {
		return r, errors.New("it looks like a row of totals, not a run; remove it")
	}
	for _, place := range places {
		if cells[place] == "" {
			return r, fmt.Errorf("%s is blank; fill it in, or remove the line if it is not a run", columns[place])
		}
	}
	if len(places) > 2 {
		r.task = folded(cells[places[2]])
	}
	r.class, err = l.classOf(columns[places[1]], cells[places[1]])
	return r, err
}
