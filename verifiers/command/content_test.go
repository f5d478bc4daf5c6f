package command_test

import (
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers"
)

func TestOutputIsDecoded(t *testing.T) {
	for keys, verdict := range map[string]readback.Verdict{
		`run: "echo noise >&2; echo n; seq 5000", as: csv`: readback.Verified,
		`run: "echo n; seq 4999", as: csv`:                 readback.Refuted,
		`run: "echo n; seq 5000; exit 1", as: csv`:         readback.Unknown,
		`run: "echo [$(seq -s, 5000)]; exit 1", as: json`:  readback.Verified,
		`run: "echo [$(seq -s, 5000)", as: json`:           readback.Unknown,
	} {
		text := "name: c\nparams: {repo: string}\nsources: {repo: {git: {folder: '{repo}'}}, tests: {command: {in: repo, " + keys + "}}}\n" +
			"checks: [{name: c, expect: size(tests.content) == 5000}]"
		if got := newDesk(t, text, verifiers.Config{}, "a", "a").open(t)(); got.Verdict != verdict || verdict == readback.Unknown && !strings.Contains(got.Checks[0].Detail, "null") && got.evidence.Reason != readback.ReasonWrongType {
			t.Errorf("%s gave %s: %s", keys, got.Verdict, got.Checks[0].Detail)
		}
	}
}
