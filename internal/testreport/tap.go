package testreport

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	tapPoint     = regexp.MustCompile(`^(not )?ok(?: +(\d+))?(?: +-)?(?: +(.*))?$`)
	tapDirective = regexp.MustCompile(`(?i)(?:^|\s)#\s*(skip|todo|time=)\S*\s*(.*)$`)
	tapPlan      = regexp.MustCompile(`^1\.\.(\d+)(?:\s*#.*)?$`)
	tapEscapes   = strings.NewReplacer(`\#`, "#", `\\`, `\`)
	// tapNoise are the keys of a diagnostic that do not say why a test failed.
	tapNoise = []string{"duration_ms", "failureType", "type", "code", "name", "operator", "stack", "signal"}
)

// A tapLevel is a document or, indented, the subtests of the point that follows it.
type tapLevel struct {
	tests   []Test
	points  int
	planned *int
}

func (l *tapLevel) whole() error {
	switch {
	case l.planned == nil:
		return errors.New("the TAP report is cut or missing: it has no plan, such as 1..4")
	case *l.planned != l.points:
		return fmt.Errorf("the TAP report is cut: it plans %d tests, and has %d", *l.planned, l.points)
	}
	return nil
}

// readTAP also takes several documents in a row, each with its line of version.
func readTAP(text string) (tests []Test, _ error) {
	lines := strings.Split(text, "\n")
	levels := []*tapLevel{{}}
	endDocument := func() error {
		if len(levels) > 1 {
			return errors.New("the TAP report is cut within a test's subtests")
		}
		document := levels[0]
		tests, levels[0] = append(tests, document.tests...), &tapLevel{}
		return document.whole()
	}
	var comments []string
	for i := 0; i < len(lines); i++ {
		line := strings.TrimSpace(lines[i])
		indent := len(lines[i]) - len(strings.TrimLeft(lines[i], " "))
		point, plan, depth := tapPoint.FindStringSubmatch(line), tapPlan.FindStringSubmatch(line), indent/4
		switch {
		case strings.HasPrefix(line, "Bail out!"):
			return nil, fmt.Errorf("the TAP report is cut: %s", Brief(line))
		case strings.HasPrefix(lines[i], "TAP version") && (levels[0].points > 0 || levels[0].planned != nil):
			if err := endDocument(); err != nil {
				return nil, err
			}
		case strings.HasPrefix(line, "# ") && !strings.HasPrefix(line, "# Subtest"):
			comments = append(comments, line[2:])
		}
		if point == nil && plan == nil || indent%4 != 0 {
			continue
		}
		for len(levels) <= depth {
			levels = append(levels, &tapLevel{})
		}
		level := levels[depth]
		if plan != nil {
			planned, err := strconv.Atoi(plan[1])
			if err != nil || level.planned != nil {
				return nil, fmt.Errorf("the TAP report has a second or unreadable plan, in line %d", i+1)
			}
			level.planned = &planned
			continue
		}
		level.points++
		t := tapTest(point, level.points)
		said, length := tapDiagnostic(lines[i+1:], indent+2)
		// This is all that Node says of a file that could not be loaded. It prints the error before.
		if t.Group = slices.Contains(said, "error: 'test failed'"); t.Group {
			said = append(comments, said...)
		}
		t.Why, comments = cmp.Or(t.Why, strings.Join(said, " ")), nil
		i += length
		if len(levels) > depth+1 {
			if err := level.adopt(t, levels[depth+1]); err != nil {
				return nil, err
			} else if len(levels) > depth+2 {
				return nil, fmt.Errorf("the TAP report has subtests of no test, before line %d", i+1)
			}
			levels = levels[:depth+1]
		} else {
			level.tests = append(level.tests, t)
		}
	}
	err := endDocument()
	return tests, err
}

// adopt adds a test's subtests under its name, and the test itself where they do not tell how it ended.
func (l *tapLevel) adopt(parent Test, children *tapLevel) error {
	for _, child := range children.tests {
		child.Name = parent.Name + " > " + child.Name
		if parent.Result == Skip {
			child.Result = Skip
		}
		l.tests = append(l.tests, child)
	}
	if parent.Result == Fail && !slices.ContainsFunc(children.tests, func(t Test) bool { return t.Result == Fail }) {
		parent.Group = true
		l.tests = append(l.tests, parent)
	}
	return children.whole()
}

func tapTest(point []string, place int) Test {
	t := Test{Name: point[3], Result: Pass}
	if point[1] != "" {
		t.Result = Fail
	}
	if directive := tapDirective.FindStringSubmatch(t.Name); directive != nil {
		t.Name = strings.TrimSuffix(t.Name, directive[0])
		if directive[1] != "time=" {
			t.Result, t.Why = Skip, strings.TrimSpace(directive[1]+" "+directive[2])
		}
	}
	t.Name = cmp.Or(tapEscapes.Replace(strings.TrimSpace(t.Name)), "test "+strconv.Itoa(place))
	return t
}

// tapDiagnostic gives the telling lines of the YAML block that lines start with, and its length. Nothing in it is a test.
func tapDiagnostic(lines []string, indent int) (said []string, length int) {
	margin := strings.Repeat(" ", indent)
	if len(lines) == 0 || lines[0] != margin+"---" {
		return nil, 0
	}
	telling := true
	for i, line := range lines[1:] {
		if line == margin+"..." {
			return said, i + 2
		}
		if key, _, _ := strings.Cut(strings.TrimPrefix(line, margin), ":"); key != "" && key[0] != ' ' {
			telling = !slices.Contains(tapNoise, key)
		}
		if telling {
			said = append(said, strings.TrimSuffix(strings.TrimSpace(line), " |-"))
		}
	}
	return said, len(lines)
}
