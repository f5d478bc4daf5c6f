package contract_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/rungs"
)

// released is the canonical form that the first release gave a contract.
const released = `{"checks":[{"expect":"job.state == 'done'","name":"done"}],"deadline":"1h0m0s","family":"job","forbid":["delete_*"],"name":"job",` +
	`"params":{"at":"string"},"settle":"2s","sources":{"job":{"http":{"url":"https://jobs.example/{at}"}}},"within":"1m0s"}`

func TestNewKeysLeaveAStoredDigestAsItWas(t *testing.T) {
	admitted, err := rungs.Format.Parse("", []byte(released))
	if err != nil {
		t.Fatal(err)
	}
	if loaded := contract.Keep([]byte(released)).Contract(rungs.Format); string(admitted.Canonical()) != released || loaded.Digest != admitted.Digest || loaded.Unloadable != nil {
		t.Errorf("admitted as %s, and loaded as %s (%v)", admitted.Canonical(), loaded.Digest, loaded.Unloadable)
	}
}

func TestAStoredContractNeedNotMeetTheRulesOfAdmission(t *testing.T) {
	text := []byte(strings.Replace(released, `"name":"job"`, `"name":"a job"`, 1))
	if _, err := rungs.Format.Parse("", text); err == nil {
		t.Fatal("it was admitted")
	}
	if c, err := rungs.Format.Load(text); err != nil || !bytes.Equal(c.Canonical(), text) || len(c.Sources()) != 1 {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestAStoredContractThatNoLongerCompilesKeepsItsTerms(t *testing.T) {
	for was, is := range map[string]string{"job.state": "gone(job)", `"deadline"`: `"cutoff"`, `"http"`: `"gopher"`} {
		stored := contract.Keep([]byte(strings.Replace(released, was, is, 1)))
		c := stored.Contract(rungs.Format)
		if c.Unloadable == nil || len(c.Sources()) > 0 || c.Name != "job" || c.Settle != 2*time.Second || c.ParamTypes()["at"] != "string" || !stored.Forbids("delete_card") {
			t.Errorf("with %s: %+v", is, c)
		}
	}
}
