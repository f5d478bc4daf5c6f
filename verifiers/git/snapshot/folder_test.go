package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/readback/readback/internal/testkit/gittest"
	"github.com/readback/readback/internal/testkit/must"
)

func read(tb testing.TB, s *Store, r gittest.Repo, opening *State) State {
	tb.Helper()
	state, err := s.Read(tb.Context(), Folder{Path: r.Dir, Roots: []string{r.Dir}}, opening)
	must.OK(tb, err)
	return state
}

// describe gives the changes since opening, and whether the folder is clean.
func describe(t *testing.T, s *Store, opening, now State) string {
	t.Helper()
	var words []string
	for _, c := range must.Get(s.Diff(t.Context(), opening.Tree, now.Tree)) {
		words = append(words, fmt.Sprintf("%s %s", c.Status, c.Path))
	}
	switch {
	case now.Clean == nil:
		words = append(words, "in doubt")
	case *now.Clean:
		words = append(words, "clean")
	default:
		words = append(words, "dirty")
	}
	return strings.Join(words, ", ")
}

func addSubmodule(t *testing.T, r gittest.Repo) {
	r.Git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", gittest.New(t, "lib.go", "one").Dir, "sub")
	r.Git("config", "submodule.sub.ignore", "all")
	r.Git("commit", "--quiet", "--all", "--message=Add")
}

func TestNothingHidesAChange(t *testing.T) {
	t.Parallel()
	type step = func(*testing.T, gittest.Repo)
	write := func(files ...string) step { return func(_ *testing.T, r gittest.Repo) { r.Write(files...) } }
	git := func(args ...string) step { return func(_ *testing.T, r gittest.Repo) { r.Git(args...) } }
	commit := func(files ...string) step { return func(_ *testing.T, r gittest.Repo) { r.Commit("More", files...) } }
	remove := func(name string) step {
		return func(t *testing.T, r gittest.Repo) { must.OK(t, os.RemoveAll(r.Path(name))) }
	}
	crlf := []step{commit(".gitattributes", "a text eol=crlf\n"), remove("a"), git("checkout", "a")}
	s := newStore(t)
	for name, c := range map[string]struct {
		before, during []step
		want           string
	}{
		"an ignored file":         {nil, []step{write("x.log", "x", "out/y", "y")}, "clean"},
		"a test runner's cache":   {nil, []step{write(".pytest_cache/.gitignore", "*", ".pytest_cache/v/x", "x")}, "clean"},
		"a commit":                {nil, []step{commit("a", "two\n")}, "modified a, clean"},
		"only the index":          {nil, []step{write("a", "two\n"), git("add", "a"), write("a", "one\n")}, "dirty"},
		".gitignore edited":       {nil, []step{commit(".gitignore", "*.log\nnew\nhid/\n"), write("new", "x", "hid/den", "x")}, "modified .gitignore, added hid/den, added new, in doubt"},
		".gitignore hides itself": {nil, []step{write("dir/.gitignore", "*", "dir/x", "x")}, "added dir/.gitignore, added dir/x, in doubt"},
		"info/exclude edited":     {nil, []step{write(".git/info/exclude", "new", "new", "x")}, "added new, in doubt"},
		"info/exclude at opening": {[]step{write(".git/info/exclude", "new")}, []step{write("new", "x")}, "clean"},
		"excludesFile set":        {nil, []step{write(".git/x", "new", "new", "x"), git("config", "core.excludesFile", ".git/x")}, "added new, dirty"},
		"a rule withdrawn":        {nil, []step{commit(".gitignore", "", "x.log", "x")}, "modified .gitignore, added x.log, clean"},
		"tracked and ignored":     {[]step{write("out/kept", "1"), git("add", "-f", "out/kept"), commit()}, []step{write("out/kept", "2", "out/other", "x")}, "modified out/kept, dirty"},
		"added by force":          {nil, []step{write("x.log", "x"), git("add", "-f", "x.log")}, "added x.log, dirty"},
		"no longer tracked":       {[]step{write("x.log", "1"), git("add", "-f", "x.log"), commit()}, []step{git("rm", "--cached", "x.log"), commit("x.log", "2")}, "modified x.log, in doubt"},
		"assume-unchanged":        {nil, []step{git("update-index", "--assume-unchanged", "a"), write("a", "two\n")}, "modified a, dirty"},
		"skip-worktree":           {nil, []step{git("update-index", "--skip-worktree", "a"), write("a", "two\n")}, "modified a, dirty"},
		"skip-worktree, removed":  {nil, []step{git("update-index", "--skip-worktree", "a"), remove("a")}, "deleted a, in doubt"},
		"a split index":           {[]step{git("update-index", "--split-index")}, []step{commit("b", "x")}, "added b, clean"},
		"packed refs, detached":   {[]step{git("gc", "--quiet")}, []step{git("checkout", "--quiet", "--detach")}, "clean"},
		"another work tree set":   {nil, []step{git("config", "core.worktree", t.TempDir()), write("a", "two\n")}, "modified a, dirty"},
		"a mode, unheeded by git": {nil, []step{git("config", "core.fileMode", "false"), func(t *testing.T, r gittest.Repo) { must.OK(t, os.Chmod(r.Path("a"), 0o755)) }}, "modified a, in doubt"},
		"a replaced commit":       {nil, []step{commit("a", "two\n"), git("replace", "HEAD~", "HEAD"), git("update-ref", "HEAD", "HEAD~")}, "modified a, dirty"},
		"a submodule at rest":     {[]step{addSubmodule}, nil, "clean"},
		"a submodule edited":      {[]step{addSubmodule}, []step{write("sub/lib.go", "two")}, "modified sub/lib.go, dirty"},
		"a submodule moved on":    {[]step{addSubmodule}, []step{git("-C", "sub", "commit", "--allow-empty", "--message=On")}, "dirty"},
		"a submodule removed":     {[]step{addSubmodule}, []step{remove("sub")}, "deleted sub/lib.go, dirty"},
		"a nested repository":     {nil, []step{git("init", "--quiet", "in"), write("in/x", "x", "in/.git/info/exclude", "*")}, "added in/x, dirty"},
		"line ends by attribute":  {crlf, nil, "clean"},
		"line ends changed":       {crlf, []step{write("a", "one\n")}, "modified a, clean"},
		"text under an attribute": {crlf, []step{write("a", "two\r\n")}, "modified a, dirty"},
		"a filter":                {[]step{commit(".gitattributes", "a filter=lfs\n")}, []step{write("a", "two\n")}, "modified a, in doubt"},
		"a pipe":                  {nil, []step{remove("a"), func(t *testing.T, r gittest.Repo) { must.OK(t, syscall.Mkfifo(r.Path("a"), 0o600)) }}, "deleted a, dirty"},
		"a file becomes a folder": {nil, []step{remove("a"), commit("a/b", "other")}, "deleted a, added a/b, clean"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := gittest.New(t, "a", "one\n", ".gitignore", "*.log\nout/\n")
			for _, do := range c.before {
				do(t, r)
			}
			opening := read(t, s, r, nil)
			for _, do := range c.during {
				do(t, r)
			}
			same(t, "the folder", describe(t, s, opening, read(t, s, r, &opening)), c.want)
		})
	}
}

func TestAnEditThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	t.Parallel()
	s, r := newStore(t), gittest.New(t, "a", "0")
	then := must.Get(os.Stat(r.Path("a"))).ModTime()
	must.Eventually(t, "the file's stamp is trusted", func() bool {
		read(t, s, r, nil)
		return s.lastListing(r.Dir).Files[0].Stamp != stamp{}
	})
	for _, text := range []string{"1", "2", "3"} {
		opening := read(t, s, r, nil)
		r.Write("a", text)
		must.OK(t, os.Chtimes(r.Path("a"), then, then))
		same(t, "after "+text, describe(t, s, opening, read(t, s, r, &opening)), "modified a, dirty")
	}
}

func TestAStampWithinTheClocksGrainIsNotTrusted(t *testing.T) {
	t.Parallel()
	now := time.Unix(1000, 500_000_000)
	for ago, want := range map[time.Duration]bool{-time.Hour: false, 4 * time.Millisecond: false, time.Second: true, 1500 * time.Millisecond: false, 3500 * time.Millisecond: true} {
		same(t, "a change "+ago.String()+" ago", stamp{Changed: now.Add(-ago).UnixNano()}.isSettled(now), want)
	}
	// A file that changes after the walk began is always within the grain.
	s, r := newStore(t), gittest.New(t, "a", "0")
	w := &walk{top: r.Dir, now: rules{}}
	must.Get(s.take(t.Context(), w, listing{}, time.Now().Add(-time.Hour)))
	same(t, "its stamp", s.lastListing(r.Dir).Files[0].Stamp, stamp{})
}

func TestHeadBranchAndCommits(t *testing.T) {
	t.Parallel()
	s, r := newStore(t), gittest.New(t)
	opening := read(t, s, r, nil)
	same(t, "with no commit", []string{opening.Head, opening.Branch, describe(t, s, opening, opening)}, []string{"", "main", "clean"})
	first := r.Commit("First\n\nBecause.", "a", "a")
	r.Git("checkout", "--quiet", "-b", "fix/it")
	second := r.Commit("Second")
	now := read(t, s, r, &opening)
	same(t, "later", []string{now.Head, now.Branch, describe(t, s, opening, now)}, []string{second, "fix/it", "added a, clean"})
	if c := now.Commits; len(c) != 2 || c[0].ID != second || c[1] != (Commit{first, "First", "First\n\nBecause.", "Agent", "agent@example.com", c[1].At}) || time.Since(c[1].At) > time.Hour {
		t.Errorf("the commits: %+v", c)
	}

	r.Git("commit", "--quiet", "--amend", "--allow-empty", "--message=Again")
	same(t, "commits after an amendment", len(read(t, s, r, &now).Commits), 1)
	must.OK(t, os.Remove(r.Path(".git/objects/"+second[:2]+"/"+second[2:])))
	same(t, "commits since a head that is gone", read(t, s, r, &now).Commits, []Commit(nil))
	r.Write(".git/refs/heads/fix/it", second)
	if _, err := s.Take(t.Context(), r.Dir); err == nil {
		t.Error("a head that cannot be read passed for no commit")
	}
}

func TestOtherLayoutsOfARepository(t *testing.T) {
	t.Parallel()
	s, main := newStore(t), gittest.New(t, "a", "a")
	linked := gittest.At(t, filepath.Join(t.TempDir(), "linked"))
	main.Git("worktree", "add", "--quiet", "-b", "side", linked.Dir)
	sha256 := gittest.At(t, t.TempDir())
	sha256.Git("init", "--quiet", "--object-format=sha256", "--initial-branch=side")
	for _, r := range []gittest.Repo{linked, sha256} {
		opening := read(t, s, r, nil)
		head := r.Commit("Work", "b", "b")
		now := read(t, s, r, &opening)
		same(t, r.Dir, []any{now.Head, now.Branch, len(now.Commits), describe(t, s, opening, now)}, []any{head, "side", 1, "added b, clean"})
	}
}

func TestAReadingStaysWithinItsBounds(t *testing.T) {
	t.Parallel()
	s, outside := newStore(t), gittest.New(t, "secret", "outside")
	r := gittest.New(t, "a", "a")
	r.Write("data/key", "private")
	must.OK(t, os.Symlink(outside.Dir, r.Path("folder")))
	must.OK(t, os.Symlink(outside.Path("secret"), r.Path("file")))
	readAt := func(path string) (State, error) {
		return s.Read(t.Context(), Folder{Path: path, Roots: []string{r.Dir}, Private: []string{r.Path("data")}}, nil)
	}
	tree := must.Get(readAt(r.Dir)).Tree
	same(t, "the paths", must.Get(s.Paths(t.Context(), tree)), []string{"a", "file", "folder"})
	outside.Write("secret", "changed")
	same(t, "the tree after a change behind its links", must.Get(readAt(r.Dir)).Tree, tree)

	r.Write("pointer/.git", "gitdir: "+outside.Path(".git"))
	r.Git("clone", "--quiet", "--shared", outside.Dir, "borrower")
	r.Git("init", "--quiet", "data/inner")
	r.Git("init", "--quiet", "hard")
	must.OK(t, os.Link(r.Path("data/key"), r.Path("hard/key")))
	for _, path := range []string{outside.Dir, outside.Path("none"), r.Path("folder"), r.Path("folder/none"), r.Path("pointer"), r.Path("borrower"), r.Path("data/inner"), r.Path("hard")} {
		if _, err := readAt(path); !errors.Is(err, ErrForbidden) {
			t.Errorf("%s: %v", path, err)
		}
	}
	r.Write("plain/x", "x")
	if _, err := readAt(r.Path("plain")); !errors.Is(err, ErrNoRepository) {
		t.Errorf("a folder within a repository: %v", err)
	}
}

// fingerprint has every file's bytes and time.
func fingerprint(dir string) map[string]string {
	all := map[string]string{}
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, _ error) error {
		text, _ := os.ReadFile(name)
		all[name] = fmt.Sprint(must.Get(entry.Info()).ModTime(), text)
		return nil
	})
	return all
}

func TestAReadingRunsNothingAndChangesNothing(t *testing.T) {
	s, r, tools := newStore(t), gittest.New(t, "a", "one\n", "b", "one\n", ".gitattributes", "a filter=x diff=x\nb diff=x\n"), gittest.At(t, t.TempDir())
	addSubmodule(t, r)
	r.Git("update-index", "--split-index")
	opening := read(t, s, r, nil)
	r.Commit("More", "c", "c")
	r.Write("a", "two\n", "b", "two\n")

	program, ran := tools.Path("program"), tools.Path("ran")
	script := []byte("#!/bin/sh\necho \"$0 $*\" >>" + ran + "\n")
	must.OK(t, os.WriteFile(program, script, 0o755))
	config := strings.ReplaceAll(`[core]
fsmonitor = RUN
pager = RUN
sshCommand = RUN
alternateRefsCommand = RUN
[filter "x"]
clean = RUN
smudge = RUN
[diff]
external = RUN
[diff "x"]
textconv = RUN
[pager]
log = RUN
[log]
showSignature = true
[gpg]
program = RUN
[credential]
helper = RUN
[submodule "sub"]
update = !RUN
[protocol "ext"]
allow = always
[remote "origin"]
url = ext::RUN
promisor = true
`, "RUN", program)
	tools.Write("included", config, ".gitconfig", config)
	for _, dir := range []string{".git", ".git/modules/sub"} {
		own := string(must.Get(os.ReadFile(r.Path(dir + "/config"))))
		r.Write(dir+"/config", own+config+"[include]\npath = "+tools.Path("included")+"\n", dir+"/hooks/.keep", "")
		for _, hook := range []string{"post-index-change", "reference-transaction", "post-checkout", "pre-auto-gc"} {
			must.OK(t, os.WriteFile(r.Path(dir+"/hooks/"+hook), script, 0o755))
		}
	}
	t.Setenv("HOME", tools.Dir)
	t.Setenv("GIT_EXTERNAL_DIFF", program)
	t.Setenv("GIT_INDEX_FILE", r.Path(".git/index"))

	before := fingerprint(r.Dir)
	now := read(t, s, r, &opening)
	same(t, "the folder", describe(t, s, opening, now), "modified a, modified b, added c, dirty")
	_, _, err := s.Patch(t.Context(), opening.Tree, now.Tree, 1<<20)
	must.OK(t, errors.Join(err, s.Checkout(t.Context(), now.Tree, t.TempDir())))
	same(t, "the repository", fingerprint(r.Dir), before)

	// An object that is missing would be fetched from the promisor.
	tree := gittest.At(t, r.Dir).Git("rev-parse", "HEAD^{tree}")
	must.OK(t, os.Rename(r.Path(".git/objects/"+tree[:2]+"/"+tree[2:]), tools.Path("tree")))
	if _, err := s.Read(t.Context(), Folder{Path: r.Dir, Roots: []string{r.Dir}}, nil); err == nil {
		t.Error("a head without its tree was read")
	}
	if text, err := os.ReadFile(ran); err == nil {
		t.Fatalf("Readback ran:\n%s", text)
	}
	must.OK(t, os.Rename(tools.Path("tree"), r.Path(".git/objects/"+tree[:2]+"/"+tree[2:])))
	r.Git("status")
	if _, err := os.Stat(ran); err != nil {
		t.Error("git itself runs nothing here, so this test shows nothing")
	}
}

func TestTheUsersOwnIgnoreRulesHold(t *testing.T) {
	s, r, home := newStore(t), gittest.New(t), gittest.At(t, t.TempDir())
	r.Write("a", "", "b", "")
	t.Setenv("HOME", home.Dir)
	t.Setenv("XDG_CONFIG_HOME", "")
	home.Write(".config/git/ignore", "a")
	same(t, "in their usual place", must.Get(s.Paths(t.Context(), read(t, s, r, nil).Tree)), []string{"b"})
	home.Write(".gitconfig", "[core]\nexcludesFile = ~/rules\n", "rules", "b")
	same(t, "where the settings name them", must.Get(s.Paths(t.Context(), read(t, s, r, nil).Tree)), []string{"a"})
}

// A prompt waits for this.
func BenchmarkRead20000Files(b *testing.B) {
	s, r := newStore(b), gittest.New(b)
	for i := range 20_000 {
		r.Write(fmt.Sprintf("part%d/package%d/file%d.go", i/1000, i/20, i), strings.Repeat(fmt.Sprintf("// line of file %d\n", i), 100))
	}
	r.Commit("All", ".gitignore", "*.log\n/build/\nnode_modules/\n")
	r.Git("gc", "--quiet")
	opening := read(b, s, r, nil)
	edit := func() { r.Write("part0/package0/file0.go", time.Now().String()) }
	for _, c := range []struct {
		name string
		once func()
	}{
		{"unchanged", func() { must.Get(s.Take(b.Context(), r.Dir)) }},
		{"one file edited", func() { edit(); must.Get(s.Take(b.Context(), r.Dir)) }},
		{"one file edited, with clean", func() { edit(); read(b, s, r, nil) }},
		{"at a claim", func() { edit(); read(b, s, r, &opening) }},
		{"first sight", func() { must.Get(newStore(b).Take(b.Context(), r.Dir)) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			began := processorTime()
			for b.Loop() {
				c.once()
			}
			b.ReportMetric((processorTime()-began).Seconds()*1000/float64(b.N), "cpu-ms/op")
		})
	}
}

// processorTime counts git's too, and depends less than the clock on what else the machine does.
func processorTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage)
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}
