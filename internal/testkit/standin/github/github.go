// Package github stands in for the GitHub REST API of one repository, after its documentation.
package github

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readback/readback/internal/testkit/standin/rest"
)

// The repository, and the token that may read it.
const (
	Owner = "acme"
	Name  = "shop"
	Token = "sample-github-token"
)

const byName, byID = "/repos/" + Owner + "/" + Name + "/", "/repositories/1000/"

// Repository is an http.Handler. While it serves, change it only within Do.
type Repository struct {
	rest.Desk
	Pull    rest.Object
	Reviews []rest.Object
	// Pulls are what the list of pull requests has, open or not.
	Pulls []rest.Object
	// Permissions are by login. Anyone else may read.
	Permissions map[string]string
	// CheckRuns, WorkflowRuns and Statuses are by commit, and Branches lists each branch's commits.
	CheckRuns, WorkflowRuns, Statuses map[string][]rest.Object
	Branches                          map[string][]string
	// Deployments and their statuses, by the deployment's id, come newest first.
	Deployments        []rest.Object
	DeploymentStatuses map[string][]rest.Object

	// Hidden answers 404, as to a token without access. Renamed redirects to the repository's id.
	Hidden, Renamed bool
	// ThrottledFrom is the first page of a list that is answered with 403. Zero is none.
	ThrottledFrom int
	// OnePage gives each list whole, with no Link, as GitHub does for one that fits the page that was asked for.
	OnePage bool
}

func (g *Repository) ServeHTTP(w http.ResponseWriter, r *http.Request) { g.Serve(w, r, g.read) }

func (g *Repository) read(header http.Header, r *http.Request) (int, any) {
	for name, value := range map[string]string{
		"Cache-Control": "private, max-age=60, s-maxage=60", "X-GitHub-Media-Type": "github.v3; format=json", "X-GitHub-Request-Id": "0400:1A2B",
		"X-GitHub-Api-Version-Selected": r.Header.Get("X-GitHub-Api-Version"), "X-Accepted-GitHub-Permissions": "contents=read", "X-OAuth-Scopes": "repo",
		"GitHub-Authentication-Token-Expiration": "2031-01-01 00:00:00 UTC", "X-RateLimit-Limit": "5000", "X-RateLimit-Used": "7",
	} {
		header.Set(name, value)
	}
	path, named := strings.CutPrefix(r.URL.Path, byName)
	path = strings.TrimPrefix(path, byID)
	switch {
	case r.Header.Get("Authorization") != "Bearer "+Token:
		return http.StatusUnauthorized, rest.Object{"message": "Bad credentials"}
	case g.ThrottledFrom > 0 && rest.PageNumber(r) >= g.ThrottledFrom:
		header.Set("X-RateLimit-Remaining", "0")
		header.Set("X-RateLimit-Reset", strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10))
		return http.StatusForbidden, rest.Object{"message": "API rate limit exceeded"}
	case g.Renamed && named:
		header.Set("Location", byID+path+"?"+r.URL.RawQuery)
		return http.StatusMovedPermanently, rest.Object{"message": "Moved Permanently"}
	}
	// Later pages are under the repository's id, whatever path the first had.
	body := g.resource(path, r, func(all []rest.Object) []rest.Object {
		if g.OnePage {
			return append([]rest.Object{}, all...)
		}
		return rest.Page(header, r, byID+path, all)
	})
	if body == nil || g.Hidden {
		header.Del("Link")
		return http.StatusNotFound, rest.Object{"message": "Not Found"}
	}
	return http.StatusOK, body
}

func (g *Repository) resource(path string, r *http.Request, page func([]rest.Object) []rest.Object) any {
	kind, after, _ := strings.Cut(path, "/")
	id, part, _ := strings.Cut(after, "/")
	pull := fmt.Sprint("pulls/", g.Pull["number"])
	switch {
	case path == "pulls":
		state := cmp.Or(r.URL.Query().Get("state"), "open")
		return page(slices.DeleteFunc(slices.Clone(g.Pulls), func(p rest.Object) bool { return state != "all" && p["state"] != state }))
	case path == pull:
		shown := maps.Clone(g.Pull)
		if r.Header.Get("X-GitHub-Api-Version") == "2026-03-10" {
			delete(shown, "merge_commit_sha")
		}
		return shown
	case path == fmt.Sprint("issues/", g.Pull["number"], "/events"):
		return page(g.events())
	case kind == "collaborators" && part == "permission":
		return rest.Object{"permission": cmp.Or(g.Permissions[id], "read"), "user": rest.Object{"login": id}}
	case path == "actions/runs":
		runs := g.WorkflowRuns[r.URL.Query().Get("head_sha")]
		return rest.Object{"total_count": len(runs), "workflow_runs": page(runs)}
	case path == pull+"/reviews":
		return page(g.Reviews)
	case kind == "commits" && part == "check-runs":
		return rest.Object{"total_count": len(g.CheckRuns[id]), "check_runs": page(g.CheckRuns[id])}
	case kind == "commits" && part == "status":
		return rest.Object{
			"sha": id, "state": combined(g.Statuses[id]), "total_count": len(g.Statuses[id]), "statuses": page(g.Statuses[id]),
			"repository": rest.Object{"id": 1000, "name": Name}, "url": r.URL.Path, "commit_url": byName + "commits/" + id,
		}
	case kind == "compare":
		return g.compare(after)
	case path == "deployments":
		return page(slices.DeleteFunc(slices.Clone(g.Deployments), func(d rest.Object) bool {
			return r.URL.Query().Has("environment") && d["environment"] != r.URL.Query().Get("environment")
		}))
	case kind == "deployments" && part == "statuses":
		return page(g.DeploymentStatuses[id])
	}
	return nil
}

// events has the merge, if there was one, on its second page.
func (g *Repository) events() []rest.Object {
	events := []rest.Object{{"id": 1, "event": "labeled", "commit_id": nil}, {"id": 2, "event": "review_requested", "commit_id": nil}}
	if g.Pull["merged"] == true {
		events = append(events, rest.Object{"id": 3, "event": "merged", "commit_id": g.Pull["merge_commit_sha"]})
	}
	return events
}

func (g *Repository) compare(span string) any {
	branch, commit, _ := strings.Cut(span, "...")
	commits, exists := g.Branches[branch]
	switch i := slices.Index(commits, commit); {
	case !exists:
		return nil
	case i < 0:
		return rest.Object{"status": "diverged", "total_commits": 1, "commits": []rest.Object{{"sha": commit}}}
	case i < len(commits)-1:
		return rest.Object{"status": "behind", "total_commits": 0, "commits": []rest.Object{}}
	}
	return rest.Object{"status": "identical", "total_commits": 0, "commits": []rest.Object{}}
}

// combined is pending for a commit that has no status at all.
func combined(statuses []rest.Object) string {
	has := func(state string) bool {
		return slices.ContainsFunc(statuses, func(s rest.Object) bool { return s["state"] == state })
	}
	switch {
	case has("failure") || has("error"):
		return "failure"
	case has("pending") || len(statuses) == 0:
		return "pending"
	}
	return "success"
}
