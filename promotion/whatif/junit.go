package whatif

import (
	"cmp"
	"slices"

	"github.com/readback/readback/internal/csvrows"
	"github.com/readback/readback/internal/testreport"
)

// The columns that a JUnit report is read as.
const (
	junitClass   = "classname"
	junitOutcome = "outcome"
)

var junitColumns = []string{"suite", junitClass, "name", "file", junitOutcome}

// readJUnit gives a row for the first try of each test that ran, and counts those that were skipped.
func readJUnit(text string) (table csvrows.Table, skipped int, _ error) {
	table.Columns = slices.Clone(junitColumns)
	cases, err := testreport.Cases(text)
	if err != nil {
		return table, 0, err
	}
	for _, c := range cases {
		switch c.Result {
		case testreport.Skip:
			skipped++
			continue
		case testreport.Flaky:
			c.Result = testreport.Fail
		}
		suite := "tests"
		if len(c.Suites) > 0 {
			suite = cmp.Or(c.Suites[len(c.Suites)-1], suite)
		}
		table.Rows = append(table.Rows, csvrows.Row{Line: c.Line, Cells: []string{suite, cmp.Or(c.Class, suite), c.Name, c.File, string(c.Result)}})
	}
	if len(table.Rows) == 0 {
		return table, 0, testreport.ErrNoCases
	}
	return table, skipped, nil
}
