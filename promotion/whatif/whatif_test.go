package whatif_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/readback/readback/promotion"
	"github.com/readback/readback/promotion/whatif"
)

func counts(text string, columns whatif.Columns) string {
	r, err := whatif.Read([]byte(text), columns, promotion.DefaultTerms(0.01))
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%d runs, %d failed, %d unknown.", r.Total.Runs, r.Total.Failures, r.Total.Unknown)
}

func TestSpellings(t *testing.T) {
	for want, cells := range map[string]string{
		"1 runs, 0 failed, 0 unknown.": "1|1.0|1,00|TRUE|Yes| pass |VERIFIED|100%",
		"1 runs, 1 failed, 0 unknown.": "0|0.0|0,0|False|no|FAIL|Unsuccessful|REFUTED|0%",
		"1 runs, 0 failed, 1 unknown.": "UNKNOWN",
		"line 2: ok is":                "|0.5|2|-1|1%|1,000|10|done|n/a|#N/A|NaN|not ok|pass?",
	} {
		for cell := range strings.SplitSeq(cells, "|") {
			if got := counts("kind;ok\na;"+cell, whatif.Columns{Family: "kind", Outcome: "ok"}); !strings.HasPrefix(got, want) {
				t.Errorf("%q: got %s; want %s", cell, got, want)
			}
		}
	}
}

func TestFiles(t *testing.T) {
	const first = `{"kind":"a","ok":true}` + "\n"
	for text, want := range map[string]string{
		first + "\n" + `{"ok":0.0,"kind":"b","x":[1]}`: "2 runs, 1 failed",
		first + `{"kind":"a","ok":null}`:               "line 2: ok is blank",
		first + `{"kind":"a"}`:                         "line 2: ok is blank",
		first + `{"kind":"a","ok":0,"ok":1}`:           "line 2: it must be one whole",
		first + `{"kind":"a","ok":1`:                   "line 2: it must be one whole",
		"[" + first + "]":                              "1 runs, 0 failed",
		"[\n" + first + ",\n" + `{"kind":"a"}]`:        "line 4: ok is blank",
		"[" + first + "][" + first + "]":               "2 runs, 0 failed",
		"[" + first + ",":                              "cut short",
		"[" + first:                                    "cut short",
		"[" + first + ",7]":                            "line 2: it must be one whole",
		"[]":                                           "no runs",
		"# results\n" + first:                          "line 1: it must be one whole",
		"Kind,OK\na,1":                                 "1 runs, 0 failed",
		"kind,ok\na,1\nTotal,1":                        "line 3: it looks like a row of totals",
		"kind,ok\na,1\na Total,1":                      "line 3: it looks like a row of totals",
		"id,kind,ok\n7,a,1\nGrand total,1,1":           "line 3: it looks like a row of totals",
		"kind,ok\na,1\n,1":                             "line 3: kind is blank",
		"kind,ok\n":                                    "no runs",
		"kind,result\na,1":                             `no column is called "ok"`,
	} {
		if got := counts(text, whatif.Columns{Family: "kind", Outcome: "ok"}); !strings.Contains(got, want) {
			t.Errorf("%q: got %s; want %s", text, got, want)
		}
	}
	if got := counts("kind,failed\na,TRUE", whatif.Columns{Family: "kind", Outcome: "failed"}); !strings.Contains(got, "success or failure") {
		t.Errorf("TRUE under failed: got %s", got)
	}
}

func TestATaskCountsOnceHoweverItsAccentsAreStored(t *testing.T) {
	got := counts("kind,task,ok\n\u00e9,\u00e9,0\ne\u0301,e\u0301,1", whatif.Columns{Family: "kind", Outcome: "ok", Task: "task"})
	if !strings.HasPrefix(got, "1 runs, 1 failed") {
		t.Errorf("got %s", got)
	}
}

func TestLetterCasePartsNoFamilyOrTask(t *testing.T) {
	r, err := whatif.Read([]byte("kind,task,ok\nRefund,t-1,0\nREFUND,T-1,1\nｒｅｆｕｎｄ,t-2,1"), whatif.Columns{Family: "kind", Outcome: "ok", Task: "task"}, promotion.DefaultTerms(0.01))
	if err != nil || len(r.Families) != 1 || r.Families[0].Family != "Refund" || r.Families[0].Runs != 2 || r.Families[0].Failures != 1 {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestNamedValues(t *testing.T) {
	for _, c := range []struct {
		cells, success, failure, want string
	}{
		{"Done|escalated|REFUTED|timeout", "done", "Escalated", "4 runs, 2 failed, 1 unknown."},
		{"0|0|1", "0", "1", "3 runs, 1 failed, 0 unknown."},
		{"1|0", "done", "1", `line 3: error is "0", which is not known`},
		{"done", "done", "DONE", "two different outcomes"},
	} {
		spellings := whatif.Spellings{Success: []string{c.success}, Failure: []string{c.failure}, Unknown: []string{"timeout"}}
		got := counts("kind,error\na,"+strings.ReplaceAll(c.cells, "|", "\na,"), whatif.Columns{Family: "kind", Outcome: "error", Spellings: spellings})
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s; want %s", c.cells, got, c.want)
		}
	}
}

func TestJUnit(t *testing.T) {
	const report = `<?xml version="1.0" encoding="ISO-8859-1"?>
<testsuites><testsuite name="agents">
  <testcase classname="refund" name="a"><system-out><![CDATA[<failure/>]]></system-out></testcase>
  <testcase classname="refund" name="b"><failure message="no"/></testcase>
  <testcase classname="refund" name="c"><skipped/></testcase>
  <testsuite name="inner"><testcase name="d"><error/></testcase><testcase name="e" status="notrun"/></testsuite>
  <testcase name="f"><flakyFailure/></testcase>
</testsuite></testsuites>`
	r, err := whatif.Read([]byte(report), whatif.Columns{}, promotion.DefaultTerms(0.01))
	var got string
	for _, f := range r.Families {
		got += fmt.Sprintf("%s %d/%d ", f.Family, f.Failures, f.Runs)
	}
	if want := "agents 1/1 inner 1/1 refund 1/2 "; err != nil || got != want || r.Skipped != 2 {
		t.Errorf("got %s and %d skipped, %v; want %s", got, r.Skipped, err, want)
	}
	for text, want := range map[string]string{report[:300]: "not a whole JUnit report", "<html></html>": "no <testcase>", "a,b\n1,1": "give --family"} {
		if got := counts(text, whatif.Columns{}); !strings.Contains(got, want) {
			t.Errorf("got %s; want %s", got, want)
		}
	}
}

func TestTrialsOfATaskCountOnce(t *testing.T) {
	const trials = "task,trial,reward,kind\n1,0,1.0,book\n2,0,0.0,cancel\n3,0,1.0,book\n1,1,1.0,book\n2,1,0.0,cancel\n3,1,1.0,book\n"
	for task, want := range map[string]string{"": "6 runs, 2 failed", "task": "3 runs, 1 failed"} {
		if got := counts(trials, whatif.Columns{Family: "kind", Outcome: "reward", Task: task}); !strings.HasPrefix(got, want) {
			t.Errorf("task %q: got %s; want %s", task, got, want)
		}
	}
}

func TestTauBench(t *testing.T) {
	data, err := os.ReadFile("../../../shared/data/tau-bench/runs.csv")
	if err != nil {
		t.Skipf("the tau-bench results are not beside the repository: %v", err)
	}
	for task, want := range map[string]string{"": "200 runs, 116 failed", "task_id": "50 runs,"} {
		if got := counts(string(data), whatif.Columns{Family: "expected_write_family", Outcome: "reward", Task: task}); !strings.HasPrefix(got, want) {
			t.Errorf("task %q: got %s; want %s", task, got, want)
		}
	}
}
