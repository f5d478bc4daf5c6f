package recipes

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/internal/testkit/standin/github"
	"github.com/readback/readback/lineage/prov"
)

// The commit and its merge are those of the recorded pull request.
const (
	commit = "ec26c3e57ca3a959ca5aad62de7213c562f8c821"
	merge  = "c4295bd74fb0f4fda03689c3df3f2803b658fd85"
	other  = "1111111111111111111111111111111111111111"
)

const approval, healthy = "approved, with no request for changes", "every deployment of the merge is healthy"

func shipping(commit string) object {
	return object{"owner": github.Owner, "repo": github.Name, "pull": 2, "commit": commit, "branch": "release/1", "environment": "production"}
}

// review is by user7, who may write, user8, who is an admin, or another, who may only read.
func review(minute, user int, state, commit string) object {
	return object{
		"id": minute, "user": object{"id": user, "login": fmt.Sprint("user", user), "type": "User"}, "state": state, "commit_id": commit,
		"author_association": "MEMBER", "submitted_at": fmt.Sprintf("2026-03-02T09:%02d:00Z", minute),
	}
}

func appReview(state string) object {
	r := review(6, 0, state, commit)
	r["user"] = object{"id": 0, "login": "helper[bot]", "type": "Bot"}
	return r
}

func checkRun(id int, name string, suite int, conclusion string) object {
	return object{"id": id, "name": name, "check_suite": object{"id": suite}, "head_sha": commit, "status": "completed", "conclusion": conclusion, "pull_requests": []object{{"number": 2}}}
}

const runsURL = "https://code.example/acme/shop/actions/runs/"

// workflowRun has the id of its check suite.
func workflowRun(id, workflow int, event string, attempt int) object {
	return object{
		"id": id, "check_suite_id": id, "workflow_id": workflow, "event": event, "run_attempt": attempt, "conclusion": "success", "html_url": fmt.Sprint(runsURL, id),
	}
}

func deployment(id int, sha, task, environment string) object {
	return object{"id": id, "sha": sha, "task": task, "environment": environment}
}

// shipped has a second page in each list, and what decides is on it.
func shipped() *github.Repository {
	return &github.Repository{
		Pull: object{
			"id": 900, "number": 2, "state": "closed", "merged": true, "merged_at": "2026-03-02T09:30:00Z", "merge_commit_sha": merge,
			"head": object{"sha": commit}, "base": object{"ref": "release/1"},
		},
		Reviews:      []object{review(1, 7, "CHANGES_REQUESTED", other), review(2, 7, "CHANGES_REQUESTED", commit), review(3, 7, "APPROVED", commit), review(4, 7, "COMMENTED", commit)},
		Permissions:  map[string]string{"user7": "write", "user8": "admin"},
		CheckRuns:    map[string][]object{commit: {checkRun(1, "lint", 50, "success"), checkRun(2, "docs", 50, "skipped"), checkRun(3, "test", 50, "success")}},
		WorkflowRuns: map[string][]object{commit: {workflowRun(50, 1, "pull_request", 1)}, merge: {workflowRun(60, 1, "push", 2)}},
		Statuses:     map[string][]object{commit: {{"id": 1, "state": "success"}, {"id": 2, "state": "success"}, {"id": 3, "state": "success"}}},
		Branches:     map[string][]string{"release/1": {merge, other}},
		Deployments: []object{
			deployment(15, other, "deploy", "staging"), deployment(12, merge, "deploy", "production"),
			deployment(11, merge, "deploy", "production"), deployment(9, other, "deploy", "production"),
		},
		DeploymentStatuses: map[string][]object{
			"12": {{"id": 10, "state": "success"}, {"id": 9, "state": "in_progress"}, {"id": 8, "state": "queued"}},
			"11": {{"id": 7, "state": "failure", "log_url": runsURL + "60/job/1"}},
		},
	}
}

func TestGitHub(t *testing.T) {
	type repo = *github.Repository
	const checks, newest, failed = "the check runs on this commit passed", "the merge is the newest deployment", "no task's last deployment failed"
	// earlier adds a job of a run that came before the one that passed.
	earlier := func(name, conclusion string, workflow int, event string) func(repo) {
		return func(g repo) {
			g.CheckRuns[commit] = append(g.CheckRuns[commit], checkRun(0, name, 40, conclusion))
			g.WorkflowRuns[commit] = append(g.WorkflowRuns[commit], workflowRun(40, workflow, event, 1))
		}
	}
	// migrated adds a later deployment of the merge, for another task, that succeeded.
	migrated := func(change func(repo)) func(repo) {
		return func(g repo) {
			change(g)
			g.Deployments = slices.Insert(g.Deployments, 0, deployment(16, merge, "deploy:migrations", "production"))
			g.DeploymentStatuses["16"] = []object{{"id": 30, "state": "success"}}
		}
	}
	reviewed := func(r object) func(repo) { return func(g repo) { g.Reviews = append(g.Reviews, r) } }
	deployed := func(state string) func(repo) {
		return func(g repo) {
			g.DeploymentStatuses["12"] = slices.Insert(g.DeploymentStatuses["12"], 0, object{"id": 20, "state": state})
		}
	}
	for name, c := range map[string]struct {
		change func(repo)
		want   string
	}{
		"renamed": {func(g repo) { g.Renamed = true }, "VERIFIED"},
		"fields that no check reads": {func(g repo) {
			owner := object{"id": 4, "login": "acme", "followers_url": "https://code.example/users/acme/followers"}
			maps.Copy(g.Pull, object{"commits": 3, "labels": []object{{"name": "bug"}}, "milestone": nil, "user": owner, "_links": object{"self": object{"href": "/2"}}})
			for _, run := range g.CheckRuns[commit] {
				maps.Copy(run, object{"app": object{"owner": owner, "events": []string{"push"}}, "output": object{"title": nil, "annotations_count": 0}})
			}
		}, "VERIFIED"},
		"ten deployments on one page": {func(g repo) {
			g.OnePage = true
			for id := range 7 {
				g.Deployments = append(g.Deployments, deployment(id, other, "deploy", "production"))
			}
		}, "VERIFIED"},
		"no statuses":                      {func(g repo) { g.Statuses = nil }, "VERIFIED"},
		"an objection dismissed":           {reviewed(review(5, 8, "DISMISSED", commit)), "VERIFIED"},
		"no access":                        {func(g repo) { g.Hidden = true }, "UNKNOWN: bad_status"},
		"throttled":                        {func(g repo) { g.ThrottledFrom = 1 }, "UNKNOWN: throttled"},
		"throttled on page 2":              {func(g repo) { g.ThrottledFrom = 2 }, "UNKNOWN: throttled"},
		"closed but not merged":            {func(g repo) { g.Pull["merged"], g.Pull["merged_at"] = false, nil }, "REFUTED: merged after the run opened"},
		"merged earlier":                   {func(g repo) { g.Pull["merged_at"] = "2026-03-02T08:59:59Z" }, "REFUTED: merged after the run opened"},
		"another head":                     {func(g repo) { g.Pull["head"] = object{"sha": other} }, "REFUTED: the pull request brings this commit to the branch"},
		"pushed off the branch":            {func(g repo) { g.Branches["release/1"] = []string{other} }, "REFUTED: on the branch"},
		"no review":                        {func(g repo) { g.Reviews = nil }, "REFUTED: " + approval},
		"an older commit approved":         {func(g repo) { g.Reviews = []object{review(1, 7, "APPROVED", other)} }, "REFUTED: " + approval},
		"approval withdrawn":               {reviewed(review(5, 7, "CHANGES_REQUESTED", commit)), "REFUTED: " + approval},
		"a second reviewer's no":           {reviewed(review(5, 8, "CHANGES_REQUESTED", commit)), "REFUTED: " + approval},
		"approved after the merge":         {func(g repo) { g.Reviews = []object{review(31, 7, "APPROVED", commit)} }, "REFUTED: " + approval},
		"a member who only reads approved": {func(g repo) { g.Permissions = nil }, "REFUTED: " + approval},
		"one who only reads objected":      {reviewed(review(5, 9, "CHANGES_REQUESTED", commit)), "VERIFIED"},
		"a no to an older commit stands":   {reviewed(review(0, 8, "CHANGES_REQUESTED", other)), "REFUTED: " + approval},
		"an app approved too":              {reviewed(appReview("APPROVED")), "VERIFIED"},
		"only an app approved":             {func(g repo) { g.Reviews = []object{appReview("APPROVED")} }, "UNKNOWN: " + approval},
		"an app objected":                  {reviewed(appReview("CHANGES_REQUESTED")), "UNKNOWN: " + approval},
		"cancelled and superseded":         {earlier("test", "cancelled", 1, "push"), "VERIFIED"},
		"failed and run anew":              {earlier("test", "failure", 1, "pull_request"), "VERIFIED"},
		"failed for another trigger":       {earlier("test", "failure", 1, "push"), "REFUTED: no check run failed"},
		"cancelled in another workflow":    {earlier("test", "cancelled", 2, "pull_request"), "REFUTED: no check run failed"},
		"cancelled, then skipped":          {earlier("docs", "cancelled", 1, "pull_request"), "UNKNOWN: " + checks},
		"a sibling job failed":             {func(g repo) { g.WorkflowRuns[merge][0]["conclusion"] = "failure" }, "UNKNOWN: " + healthy},
		"a sibling job still runs":         {func(g repo) { g.DeploymentStatuses["11"] = []object{{"id": 7, "state": "in_progress"}} }, "UNKNOWN: " + healthy},
		"a sibling job was retired": {func(g repo) {
			g.DeploymentStatuses["11"] = []object{{"id": 11, "state": "inactive"}, {"id": 7, "state": "success"}}
		}, "VERIFIED"},
		"two tasks succeeded":             {migrated(func(repo) {}), "VERIFIED"},
		"another task succeeded later":    {migrated(deployed("failure")), "REFUTED: " + failed},
		"only another task ran":           {migrated(func(g repo) { g.Deployments = g.Deployments[3:] }), "UNKNOWN: " + newest},
		"rolled back before another task": {migrated(func(g repo) { g.Deployments[0]["environment"] = "production" }), "UNKNOWN: " + newest},
		"no check runs at all":            {func(g repo) { g.CheckRuns = nil }, "UNKNOWN: " + checks},
		"another commit checked":          {func(g repo) { g.CheckRuns = map[string][]object{other: g.CheckRuns[commit]} }, "UNKNOWN: " + checks},
		"a failure on page 2":             {func(g repo) { g.CheckRuns[commit][2]["conclusion"] = "timed_out" }, "REFUTED: no check run failed"},
		"a check still runs":              {func(g repo) { c := g.CheckRuns[commit][2]; c["status"], c["conclusion"] = "in_progress", nil }, "UNKNOWN: " + checks},
		"a bad status on page 2":          {func(g repo) { g.Statuses[commit][2]["state"] = "error" }, "REFUTED: the statuses on this commit passed"},
		"a pending status":                {func(g repo) { g.Statuses[commit][2]["state"] = "pending" }, "UNKNOWN: the statuses on this commit passed"},
		"never deployed":                  {func(g repo) { g.Deployments = g.Deployments[3:] }, "REFUTED: " + newest},
		"rolled back":                     {func(g repo) { g.Deployments[0]["environment"] = "production" }, "UNKNOWN: " + newest},
		"failed after success":            {deployed("failure"), "REFUTED: " + failed},
		"inactive":                        {deployed("inactive"), "UNKNOWN: " + healthy},
		"not yet started":                 {func(g repo) { g.DeploymentStatuses = nil }, "UNKNOWN: " + healthy},
		"merged as the run opened": {func(g repo) {
			g.Pull["merged_at"], g.Reviews = "2026-03-02T09:00:00Z", []object{review(0, 7, "APPROVED", commit)}
		}, "UNKNOWN: merged after the run opened"},
	} {
		t.Run(name, func(t *testing.T) {
			g := shipped()
			c.change(g)
			open(t, render(t, "github", g)[0], shipping(commit)).want(c.want)
		})
	}
	file := render(t, "github", shipped())[0]
	open(t, file, shipping(commit)).catchesFaults()
	open(t, file, shipping(strings.ToUpper(commit))).want("VERIFIED")
	older := file
	older.Text = []byte(strings.Replace(string(file.Text), `"2026-03-10"`, `"2022-11-28"`, 1))
	open(t, older, shipping(commit)).want("VERIFIED")
	open(t, file, shipping(commit[:7])).want("UNKNOWN: requirement")
}

func recorded[T any](t *testing.T, name string) (v T) {
	t.Helper()
	text, err := os.ReadFile("../../../shared/data/github/" + name)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("GitHub's recordings are not in ../shared/data/github")
	}
	must.OK(t, errors.Join(err, json.Unmarshal(text, &v)))
	return v
}

func TestGitHubRecordings(t *testing.T) {
	payload := func(file, field string) object { return recorded[object](t, file)[field].(object) }
	try := func(want string, change func(*github.Repository)) {
		t.Helper()
		g := shipped()
		change(g)
		open(t, render(t, "github", g)[0], shipping(commit)).want(want)
	}
	try("REFUTED: merged after the run opened", func(g *github.Repository) { g.Pull = payload("pull_request.closed.json", "pull_request") })
	try("VERIFIED", func(g *github.Repository) {
		g.Pull = payload("pull_request.closed.json", "pull_request")
		g.Pull["merged"], g.Pull["merged_at"], g.Pull["base"].(object)["ref"] = true, "2026-03-02T09:30:00Z", "release/1"
		g.CheckRuns[commit] = []object{payload("check_run.completed.json", "check_run")}
	})
	try("UNKNOWN: "+healthy, func(g *github.Repository) {
		d := payload("deployment_status.gh-pages.json", "deployment")
		d["sha"], d["environment"] = merge, "production"
		g.Deployments = []object{d}
		g.DeploymentStatuses["145988746"] = []object{payload("deployment_status.gh-pages.json", "deployment_status")}
	})
	try("REFUTED: the statuses on this commit passed", func(g *github.Repository) {
		exchanges := recorded[[]object](t, "create-status.json")
		g.Statuses[commit] = nil
		for _, status := range exchanges[len(exchanges)-1]["response"].(object)["statuses"].([]any) {
			g.Statuses[commit] = append(g.Statuses[commit], status.(object))
		}
	})
}

func TestGitHubIsOneChain(t *testing.T) {
	s, g := servertest.Start(t, withSecrets), shipped()
	s.Apply(t, render(t, "github", g)[0].Text)
	run, err := s.Admin.Open(t.Context(), readback.Opening{Contract: "github", Key: "ship", Params: encode(t, shipping(commit))})
	must.OK(t, err)
	g.Do(func() { g.Pull["merged_at"] = run.OpenedAt.Add(time.Second).UTC().Format(time.RFC3339) })
	_, err = s.Admin.Claim(t.Context(), readback.ClaimRequest{Run: run.ID, Status: readback.StatusDone}, 0)
	must.OK(t, err)
	if run = s.Finished(t, run.ID); *run.Verdict != readback.Verified {
		t.Fatalf("%s: %s", run.Verdict, run.Summary)
	}
	prefix := "evidence:" + string(run.ID) + "/after/"
	want := []string{
		"check_runs < pull", "deployment_statuses < deployments", "deployment_statuses < merge", "landed < merge", "landed < pull",
		"merge < pull", "reviewers < reviews", "reviews < pull", "statuses < pull", "workflows < merge", "workflows < pull",
	}
	for _, path := range []string{client.RunPath(run.ID, "/graph"), "/v1/lineage?id=github/ship", "/v1/lineage?direction=down&id=" + prefix + "pull"} {
		graph, err := client.Get[prov.Graph](t.Context(), s.Admin, path)
		must.OK(t, err)
		var got []string
		for _, e := range graph.Edges {
			if e.From.Kind() == prov.KindEvidence && e.To.Kind() == prov.KindEvidence && e.Basis == prov.Observed {
				got = append(got, strings.ReplaceAll(string(e.From+" < "+e.To), prefix, ""))
			}
		}
		if strings.Contains(path, "down") {
			want = slices.Delete(want, 1, 2)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}
