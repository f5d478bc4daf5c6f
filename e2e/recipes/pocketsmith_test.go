package recipes

import (
	"slices"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/internal/testkit/standin/pocketsmith"
)

func saver() *pocketsmith.User {
	u := &pocketsmith.User{
		PlanStart: "2026-02-01",
		Accounts:  []object{{"id": 1, "title": "Everyday", "currency_code": "nzd", "current_balance": 1042.5, "number": "01-2345-678"}},
	}
	for i, date := range []string{"2026-03-02", "2026-02-20", "2026-02-10", "2026-02-03", "2026-01-15"} {
		u.Transactions = append(u.Transactions, object{
			"id": i + 1, "date": date, "payee": "Pharmacy", "amount": -19.99, "status": "posted", "transaction_account": object{"id": 1},
		})
	}
	return u
}

func TestPocketSmithUnread(t *testing.T) {
	for want, spoil := range map[string]func(*pocketsmith.User){
		"UNKNOWN: auth":       func(u *pocketsmith.User) { u.Revoked = true },
		"UNKNOWN: incomplete": func(u *pocketsmith.User) { u.LosesLinks = true },
		"UNKNOWN: empty":      func(u *pocketsmith.User) { u.Transactions = nil },
	} {
		u := saver()
		spoil(u)
		if j := open(t, render(t, "pocketsmith", u)[0], object{"since": "2026-01-01"}).want(want); j.Change.Result != readback.ChangeUnknown {
			t.Errorf("%s: the change is %s", want, j.Change.Result)
		}
	}
}

func TestPocketSmithReadsAnyNumberOfAccounts(t *testing.T) {
	u := saver()
	for id := 2; id <= 10; id++ {
		u.Accounts = append(u.Accounts, object{"id": id, "title": "Savings", "currency_code": "nzd", "current_balance": 1})
	}
	open(t, render(t, "pocketsmith", u)[0], object{"since": "2026-01-01"}).want("VERIFIED")
}

func TestPocketSmithMonitor(t *testing.T) {
	s, u := servertest.Start(t, withSecrets), saver()
	s.Apply(t, render(t, "pocketsmith", u)[0].Text)
	token, err := client.Post[rpc.NewToken](t.Context(), s.Admin, "/v1/tokens", rpc.TokenRequest{Name: "owner", Role: readback.RoleReviewer, Grants: []string{"pocketsmith"}})
	must.OK(t, err)
	owner := client.API{URL: s.URL, Token: token.Secret}

	slot := func(want readback.ChangeResult, counts readback.ChangeCounts, change func()) string {
		t.Helper()
		u.Do(change)
		run, err := client.Post[readback.Run](t.Context(), s.Admin, "/v1/monitors/pocketsmith/run", object{})
		must.OK(t, err)
		if run = s.Finished(t, run.ID); run.Change == nil || run.Change.Result != want || run.Change.Counts != counts {
			t.Fatalf("got %+v, want %s with %s", run.Change, want, counts)
		}
		if text := string(encode(t, run)); strings.Contains(text, "Pharmacy") || strings.Contains(text, "Everyday") {
			t.Errorf("an admin with no grant sees %s", text)
		}
		run, err = owner.Run(t.Context(), run.ID, 0)
		must.OK(t, err)
		if text := string(encode(t, run)); strings.Contains(text, "01-2345-678") {
			t.Errorf("the account's number is kept in %s", text)
		}
		return string(encode(t, run.Change))
	}
	none := readback.ChangeCounts{}
	slot(readback.ChangeBaseline, none, func() {})
	slot(readback.Unchanged, none, func() { u.Transactions[0]["updated_at"] = "2026-03-03T00:00:00Z"; slices.Reverse(u.Transactions[:4]) })
	// The oldest is on the last page, and before what the plan shows unasked.
	if seen := slot(readback.Changed, readback.ChangeCounts{Changed: 1}, func() { u.Transactions[4]["amount"] = -199.9 }); !strings.Contains(seen, `"from":-19.99,"to":-199.9`) {
		t.Errorf("the owner sees %s", seen)
	}
	slot(readback.Changed, readback.ChangeCounts{Removed: 1, Changed: 1}, func() { u.Transactions, u.Accounts[0]["current_balance"] = u.Transactions[1:], 1062.49 })
	slot(readback.Unchanged, none, func() {})
}
