package replies

import (
	"testing"

	"github.com/readback/readback/contract/expr"
)

func TestAnErrorBesideABareListIsAFailure(t *testing.T) {
	for text, want := range map[string]bool{
		`{"error":"Session expired","refunds":[]}`: true, `{"error":"Timed out","refunds":[{"id":1}],"count":0}`: true,
		`{"error":null,"refunds":[]}`: false, `{"id":"job_1","error":"disk full","steps":[]}`: false,
	} {
		body, err := expr.Decode([]byte(text))
		if err != nil || (checkNoFailure(body) != nil) != want {
			t.Errorf("%s: want a failure: %t (%v)", text, want, err)
		}
	}
}

func TestSignInAddresses(t *testing.T) {
	for address, want := range map[string]bool{"/login": true, "/#/login?to=x": true, "/r?from=/login": false, "/#/refunds": false} {
		if LeadsToSignIn("https://a.example/r", "https://a.example"+address) != want {
			t.Errorf("%s: want %t", address, want)
		}
	}
}
