package prov_test

import (
	"testing"

	"github.com/readback/readback/lineage/prov"
)

func TestASourceHasOneNameHoweverItIsSpelt(t *testing.T) {
	for want, spellings := range map[string][]string{
		"https://pay.example/Acct/a@b.c":     {"HTTPS://Pay.Example:443/Acct/a%40b.c", "https://me:pw@pay.example/%41cct/a@b.c?x=1#y"},
		"http://[::1]/café%20noir":           {"http://[::1]:80/caf%C3%A9%20noir", "http://[::1]/café noir"},
		"http://pay.example:443/a+b":         {"http://PAY.example:443/a%2Bb"},
		"https://pay.example:8443/%FF%40":    nil,
		"https://pay.example/100%/%40":       nil,
		"https://pay.example/%2F%3F%23%2541": nil,
		"https://pay.example/%00%1B%7F":      nil,
		"/srv/Out/a%40b c":                   nil,
	} {
		for _, location := range append(spellings, want) {
			if got := prov.SourceNode(location); got != prov.KindSource.Node(want) {
				t.Errorf("%s is %s, want %s", location, got, want)
			}
		}
	}
}
