package whatif

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/readback/readback/internal/csvrows"
)

// The columns that a JUnit report is read as.
const (
	junitClass   = "classname"
	junitOutcome = "outcome"
)

var junitColumns = []string{"suite", junitClass, "name", "file", junitOutcome}

type junitCase struct {
	Class  string `xml:"classname,attr"`
	Name   string `xml:"name,attr"`
	File   string `xml:"file,attr"`
	Status string `xml:"status,attr"`
	Parts  []struct {
		XMLName xml.Name
	} `xml:",any"`
}

// outcome is that of the test's first try, or empty if it was not run.
func (c *junitCase) outcome() string {
	outcome := "pass"
	switch status := strings.ToLower(c.Status); status {
	case "", "run":
	case "notrun", "disabled", "skipped":
		outcome = ""
	case "error":
		outcome = "fail"
	default:
		outcome = status
	}
	for _, part := range c.Parts {
		switch part.XMLName.Local {
		case "failure", "error", "flakyFailure", "flakyError", "rerunFailure", "rerunError":
			return "fail"
		case "skipped":
			outcome = ""
		}
	}
	return outcome
}

// readJUnit gives a row for each test that ran, and counts those that were skipped.
func readJUnit(text string) (table csvrows.Table, skipped int, _ error) {
	table.Columns = slices.Clone(junitColumns)
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	suites := []string{""}
	for {
		line, _ := decoder.InputPos()
		token, err := decoder.Token()
		switch element := token.(type) {
		case xml.StartElement:
			switch element.Name.Local {
			case "testsuite":
				suites = append(suites, nameOf(element))
			case "testcase":
				var c junitCase
				if err = decoder.DecodeElement(&c, &element); c.outcome() == "" {
					skipped++
					break
				}
				suite := cmp.Or(suites[len(suites)-1], "tests")
				table.Rows = append(table.Rows, csvrows.Row{Line: line, Cells: []string{suite, cmp.Or(c.Class, suite), c.Name, c.File, c.outcome()}})
			}
		case xml.EndElement:
			if element.Name.Local == "testsuite" {
				suites = suites[:len(suites)-1]
			}
		}
		switch {
		case errors.Is(err, io.EOF) && len(table.Rows) == 0:
			return table, 0, errors.New("it is XML with no <testcase> that ran; a JUnit report has one for each test")
		case errors.Is(err, io.EOF):
			return table, skipped, nil
		case err != nil:
			return table, 0, fmt.Errorf("it is not a whole JUnit report: %w", err)
		}
	}
}

func nameOf(element xml.StartElement) string {
	for _, attribute := range element.Attr {
		if attribute.Name.Local == "name" {
			return attribute.Value
		}
	}
	return ""
}
