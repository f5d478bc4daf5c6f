package contract_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/verifiers/rungs"
)

func TestOneAttemptIsTheDefaultAndNoEdit(t *testing.T) {
	plain, one, three := must.Get(parseWith("")), must.Get(parseWith("attempts: 1")), must.Get(parseWith("attempts: 3"))
	if plain.Attempts != 1 || one.Digest != plain.Digest || strings.Contains(string(plain.Canonical()), "attempts") {
		t.Errorf("the default is %d, in %s", plain.Attempts, one.Canonical())
	}
	if loaded := must.Get(rungs.Format.Load(three.Canonical())); loaded.Attempts != 3 || loaded.Digest == plain.Digest {
		t.Errorf("%s loads with %d attempts", three.Canonical(), loaded.Attempts)
	}
}

func TestBadAttemptsAreRefused(t *testing.T) {
	for settings, want := range map[string]string{
		"attempts: 0":                       "from 1 to 10",
		"attempts: 11":                      "from 1 to 10",
		"attempts: 2, watch: [{source: s}]": "next slot",
		"reveal: [s, t]":                    `"t", which is not one of the sources`,
		"idle: 'true'":                      "reads no evidence",
	} {
		if _, err := parseWith(settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func TestACheckIsRevealedOnlyIfAllThatItReadsIs(t *testing.T) {
	c := parse(t, `{name: a, reveal: s, sources: {s: {file: {path: a.json, as: json}}, t: {file: {path: b.json, as: json}}}, checks: [
		{name: own, expect: s.exists != before.s.exists}, {name: both, expect: s.exists == t.exists},
		{name: pending, expect: s.exists, pending: t.exists}, {name: earlier, expect: s.exists == before.t.exists}]}`)
	if want := (&readback.Reveal{Sources: []string{"s"}, Checks: []string{"own"}}); !reflect.DeepEqual(c.Reveal, want) {
		t.Errorf("it reveals %+v", c.Reveal)
	}
}
