package snapshot

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/readback/readback/internal/testkit/gittest"
	"github.com/readback/readback/internal/testkit/must"
)

func newStore(tb testing.TB) *Store { return must.Get(Open(tb.TempDir())) }

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestASnapshotIsTheTreeThatGitWouldCommitAndChecksOutTheSame(t *testing.T) {
	t.Parallel()
	s, r := newStore(t), gittest.New(t)
	if tree := must.Get(s.Take(t.Context(), r.Dir)); tree != emptyTree {
		t.Errorf("an empty folder is %s", tree)
	}
	r.Write("a.txt", "one\n", "deep/er/b", "", "deep.txt", "x", "run.sh", "#!/bin/sh\n", "odd \"name\"\\\n\ttü", "odd", "-:x", strings.Repeat("long\n", 40_000))
	must.OK(t, os.Chmod(r.Path("run.sh"), 0o755))
	must.OK(t, os.Symlink("../a.txt", r.Path("deep/link")))
	tree := must.Get(s.Take(t.Context(), r.Dir))
	r.Commit("All")
	same(t, "the tree", string(tree), r.Git("rev-parse", "HEAD^{tree}"))

	copied := gittest.At(t, filepath.Join(t.TempDir(), "copy"))
	must.OK(t, s.Checkout(t.Context(), tree, copied.Dir))
	copied.Git("init", "--quiet")
	copied.Commit("Copy")
	same(t, "the copy's tree", copied.Git("rev-parse", "HEAD^{tree}"), string(tree))

	r.Git("rm", "-r", "--quiet", ".")
	same(t, "the tree of a folder that was emptied", must.Get(s.Take(t.Context(), r.Dir)), emptyTree)
	same(t, "its paths", len(must.Get(s.Paths(t.Context(), emptyTree))), 0)
}

func TestDiffGivesStatusOldNameAndLines(t *testing.T) {
	t.Parallel()
	poem := "one\ntwo\nthree\nfour\nfive\nsix\n"
	s, r := newStore(t), gittest.New(t, "edit", "a\nb\n", "gone", "x\n", "old", poem, "mode", "m", ".gitattributes", "* -diff\n")
	from := must.Get(s.Take(t.Context(), r.Dir))
	r.Git("rm", "--quiet", "gone", "old")
	r.Write("edit", "a\nc\nd\n", "new\tname", poem+"seven\n", ":picture", "\x00\x01")
	must.OK(t, os.Chmod(r.Path("mode"), 0o755))
	to := must.Get(s.Take(t.Context(), r.Dir))
	same(t, "the changes", must.Get(s.Diff(t.Context(), from, to)), []Change{
		{Path: ":picture", OldPath: ":picture", Status: Added, Binary: true},
		{Path: "edit", OldPath: "edit", Status: Modified, Added: 2, Removed: 1},
		{Path: "gone", OldPath: "gone", Status: Deleted, Removed: 1},
		{Path: "mode", OldPath: "mode", Status: Modified},
		{Path: "new\tname", OldPath: "old", Status: Renamed, Added: 1},
	})

	patch, cut, err := s.Patch(t.Context(), from, to, 1<<20)
	if err != nil || cut || !strings.Contains(patch, " a\n-b\n+c\n+d\n") {
		t.Errorf("the patch, cut %v, %v:\n%s", cut, err, patch)
	}
	short, cut, err := s.Patch(t.Context(), from, to, 100)
	if err != nil || !cut || len(short) > 100 || !strings.HasPrefix(patch, short) || !strings.HasSuffix(short, "\n") {
		t.Errorf("the short patch, cut %v, %v:\n%s", cut, err, short)
	}
}

func TestOverlayPutsBackMatchingPaths(t *testing.T) {
	t.Parallel()
	s, r := newStore(t), gittest.New(t, "code", "old", "a_test", "old", "b_test", "old", "dir/c_test", "old", "d_test", "old")
	opening := must.Get(s.Take(t.Context(), r.Dir))
	r.Git("rm", "-r", "--quiet", "b_test", "dir", "d_test")
	r.Write("code", "new", "a_test", "new", "e_test", "new", "more", "new", "d_test/file", "new")
	must.OK(t, os.Symlink("/elsewhere", r.Path("dir")))
	frozen := must.Get(s.Overlay(t.Context(), must.Get(s.Take(t.Context(), r.Dir)), opening, func(path string) bool { return strings.HasSuffix(path, "_test") }))
	want := gittest.New(t, "code", "new", "more", "new", "a_test", "old", "b_test", "old", "dir/c_test", "old", "d_test", "old")
	same(t, "the tree", string(frozen), want.Git("rev-parse", "HEAD^{tree}"))
}

func TestATreeOfAnotherStoreIsMissing(t *testing.T) {
	t.Parallel()
	r, s := gittest.New(t, "a", "a"), newStore(t)
	theirs := must.Get(newStore(t).Read(t.Context(), Folder{Path: r.Dir, Roots: []string{r.Dir}}, nil))
	_, diffed := s.Diff(t.Context(), theirs.Tree, theirs.Tree)
	_, read := s.Read(t.Context(), Folder{Path: r.Dir, Roots: []string{r.Dir}}, &theirs)
	for _, err := range []error{diffed, read, s.Checkout(t.Context(), theirs.Tree, t.TempDir())} {
		if !errors.Is(err, ErrMissing) {
			t.Errorf("got %v", err)
		}
	}
}

func TestUpdateGivesWhatCheckoutGives(t *testing.T) {
	t.Parallel()
	s, r := newStore(t), gittest.New(t, "same", "1", "edit", "1", "was/a/folder", "1", "file", "1", "gone/too", "1")
	from, dir := must.Get(s.Take(t.Context(), r.Dir)), gittest.At(t, t.TempDir())
	must.OK(t, s.Checkout(t.Context(), from, dir.Dir))
	r.Git("rm", "-r", "--quiet", "was", "file", "gone")
	r.Write("edit", "2", "was", "2", "file/now", "2")
	to := must.Get(s.Take(t.Context(), r.Dir))
	must.OK(t, s.Update(t.Context(), dir.Dir, from, to))
	same(t, "what is at the top", len(must.Get(os.ReadDir(dir.Dir))), 4)
	dir.Git("init", "--quiet")
	same(t, "the tree", must.Get(s.Take(t.Context(), dir.Dir)), to)
}

func TestPruningDropsWhatIsUnusedAndKeepsTheRestWhole(t *testing.T) {
	t.Parallel()
	s, r, now := newStore(t), gittest.New(t, "shared", "shared"), time.Now()
	take := func(text string, daysAgo int) Tree {
		r.Write("own", text)
		tree, then := must.Get(s.Take(t.Context(), r.Dir)), now.AddDate(0, 0, -daysAgo)
		must.OK(t, os.Chtimes(s.path(treeRefs, string(tree)), then, then))
		return tree
	}
	has := func(tree Tree) bool {
		_, err := s.git.run(t.Context(), "cat-file", "-e", string(tree)+":own")
		return err == nil
	}
	trees := []Tree{take("today", 0), take("last week", 5), take("last month", 30)}
	for i, daysAgo := range []int{0, 5} { // taking the next snapshot used each
		then := now.AddDate(0, 0, -daysAgo)
		must.OK(t, os.Chtimes(s.path(treeRefs, string(trees[i])), then, then))
	}
	must.Get(s.Empty(t.Context()))
	done := must.Get(s.use(t.Context()))
	must.OK(t, s.Prune(t.Context(), now, 0))
	done()
	same(t, "while in use", has(trees[2]), true)
	must.OK(t, s.Prune(t.Context(), now, MaxStoreBytes))
	same(t, "by age", []bool{has(trees[0]), has(trees[1]), has(trees[2])}, []bool{true, true, false})
	must.OK(t, s.Prune(t.Context(), now, 0))
	same(t, "twice in a day", has(trees[1]), true)
	must.OK(t, os.Remove(s.path("pruned")))
	must.OK(t, s.Prune(t.Context(), now, 0))
	same(t, "by size", []bool{has(trees[0]), has(trees[1])}, []bool{true, false})
	must.OK(t, s.Checkout(t.Context(), trees[0], t.TempDir()))
	same(t, "the pruned tree, taken again", must.Get(s.Take(t.Context(), r.Dir)), trees[2])
	must.OK(t, s.Checkout(t.Context(), trees[2], t.TempDir()))
}

func TestReadersShareAStore(t *testing.T) {
	t.Parallel()
	dir, r := t.TempDir(), gittest.New(t, "a", "a", "b/c", "c")
	want := Tree(r.Git("rev-parse", "HEAD^{tree}"))
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			if tree, err := must.Get(Open(dir)).Take(t.Context(), r.Dir); tree != want || err != nil {
				t.Errorf("got %s, %v", tree, err)
			}
		})
	}
	readers.Wait()
}
