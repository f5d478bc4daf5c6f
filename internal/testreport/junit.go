package testreport

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// ErrNoCases is the error for XML of another kind.
var ErrNoCases = errors.New("it is XML with no <testcase> that ran; a JUnit report has one for each test")

// A Case is a <testcase> of a JUnit report.
type Case struct {
	// Suites names those that it lies in, the outermost first.
	Suites            []string
	Class, Name, File string
	Line              int // of the report
	// Result is the case's own status, in lower case, if that is not a known one.
	Result Result
	Why    string
}

type junitCase struct {
	Class  string `xml:"classname,attr"`
	Name   string `xml:"name,attr"`
	File   string `xml:"file,attr"`
	Status string `xml:"status,attr"`
	Parts  []struct {
		XMLName xml.Name
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	} `xml:",any"`
}

func (c *junitCase) result() (result Result, why string) {
	switch result = Result(strings.ToLower(c.Status)); result {
	case "", "run", "passed":
		result = Pass
	case "notrun", "disabled", "skipped":
		result = Skip
	case "error", "failed":
		result = Fail
	}
	for _, part := range c.Parts {
		said := part.Message + " " + telling(part.Text, part.Message)
		switch part.XMLName.Local {
		case "failure", "error", "rerunFailure", "rerunError":
			return Fail, cmp.Or(strings.TrimSpace(said), c.printed())
		case "flakyFailure", "flakyError":
			if result != Fail {
				result, why = Flaky, said
			}
		case "skipped":
			if result != Flaky {
				result, why = Skip, said
			}
		}
	}
	return result, why
}

// printed gives the test's output, which is all that Cargo says of a failure.
func (c *junitCase) printed() (text string) {
	for _, part := range c.Parts {
		if strings.HasPrefix(part.XMLName.Local, "system-") {
			text += part.Text
		}
	}
	return text
}

// telling gives what a failure's text adds to its message: the last lines, where pytest names the place and the error.
func telling(text, message string) string {
	if text = strings.TrimSpace(text); message == "" {
		return text
	}
	if last := text[strings.LastIndex(text, "\n")+1:]; !strings.Contains(message, last) {
		return last
	}
	return ""
}

// Cases reads one JUnit report, or several in a row.
func Cases(text string) (cases []Case, _ error) {
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	var suites []string
	recognised := false
	for {
		line, _ := decoder.InputPos()
		token, err := decoder.Token()
		switch element := token.(type) {
		case xml.StartElement:
			recognised = recognised || slices.Contains([]string{"testsuites", "testsuite", "testcase"}, element.Name.Local)
			switch element.Name.Local {
			case "testsuite":
				suites = append(slices.Clip(suites), nameOf(element))
			case "testcase":
				var c junitCase
				err = decoder.DecodeElement(&c, &element)
				result, why := c.result()
				cases = append(cases, Case{suites, c.Class, c.Name, c.File, line, result, why})
			}
		case xml.EndElement:
			if element.Name.Local == "testsuite" {
				suites = suites[:len(suites)-1]
			}
		}
		switch {
		case errors.Is(err, io.EOF) && !recognised:
			return nil, ErrNoCases
		case errors.Is(err, io.EOF):
			return cases, nil
		case err != nil:
			return nil, fmt.Errorf("it is not a whole JUnit report: %w", err)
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

func readJUnit(text string) (tests []Test, _ error) {
	cases, err := Cases(text)
	for _, c := range cases {
		if !slices.Contains([]Result{Pass, Fail, Skip, Flaky}, c.Result) {
			return nil, fmt.Errorf("the JUnit report gives %q the unknown status %q", Brief(c.Name), Brief(string(c.Result)))
		} else if c.Class == "" && c.Name == "" {
			return nil, errors.New("the JUnit report is cut: a test has no name") // pytest's, when a test stops the session
		}
		// pytest calls every suite by its own name, and gives no class to a file that it could not load.
		parts := slices.DeleteFunc(slices.Concat(c.Suites, []string{c.Class, c.Name}), func(part string) bool { return part == "" || part == "pytest" })
		group := c.Class == "" && slices.Contains(c.Suites, "pytest")
		tests = append(tests, Test{cmp.Or(strings.Join(slices.Compact(parts), " "), c.Name), c.Result, c.Why, group})
	}
	return tests, err
}
