package dashboards_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/examples"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/gittest"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
)

func TestRunPageShowsTheDiffAndTheTestsThatChanged(t *testing.T) {
	must.BeLong(t)
	const markup = `<img src=x onerror=alert(1)>`
	tests := func(lines ...string) string { return "echo 1..3\n" + strings.Join(lines, "\n") + "\n" }
	shop := gittest.New(t, "price", "12", "old.txt", "one\ntwo\n", "test.sh", tests(
		`echo "ok 1 - lists the goods"`,
		`[ "$(cat price)" = 12 ] && echo "ok 2 - charges `+markup+`" || echo "not ok 2 - charges `+markup+`"`,
		`echo "ok 3 - refunds once"`))
	s := servertest.Start(t, func(c *server.Config) {
		c.Verifiers.FileRoots, c.Verifiers.AllowCommands = []string{shop.Dir}, []string{shop.Dir}
	})
	recipe := strings.NewReplacer("go test -json ./...", "sh test.sh", "report: go", "report: tap", `"*_test.go"`, "test.sh").
		Replace(string(must.Get(must.Get(examples.Find("code")).Render(nil))[0].Text))
	s.Apply(t, []byte(recipe))
	s.Apply(t, []byte(strings.Replace(recipe, "name: code", "name: hidden\nsensitive: true", 1)))
	agent, params := s.Token(t, "agent", readback.RoleAgent), must.Get(json.Marshal(map[string]string{"repo": shop.Dir}))
	var runs []readback.RunID
	for _, name := range []string{"code", "hidden"} {
		runs = append(runs, must.Get(agent.Open(t.Context(), readback.Opening{Contract: name, Key: "k", Params: params})).ID)
	}
	shop.Git("mv", "old.txt", "new.txt")
	shop.Commit("Raise "+markup, "price", "13", "docs/"+markup, "\t"+markup+"\u202e"+strings.Repeat("long", 60)+"\n", "logo.png", "\x00", "test.sh", tests(
		`echo "ok 1 - lists the goods"`, `echo "ok 2 - charges `+markup+` # SKIP"`, `echo "ok 3 - rounds the price"`))
	for _, id := range runs {
		must.Get(agent.Claim(t.Context(), readback.ClaimRequest{Run: id, Status: readback.StatusDone}, 0))
		s.Finished(t, id)
	}

	reviewer := s.Token(t, "reviewer", readback.RoleReviewer)
	page := pagetest.Open(t, reviewer, pageOfRun(runs[0]))
	page.Sees("5 files changed", "1 new commit", "Raise "+markup, "old.txt → new.txt", "docs/"+markup, markup+`\u202elong`, "binary", "2 of 3 tests passed")
	var rows []string
	for _, row := range must.Get(page.Locator(".run-tests tbody tr").All()) {
		rows = append(rows, strings.Join(append(must.Get(row.Locator("code").AllInnerTexts()), must.Get(row.Locator("td:not(:first-child)").AllInnerTexts())...), "|"))
	}
	if got, want := strings.Join(rows, "\n"), "charges "+markup+"|pass|fail|skip\nrefunds once|pass|pass|absent\nrounds the price|new|new|pass"; got != want {
		t.Errorf("the tests are\n%s\nwant\n%s", got, want)
	}
	if removed := must.Get(page.Locator(".run-diff del").First().InnerText()); removed != "-12" || must.Get(page.Locator("main img").Count()) > 0 {
		t.Errorf("the first removed line is %q, or a user's markup became a picture", removed)
	}
	page.Audit("run-code")
	visitor := pagetest.Visit(t, reviewer)
	if diff := visitor.Get(must.Get(page.Link("Download the diff").GetAttribute("href"))); diff.Status != http.StatusOK || !strings.Contains(diff.Body, "+13") {
		t.Errorf("the diff: %+v", diff)
	}
	if hidden := visitor.Get(pageOfRun(runs[1])); hidden.Status != http.StatusOK || strings.Contains(hidden.Body, "price") {
		t.Errorf("the page of a sensitive run, without a grant: %+v", hidden)
	}
}
