package git_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/testkit/gittest"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/git"
	"github.com/readback/readback/verifiers/rungs"
)

const token = "sample-git-token"

func text(source string, checks ...string) []byte {
	text := "name: t\nsources:\n  repo: " + source + "\nchecks:\n"
	for i, expect := range checks {
		text += fmt.Sprintf("  - {name: c%d, expect: %q}\n", i, expect)
	}
	return []byte(text)
}

type run struct {
	*testing.T
	verifier *verifiers.Verifier
	source   string
	facts    contract.Facts
	opening  contract.Opening
}

func newVerifier(t *testing.T, roots ...string) *verifiers.Verifier {
	v := verifiers.New(verifiers.Config{FileRoots: roots, CacheDir: t.TempDir(), Getenv: func(string) string { return token }})
	t.Cleanup(v.Close)
	return v
}

func open(t *testing.T, v *verifiers.Verifier, source string) *run {
	r := &run{T: t, verifier: v, source: source}
	c := must.Get(rungs.Format.Parse("t.yaml", text(source, "repo != null")))
	r.facts.Before = v.ReadBefore(t.Context(), c, r.facts)
	r.facts.Claim, r.opening.Sources = &readback.Claim{Status: readback.StatusDone}, r.facts.Before
	return r
}

// want takes "pass", "fail", or an unresolved source's reason and some of its detail.
func (r *run) want(want string, checks ...string) readback.Judgement {
	r.Helper()
	c := must.Get(rungs.Format.Parse("t.yaml", text(r.source, checks...)))
	j := c.JudgeRun(r.facts, r.opening, r.verifier.Read(r.Context(), c, r.facts))
	reason, detail, _ := strings.Cut(want, ": ")
	if e := j.Sources[0]; !e.Resolved {
		if string(e.Reason) != reason || !strings.Contains(e.Detail, detail) {
			r.Errorf("unresolved (%s): %s; want %s", e.Reason, e.Detail, want)
		}
		return j
	}
	for _, k := range j.Checks {
		if got := map[bool]string{true: "pass"}[k.Result == readback.Pass] + map[bool]string{true: "fail"}[k.Result == readback.Fail]; got != want {
			r.Errorf("%s: %s; want %s of %s", k.Expect, k.Detail, want, j.Sources[0].Value)
		}
	}
	return j
}

func TestAFolder(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, "a.go", "one\n", "old.go", "moved\n")
	repo.Write("draft", "there at opening")
	r := open(t, newVerifier(t, repo.Dir), `{git: {folder: .}}`)
	if j := r.want("fail", "size(repo.changes) > 0", "repo.clean"); j.Verdict != readback.Refuted || j.Lagging {
		t.Errorf("with nothing done: %s, lagging %v", j.Verdict, j.Lagging)
	}
	r.want("pass", "repo.changes == [] && repo.commits == [] && repo.tree == repo.opening_tree")

	repo.Git("mv", "old.go", "new.go")
	head := repo.Commit("Mend it", "a.go", "two\nthree\n")
	j := r.want("pass",
		"repo.head == '"+head+"' && repo.branch == 'main' && repo.clean && repo.opening_head == before.repo.head",
		"repo.commits.map(c, c.subject) == ['Mend it']",
		"repo.changes.map(c, [c.status, c.old_path, c.path, string(c.added), string(c.removed)].join(' ')) == ['modified a.go a.go 2 1', 'renamed old.go new.go 0 0']",
		"repo.changes.all(c, c.path.endsWith('.go'))")
	e := j.Sources[0]
	if j.Verdict != readback.Verified || e.Location != repo.Dir || len(e.Attachments) != 1 || e.Attachments[0].Name != git.DiffName || !strings.Contains(string(e.Attachments[0].Data), "-one\n+two\n") {
		t.Errorf("%s on %+v", j.Verdict, e)
	}

	repo.Git("update-ref", "refs/remotes/origin/main", "HEAD")
	r.want("incomplete: add its `url:`", "repo.pushed")
	repo.Write(".git/info/exclude", "hidden", "hidden", "x")
	r.want("incomplete: whether the folder is clean", "repo.clean")
	r.want("fail", "repo.changes.all(c, c.path.endsWith('.go'))")

	r.verifier = newVerifier(t, repo.Dir)
	r.want("incomplete: another worker", "repo.changes == []")
}

func TestChangesAreUnknownWithoutTheOpening(t *testing.T) {
	t.Parallel()
	root := gittest.At(t, t.TempDir())
	r := open(t, newVerifier(t, root.Dir), `{git: {folder: later}}`)
	root.Git("init", "--quiet", "later")
	r.want("incomplete: could not be read when the run opened", "repo.changes == []")
	r.want("pass", "repo.head == null && repo.clean")

	r = open(t, r.verifier, r.source)
	must.OK(t, os.Rename(root.Path("later"), root.Path("first")))
	root.Git("init", "--quiet", "second")
	must.OK(t, os.Symlink("second", root.Path("later")))
	r.want("incomplete: was not read when the run opened", "repo.changes == []")
}

func TestEachOfSeveralFoldersHasItsOwnOpening(t *testing.T) {
	t.Parallel()
	a, b := gittest.New(t, "a", "a"), gittest.New(t, "b", "b")
	r := open(t, newVerifier(t, a.Dir, b.Dir), fmt.Sprintf(`{for_each: "['%s', '%s']", vars: {dir: item}, git: {folder: "{dir}"}}`, a.Dir, b.Dir))
	b.Write("c", "c")
	r.want("pass", "repo.map(r, r.changes.map(c, c.path)) == [[], ['c']]")
}

func TestFoldersThatMayNotBeRead(t *testing.T) {
	t.Parallel()
	repo, other := gittest.New(t, "in/a", "a"), t.TempDir()
	for _, c := range []struct {
		source, want string
		roots        []string
	}{
		{`{git: {folder: ` + repo.Dir + `}}`, "auth: name one with --file-root", nil},
		{`{git: {folder: ` + repo.Dir + `}}`, "auth: not under a folder", []string{other}},
		{`{git: {folder: .}}`, "incomplete: write the path in full", []string{repo.Dir, other}},
		{`{git: {folder: in}}`, "wrong_type: not the top of a git repository", []string{repo.Dir}},
		{`{git: {folder: none}}`, "unreachable: no such file", []string{repo.Dir}},
		{`{vars: {v: "'..'"}, git: {folder: "in/{v}"}}`, `incomplete: ".."`, []string{repo.Dir}},
	} {
		open(t, newVerifier(t, c.roots...), c.source).want(c.want, "repo.clean")
	}
}

func TestKeysThatAreRefused(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]string{
		`ref: main`:                                              "needs a folder or a url",
		`folder: ~/shop`:                                         "write the path in full",
		`folder: "${secret:S}"`:                                  "cannot have a secret",
		`folder: ., ref: main`:                                   "for a url alone",
		`folder: ., token: "${secret:S}"`:                        "no url to send them to",
		`url: "https://a.example/r", token: plain`:               "must be a secret",
		`url: "ext::sh -c true"`:                                 "http",
		`url: "file:///srv/r.git"`:                               "http",
		`url: "git@a.example:acme/shop.git"`:                     "http",
		`url: "https://user:word@a.example/r"`:                   "url",
		`url: "https://${secret:S}/r"`:                           "url",
		`url: "https://a.example/r", headers: {Host: b.example}`: "cannot be set",
		`url: "https://a.example/r", token: "${secret:S}", headers: {authorization: x}`: "keep one",
	} {
		if _, err := rungs.Format.Parse("t.yaml", text("{git: {"+keys+"}}", "repo.clean")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", keys, err)
		}
	}
}

// forge serves a repository to those who have the token, unless another handler stands in its way.
type forge struct {
	url string
	mu  sync.Mutex
	by  http.HandlerFunc
	git http.Handler
}

func (f *forge) answerBy(h http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.by = h
}

func serve(t *testing.T, bare gittest.Repo) *forge {
	f := &forge{git: bare.Handler("/shop.git")}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		by := f.by
		f.mu.Unlock()
		if _, password, _ := r.BasicAuth(); password != token {
			w.WriteHeader(http.StatusUnauthorized)
		} else if by != nil {
			by(w, r)
		} else {
			f.git.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(site.Close)
	f.url = site.URL + "/shop.git"
	return f
}

func (f *forge) source(more string) string {
	return `{git: {url: "` + f.url + `", token: "${secret:GIT}", ` + more + `}}`
}

func TestARemoteBranch(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, "a", "one\n")
	f, v := serve(t, repo.Bare()), newVerifier(t)
	trunk, branch := open(t, v, f.source("")), open(t, v, f.source("ref: fix"))
	main := repo.Commit("Another's work", "b", "b")
	repo.Git("push", "--quiet", "origin", "main")
	trunk.want("pass", "repo.head == '"+main+"' && repo.branch == 'main' && repo.changes.map(c, c.path) == ['b']")
	branch.want("pass", "repo.head == null && !repo.pushed && repo.changes == [] && repo.commits == []")

	repo.Git("checkout", "--quiet", "-b", "fix", "HEAD~")
	head := repo.Commit("Mend it", "a", "two\n")
	repo.Git("tag", "--annotate", "--message=First", "v1")
	repo.Git("push", "--quiet", "origin", "fix", "v1")
	j := branch.want("pass", "repo.head == '"+head+"' && repo.branch == 'fix' && repo.pushed && repo.clean",
		"repo.commits.map(c, c.subject) == ['Mend it'] && repo.changes.map(c, c.path) == ['a']")
	if e := j.Sources[0]; e.Location != f.url || e.Fresh != readback.FreshDirect {
		t.Errorf("%+v", e)
	}
	for _, ref := range []string{"v1", head} {
		open(t, newVerifier(t), f.source("ref: "+ref)).want("pass", "repo.head == '"+head+"' && repo.branch == null && repo.pushed")
	}

	again := open(t, v, f.source("ref: fix"))
	repo.Git("push", "--quiet", "origin", ":fix")
	again.want("incomplete: no such branch", "repo.changes == []")
	open(t, v, f.source("ref: "+head)).want("fail", "repo.pushed")
}

func TestOnlyTheRemoteSaysWhatIsPushed(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, "a", "one\n")
	f := serve(t, repo.Bare())
	f.answerBy(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	r := open(t, newVerifier(t, repo.Dir), f.source("folder: ."))
	r.want("bad_status: 502", "repo.pushed")
	f.answerBy(nil)
	repo.Commit("Mend it", "a", "two\n")
	repo.Git("update-ref", "refs/remotes/origin/main", "HEAD")
	r.want("pass", "!repo.pushed && size(repo.changes) == 1")
	repo.Git("push", "--quiet", "origin", "HEAD:refs/heads/other")
	r.want("pass", "repo.pushed")
	repo.Commit("More")
	repo.Git("push", "--quiet", "origin", "HEAD:refs/heads/other")
	repo.Git("checkout", "--quiet", "HEAD~")
	r.want("pass", "repo.pushed")
	// The store still has the commit, but the remote no longer does.
	repo.Git("push", "--quiet", "origin", ":other")
	r.want("fail", "repo.pushed")
}

func TestARemoteIsHeldToTheRulesOfHTTP(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, "a", "one\n")
	f := serve(t, repo.Bare())
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	open(t, newVerifier(t), `{git: {url: "`+f.url+`"}}`).want("auth: 401", "repo.clean")
	const advertisement = "application/x-git-upload-pack-advertisement"
	for want, answer := range map[string]http.HandlerFunc{
		"redirected: 302":       func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere.URL, http.StatusFound) },
		"wrong_type: text/html": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Sign in</html>") },
		"bad_status: 404":       http.NotFound,
		"stale: a cache":        func(w http.ResponseWriter, r *http.Request) { w.Header().Set("X-Cache", "HIT"); f.git.ServeHTTP(w, r) },
		"incomplete: broke off": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", advertisement)
			w.Header().Set("Content-Length", "100")
		},
		"unreachable: remote error": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", advertisement)
			echo := "ERR " + token + " " + r.Header.Get("Authorization")
			fmt.Fprintf(w, "%04x%s", len(echo)+4, echo)
		},
		"pass": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Has("_") {
				r.Header.Del("Git-Protocol") // as a server of the first protocol does
				f.git.ServeHTTP(w, r)
			} else {
				w.Header().Set("Age", "600")
			}
		},
	} {
		f.answerBy(answer)
		kept := string(must.Get(json.Marshal(open(t, newVerifier(t), f.source("")).want(want, "repo.branch == 'main'"))))
		if strings.Contains(kept, token) || strings.Contains(kept, base64.StdEncoding.EncodeToString([]byte("x-access-token:"+token))) {
			t.Errorf("the token was kept: %s", kept)
		}
	}

	f.answerBy(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	hasty := verifiers.New(verifiers.Config{CacheDir: t.TempDir(), PageTimeout: 50 * time.Millisecond, Getenv: func(string) string { return token }})
	defer hasty.Close()
	open(t, hasty, f.source("")).want("unreachable: was silent", "repo.clean")
}
