package recipes

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readback/readback/examples"
	"github.com/readback/readback/internal/testkit/gittest"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/outside"
	"github.com/readback/readback/internal/testkit/standin/github"
	"github.com/readback/readback/verifiers"
)

const isOpen, noneFailed, green = "a pull request is open for the commit", "no check failed", "the checks are green"

// newShop has one test, which passes while the file works says so.
func newShop(t *testing.T) gittest.Repo {
	must.BeLong(t)
	return gittest.New(t, "test.sh", `echo 1..1; echo "$(cat works) 1 - it works"`, "works", "ok")
}

func openPullRequest(t *testing.T, shop gittest.Repo, bases map[string]string, owner, token string) *run {
	file := must.Get(must.Get(examples.Find("pull-request")).Render(bases))[0]
	// Gitea's pages are made small, so that one overflows.
	file.Text = []byte(strings.NewReplacer("go test -json ./...", "sh test.sh", "report: go", "report: tap", "limit=50", "limit=3").Replace(string(file.Text)))
	r := open(t, file, object{"repo": shop.Dir, "owner": owner, "name": github.Name, "base": "main"}, func(c *verifiers.Config) {
		c.FileRoots, c.AllowCommands, c.CacheDir = []string{shop.Dir}, []string{shop.Dir}, t.TempDir()
		c.Getenv = func(string) string { return token }
	})
	r.facts.OpenedAt = time.Now()
	return r
}

func TestPullRequestHasEveryCheckOfCode(t *testing.T) {
	text := func(name string) []string {
		return strings.Split(string(must.Get(must.Get(examples.Find(name)).Render(nil))[0].Text), "\n")
	}
	code, pullRequest := text("code"), text("pull-request")
	for _, line := range code[slices.Index(code, "sources:"):] {
		if !slices.Contains(pullRequest, line) && !strings.HasPrefix(strings.TrimSpace(line), "#") {
			t.Errorf("pull-request.yaml lacks %q", line)
		}
	}
}

func TestPullRequestOnGitHub(t *testing.T) {
	shop, g := newShop(t), &github.Repository{}
	host, api := httptest.NewServer(shop.Bare().Handler("/acme/shop.git")), httptest.NewServer(g)
	defer host.Close()
	defer api.Close()
	r := openPullRequest(t, shop, map[string]string{"git": host.URL, "api": api.URL}, github.Owner, github.Token)
	shop.Git("checkout", "--quiet", "-b", "work")
	head := shop.Commit("Add a feature", "feature", "new")
	pull := func(number int, sha, base, state string) object {
		return object{"id": number, "number": number, "state": state, "head": object{"sha": sha}, "base": object{"ref": base}}
	}
	// What decides is on the second page of each list.
	ready := func() {
		g.Pulls = []object{pull(1, other, "main", "open"), pull(2, head, "release", "open"), pull(3, head, "main", "open")}
		g.CheckRuns = map[string][]object{head: {checkRun(1, "lint", 50, "success"), checkRun(2, "docs", 50, "skipped"), checkRun(3, "test", 50, "success")}}
		g.WorkflowRuns = map[string][]object{head: {workflowRun(50, 1, "pull_request", 1)}}
		g.Statuses = map[string][]object{head: {{"context": "a", "state": "success"}, {"context": "b", "state": "success"}, {"context": "c", "state": "success"}}}
		g.Hidden = false
	}
	g.Do(ready)
	r.want("REFUTED: the commit is pushed")
	shop.Git("push", "--quiet", "origin", "work")
	r.catchesFaults()

	for name, c := range map[string]struct {
		change func()
		want   string
	}{
		"statuses alone":      {func() { g.CheckRuns, g.WorkflowRuns = nil, nil }, "VERIFIED"},
		"check runs alone":    {func() { g.Statuses = nil }, "VERIFIED"},
		"no pull request":     {func() { g.Pulls = nil }, "REFUTED: " + isOpen},
		"closed":              {func() { g.Pulls[2]["state"] = "closed" }, "REFUTED: " + isOpen},
		"a check run failed":  {func() { g.CheckRuns[head][2]["conclusion"] = "failure" }, "REFUTED: " + noneFailed},
		"a status failed":     {func() { g.Statuses[head][2]["state"] = "error" }, "REFUTED: " + noneFailed},
		"failed and passed":   {func() { g.CheckRuns[head] = append(g.CheckRuns[head], checkRun(0, "test", 40, "failure")) }, "UNKNOWN: " + green},
		"cancelled":           {func() { g.CheckRuns[head][2]["conclusion"] = "cancelled" }, "UNKNOWN: " + green},
		"a check run running": {func() { g.CheckRuns[head][2]["status"], g.CheckRuns[head][2]["conclusion"] = "in_progress", nil }, "UNKNOWN: " + green},
		"a job yet to begin":  {func() { g.WorkflowRuns[head][0]["conclusion"] = nil }, "UNKNOWN: " + green},
		"a status pending":    {func() { g.Statuses[head][2]["state"] = "pending" }, "UNKNOWN: " + green},
		"no checks yet":       {func() { g.CheckRuns, g.WorkflowRuns, g.Statuses = nil, nil, nil }, "UNKNOWN: " + green},
		"every check skipped": {func() { g.CheckRuns[head], g.Statuses = g.CheckRuns[head][1:2], nil }, "REFUTED: " + green},
		"no access":           {func() { g.Hidden = true }, "UNKNOWN: bad_status"},
	} {
		t.Run(name, func(t *testing.T) {
			g.Do(func() { ready(); c.change() })
			(&run{t, r.contract, r.verifier, r.facts}).want(c.want)
		})
	}

	g.Do(ready)
	shop.Write("feature", "newer")
	r.want("REFUTED: all of it is committed")
	head = shop.Commit("Break it", "works", "not ok")
	shop.Git("push", "--quiet", "origin", "work")
	r.want("REFUTED: " + isOpen)
	g.Do(ready)
	r.want("REFUTED: no test broke")
	if writes := g.Writes(); len(writes) > 0 {
		t.Errorf("the stand-in was sent %v", writes)
	}
}

func pullRequestOn(t *testing.T, gitea *outside.Gitea) {
	const name = outside.GiteaOwner + "/" + github.Name
	shop, call := newShop(t), caller(t, gitea)
	call("POST", "/user/repos", object{"name": github.Name, "private": true, "default_branch": "main"})
	push := func(refs ...string) {
		shop.Git(append([]string{"-c", "http.extraHeader=Authorization: token " + gitea.Token, "push", "--quiet", gitea.URL + "/" + name + ".git"}, refs...)...)
	}
	push("main")
	must.Eventually(t, "Gitea has taken the push in", func() bool { return call("GET", "/repos/"+name, nil)["empty"] == false })
	bases := map[string]string{"git": gitea.URL, "api": gitea.URL + "/api/v1"}
	r := openPullRequest(t, shop, bases, outside.GiteaOwner, gitea.Token)
	head := shop.Commit("Add a feature", "feature", "new")
	r.want("REFUTED: the commit is pushed")
	push("HEAD:refs/heads/work")
	r.want("REFUTED: " + isOpen)
	call("POST", "/repos/"+name+"/pulls", object{"title": "Add a feature", "head": "work", "base": "main"})
	r.want("UNKNOWN: " + green)

	report := func(check int, state string) {
		call("POST", "/repos/"+name+"/statuses/"+head, object{"context": fmt.Sprint("check ", check), "state": state})
	}
	for check := range 2 {
		report(check, "success")
	}
	r.want("VERIFIED")
	report(0, "failure")
	r.want("REFUTED: " + noneFailed)
	report(0, "pending")
	r.want("UNKNOWN: " + green)
	report(0, "success")
	r.want("VERIFIED")
	report(2, "success") // the page is now full
	r.want("UNKNOWN: " + green)
	report(3, "success")
	r.want("UNKNOWN: incomplete")
	call("PATCH", "/repos/"+name+"/pulls/1", object{"state": "closed"})
	r.want("REFUTED: " + isOpen)
	openPullRequest(t, shop, bases, outside.GiteaOwner, "no-such-token").want("UNKNOWN: auth")
}
