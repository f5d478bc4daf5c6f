package recipes

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/outside"
	"github.com/readback/readback/internal/testkit/standin/github"
)

// forge sends what Gitea serves as GitHub does (pull requests, reviews and permissions) to a real one, and the rest to the stand-in.
type forge struct {
	*github.Repository
	gitea http.Handler
}

func (f forge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.Contains(r.URL.Path, "/pulls/") || strings.Contains(r.URL.Path, "/collaborators/") {
		f.gitea.ServeHTTP(w, r)
		return
	}
	f.Repository.ServeHTTP(w, r)
}

func TestOnGitea(t *testing.T) {
	gitea := outside.StartGitea(t)
	t.Run("github", func(t *testing.T) { gitHubReviewsOn(t, gitea) })
	t.Run("pull-request", func(t *testing.T) { pullRequestOn(t, gitea) })
}

func caller(t *testing.T, gitea *outside.Gitea) func(method, path string, body object) object {
	return func(method, path string, body object) (reply object) {
		t.Helper()
		if text := gitea.Call(t, method, path, body); len(text) > 0 {
			must.OK(t, json.Unmarshal(text, &reply))
		}
		return reply
	}
}

func gitHubReviewsOn(t *testing.T, gitea *outside.Gitea) {
	const repo = "/repos/" + github.Owner + "/" + github.Name
	call := caller(t, gitea)
	call("POST", "/orgs", object{"username": github.Owner})
	call("POST", "/orgs/"+github.Owner+"/repos", object{"name": github.Name, "auto_init": true, "default_branch": "main"})
	for login, permission := range map[string]string{"reader": "read", "writer": "write"} {
		call("POST", "/admin/users", object{"username": login, "email": login + "@forge.example", "password": rand.Text(), "must_change_password": false})
		call("PUT", repo+"/collaborators/"+login, object{"permission": permission})
	}
	head := call("POST", repo+"/contents/a.txt", object{"content": "YQ==", "new_branch": "work"})["commit"].(object)["sha"].(string)
	call("POST", repo+"/pulls", object{"title": "Add a file", "head": "work", "base": "main"})

	g := shipped()
	g.Pull["number"], g.Branches["main"] = 1, []string{merge}
	g.CheckRuns[head] = []object{checkRun(1, "test", 50, "success")}
	g.CheckRuns[head][0]["head_sha"] = head
	target, err := url.Parse(gitea.URL + "/api/v1")
	must.OK(t, err)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Set("Authorization", "token "+gitea.Token)
	}}
	params := shipping(head)
	params["pull"], params["branch"] = 1, "main"
	r := open(t, render(t, "github", forge{g, proxy})[0], params)

	approve := func(login string) {
		call("POST", repo+"/pulls/1/reviews?sudo="+login, object{"event": "APPROVED", "commit_id": head})
	}
	approve("reader")
	r.want("REFUTED: " + approval)
	approve("writer")
	r.want("REFUTED: merged after the run opened")
	// Gitea refuses a merge until it has looked for conflicts.
	for call("GET", repo+"/pulls/1", nil)["mergeable"] != true {
		time.Sleep(100 * time.Millisecond)
	}
	call("POST", repo+"/pulls/1/merge", object{"Do": "squash"})
	r.want("VERIFIED")
	call("PUT", repo+"/collaborators/writer", object{"permission": "read"})
	r.want("REFUTED: " + approval)
}
