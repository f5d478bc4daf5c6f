// Package trial reads one source the way the service does, for the tests of rungs.
package trial

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/rungs"
)

// Parse makes a contract whose only source, given in YAML, is called it. Its one param is the text x.
func Parse(source string) (*contract.Contract, error) {
	return rungs.Format.Parse("trial.yaml", []byte("name: trial\nparams: {x: string}\nsources:\n  it: "+source+
		"\nchecks: [{name: read, expect: \"it != null && params.x != ''\"}]"))
}

// Read gives the evidence of the source.
func Read(tb testing.TB, v *verifiers.Verifier, source, x string) readback.Evidence {
	tb.Helper()
	c, err := Parse(source)
	if err != nil {
		tb.Fatal(err)
	}
	params, err := json.Marshal(map[string]string{"x": x})
	if err != nil {
		tb.Fatal(err)
	}
	return v.Read(tb.Context(), c, contract.Facts{Params: params})[0]
}

// Want fails the test unless the evidence has this JSON value or, for "reason: words", is unresolved for that reason with those words.
func Want(tb testing.TB, what string, e readback.Evidence, want string) {
	tb.Helper()
	reason, words, _ := strings.Cut(want, ": ")
	if e.Resolved && string(e.Value) == want || !e.Resolved && string(e.Reason) == reason && strings.Contains(e.Detail, words) {
		return
	}
	tb.Errorf("%s\n got %.600s%s: %s\nwant %s", what, e.Value, e.Reason, e.Detail, want)
}
