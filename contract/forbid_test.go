package contract_test

import (
	"strings"
	"testing"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/rungs"
)

func parseWith(settings string) (*contract.Contract, error) {
	return rungs.Format.Parse("", []byte(`{name: a, sources: {s: {file: {path: a.json, as: json}}}, checks: [{name: c, expect: s.exists}], `+settings+`}`))
}

func TestForbidMatchesTheLastSegment(t *testing.T) {
	c, err := parseWith(`forbid: ["delete_*", "pay*"], allow: [{operation: drafts.delete_one, origin: mail, object: x}]`)
	if err != nil {
		t.Fatal(err)
	}
	for effect, want := range map[string]bool{
		"mcp__bank__delete_card": true, "functions.delete_card": true, "bank/Delete_card": true, "tool: delete_card": true, "pay.balance": true,
		"mcp__paypal__balance": false, "undelete_card": false, "bank.": false, "drafts.delete_one": false, "drafts.delete_all": true,
		"mcp_bank_delete_card": true, "my-bank-delete_card": true, "bank.deleteCard": true, "delete-card": true, "get_payment": false, "mcp_get_payment": false,
	} {
		if c.Forbids(effect) != want {
			t.Errorf("Forbids(%q) is %t", effect, !want)
		}
	}
}

func TestASpansNameResemblesAForbiddenTool(t *testing.T) {
	for _, c := range []struct {
		forbid, span string
		want         bool
	}{{"charge", "billing.charge", true}, {"charge", "GET /charge", false}, {"charge", "work", false}, {"*", "work", false}} {
		if parsed, err := parseWith(`forbid: ["` + c.forbid + `"]`); err != nil || parsed.Resembles(c.span) != c.want {
			t.Errorf("%+v: error %v", c, err)
		}
	}
}

func TestOnlyForbidNeedsAnAccount(t *testing.T) {
	for settings, want := range map[string]bool{"forbid: [a]": true, "forbid: [a], effects: optional": false, "forbid: []": false} {
		if c, err := parseWith(settings); err != nil || c.NeedsAccount() != want || contract.Keep(c.Canonical()).NeedsAccount() != want {
			t.Errorf("%s: want %t, got error %v", settings, want, err)
		}
	}
	if _, err := parseWith("forbid: [a], effects: none"); err == nil || !strings.Contains(err.Error(), `can only be "optional"`) {
		t.Errorf("got %v", err)
	}
}
