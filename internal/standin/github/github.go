// Package github stands in for the GitHub REST API of one repository, after its documentation.
package github

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readback/readback/internal/standin/rest"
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
	// CheckRuns and Statuses are by commit, and Branches lists each branch's commits.
	CheckRuns, Statuses map[string][]rest.Object
	Branches            map[string][]string
	// Deployments and their statuses, by the deployment's id, come newest first.
	Deployments        []rest.Object
	DeploymentStatuses map[string][]rest.Object

	// Hidden answers 404, as to a token without access. Renamed redirects to the repository's id.
	Hidden, Renamed bool
	// ThrottledFrom is the first page of a list that is answered with 403. Zero is none.
	ThrottledFrom int
}

func (g *Repository) ServeHTTP(w http.ResponseWriter, r *http.Request) { g.Serve(w, r, g.read) }

func (g *Repository) read(header http.Header, r *http.Request) (int, any) {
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
	body := g.resource(path, r, func(all []rest.Object) []rest.Object { return rest.Page(header, r, byID+path, all) })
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
	case path == pull:
		return g.Pull
	case path == pull+"/reviews":
		return page(g.Reviews)
	case kind == "commits" && part == "check-runs":
		return rest.Object{"total_count": len(g.CheckRuns[id]), "check_runs": page(g.CheckRuns[id])}
	case kind == "commits" && part == "status":
		return rest.Object{"sha": id, "state": combined(g.Statuses[id]), "total_count": len(g.Statuses[id]), "statuses": page(g.Statuses[id])}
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
