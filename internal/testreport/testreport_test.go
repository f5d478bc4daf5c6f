package testreport

import (
	"fmt"
	"strings"
	"testing"
)

// events writes go test's JSON from lines of "action package [test] [| output]".
func events(lines ...string) (text string) {
	for _, line := range lines {
		head, output, _ := strings.Cut(line, " | ")
		fields := append(strings.Fields(head), "")
		text += fmt.Sprintf(`{"Action":%q,"Package":%q,"Test":%q,"Output":%q}`+"\n", fields[0], fields[1], fields[2], output+"\n")
	}
	return text
}

const nestedTAP = `TAP version 13
# ok 9 - printed by a test
ok 1 - a \# skip b
ok 2 - later # SKIP no network
not ok 3 - some day # TODO
# Subtest: sums
    ok 1 - small
    not ok 2 - large
      ---
      duration_ms: 0.15
      error: |-
        got 3
        ok 3
      stack: |-
        frames
      ...
    1..2
not ok 4 - sums
ok 5 - a \# skip b
1..5
`

const pytestXML = `<?xml version="1.0"?><testsuites><testsuite name="pytest">
<testcase classname="t.a" name="one"/><testcase classname="t.a" name="two"><failure message="assert 1 == 2">def two():
t/a.py:4: AssertionError</failure></testcase><testcase classname="t.a" name="three"><skipped message="slow"/></testcase>
<testcase classname="" name="t.b"><error message="collection failure"/></testcase>
<testcase classname="t.c" name="four"><flakyFailure message="late"/></testcase></testsuite></testsuites>`

var goJSON = events("start p", "run p A", "output p A | === RUN A", "output p A | a_test.go:4: got 3", "fail p A", "run p B", "pass p B", "output p | FAIL", "fail p")

func TestReportsAreRead(t *testing.T) {
	for _, c := range []struct {
		format     Format
		text, want string
	}{
		{Go, "make: testing\n" + goJSON, "p A=fail(a_test.go:4: got 3); p B=pass"},
		{Go, events("run p A", "output p A | panic: boom", "output p A | stack", "fail p"), "p A=fail(it never ended. panic: boom); [p]=fail(the package ended before all its tests had run)"},
		{Go, events("output p | ok  \tp", "pass p"), "[p]=skip(the package exited before its tests had run)"},
		{Go, events("run p A", "pass p A", "output p | PASS", "output p | leak", "fail p"), "p A=pass; [p]=fail(leak)"},
		{Go, `{"ImportPath":"q","Action":"build-output","Output":"q.go:1: bad\n"}` + "\n" + `{"Action":"fail","Package":"p","FailedBuild":"q"}`, "[p]=fail(q.go:1: bad)"},
		{Go, events("skip p"), ""},
		{TAP, nestedTAP, "a # skip b=pass; later=skip(SKIP no network); some day=skip(TODO); sums > small=pass; sums > large=fail(error: got 3 ok 3); a # skip b #2=pass"},
		{TAP, "TAP version 13\r\n1..1\r\nok\r\nTAP version 13\r\nnot ok 1 b\r\n1..1\r\n", "test 1=pass; b=fail"},
		{TAP, "    ok 1 - a\n    1..1\nnot ok 1 - hook\n1..1", "hook > a=pass; [hook]=fail"},
		{TAP, "ok 1 - /r/a.js\nok 2 - /route\n1..2", "[a.js]=pass; /route=pass"},
		{TAP, "1..0 # no tests", ""},
		{JUnit, pytestXML, "t.a one=pass; t.a two=fail(assert 1 == 2 t/a.py:4: AssertionError); t.a three=skip(slow); [t.b]=fail(collection failure); t.c four=flaky(late)"},
		{JUnit, `<testsuite name="s"><testcase classname="s" name="a"/></testsuite><testsuite name="u"><testcase name="a" status="failed"/></testsuite>`, "s a=pass; u a=fail"},
		{JUnit, `<testcase name="a"><failure type="assert"/><system-out><![CDATA[left: 1]]></system-out></testcase>`, "a=fail(left: 1)"},
		{JUnit, "<testsuites/>", ""},
	} {
		tests, err := c.format.Read(c.text, "/r")
		var got []string
		for _, test := range tests {
			if test.Group {
				test.Name = "[" + test.Name + "]"
			}
			got = append(got, strings.TrimSuffix(fmt.Sprintf("%s=%s(%s)", test.Name, test.Result, test.Why), "()"))
		}
		if err != nil || strings.Join(got, "; ") != c.want {
			t.Errorf("%s\ngives %q, %v\nwant  %q", c.text, strings.Join(got, "; "), err, c.want)
		}
	}
}

func TestAReportThatIsCutAnywhereIsRefused(t *testing.T) {
	for format, text := range map[Format]string{Go: goJSON, TAP: nestedTAP, JUnit: pytestXML} {
		for n := range len(strings.TrimSpace(text)) {
			if tests, err := format.Read(text[:n], "/r"); err == nil {
				t.Errorf("%s\ngives %v", text[:n], tests)
			}
		}
	}
}

func TestWhatIsNoReportIsRefused(t *testing.T) {
	for format, texts := range map[Format][]string{
		Go:    {"ok  \tp\t0.1s\n", `{"a":1}`},
		TAP:   {"all tests passed", "1..2\nok 1", "ok 1\n1..1\n1..1", "1..1\nok 1\nBail out! no database", "    ok 1\nok 1\n1..1"},
		JUnit: {"passed", "<html/>", `<testcase name="a" status="odd"/>`, `<testsuite><testcase time="0"/></testsuite>`},
	} {
		for _, text := range texts {
			if tests, err := format.Read(text, "/r"); err == nil {
				t.Errorf("%q gives %v", text, tests)
			}
		}
	}
}
