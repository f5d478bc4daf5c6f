package terminal

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit/gittest"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/verifiers/git"
	"github.com/readback/readback/verifiers/git/snapshot"
)

func TestCodeShowsChangedTestsAndTheDiffAsText(t *testing.T) {
	repo, store := gittest.New(t, "kind", "file\n", "z", "old\n"), must.Get(snapshot.Open(t.TempDir()))
	from := must.Get(store.Take(t.Context(), repo.Dir))
	must.OK(t, errors.Join(os.Remove(repo.Path("kind")), os.Symlink("z", repo.Path("kind"))))
	repo.Write("lock", strings.Repeat("x\n", 500), "z", "\tnew\x1b[2J\ndiff --git a/x b/x\n")
	to := must.Get(store.Take(t.Context(), repo.Dir))
	patch, _, err := store.Patch(t.Context(), from, to, 1<<20)
	must.OK(t, err)
	stored := map[string]string{
		"repo":                string(must.Get(json.Marshal(git.Value{Changes: must.Get(store.Diff(t.Context(), from, to))}))),
		"repo" + git.DiffName: patch,
	}
	run := readback.Run{ID: "r1", Sources: []readback.Evidence{
		{Name: "repo", Rung: git.Name, Resolved: true, Attachments: []readback.Attachment{{Name: git.DiffName}}},
		{Name: "lost", Rung: git.Name, Resolved: true},
		{Name: "tests", Rung: "command", Resolved: true, Value: []byte(`{"tree": "abc", "to_review": [{"name": "Bent", "why": "it was edited"}], "results": [
			{"name": "Same", "then": "pass", "frozen": "pass", "result": "pass"},
			{"name": "Fixed", "then": "fail", "frozen": "pass", "result": "pass"},
			{"name": "Bent", "then": "pass", "frozen": "fail", "result": "pass", "why": "got 1,\n\u001b want 2"}]}`)},
	}}
	var out strings.Builder
	Code(&out, run, func(source, attachment string) ([]byte, error) {
		if text, ok := stored[source+attachment]; ok {
			return []byte(text), nil
		}
		return nil, errors.New("it is damaged")
	})
	want := fmt.Sprintf(`
Tests (tests)
  3 of 3 tests passed on tree abc. 2 results changed since the run opened.
  pass → pass (fail as first written)  Bent
                                       got 1, \x1b want 2
  fail → pass                          Fixed
  to review                            Bent: it was edited

Changes (repo)
  3 files changed, with 503 lines added and 2 removed.
  modified kind (+1 -1)
    @@ -1 +0,0 @@
    -file
    @@ -0,0 +1 @@
    +z
    \ No newline at end of file
  added lock (+500 -0)
    @@ -0,0 +1,500 @@
%s    … 362 changed lines not shown
  modified z (+2 -1)
    @@ -1 +1,2 @@
    -old
    +    new\x1b[2J
    +diff --git a/x b/x
  The whole diff: readback evidence r1 repo --attachment changes.diff > changes.diff

Notes
  The value of lost could not be had: it is damaged
`, strings.Repeat("    +x\n", 138))
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}
