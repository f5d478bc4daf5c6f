package command_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit/gittest"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/rungs"
)

// These tests are shell scripts that speak TAP, and code.sh is their code.
const (
	shellKeys = "run: sh test.sh, report: tap, frozen: [test.sh]"
	shellTest = ". ./code.sh; echo 1..2; echo ok - other; echo $result - sum"
	good, bad = "result=ok", "result='not ok'"
)

func shellDesk(t *testing.T, keys string, config verifiers.Config, files ...string) *desk {
	return newDesk(t, recipe(keys), config, append([]string{"test.sh", shellTest, "code.sh", good, ".gitignore", "modules\n"}, files...)...)
}

func want(t *testing.T, got verdict, verdict readback.Verdict, says string) {
	t.Helper()
	if got.Verdict != verdict || !strings.Contains(got.said(), says) {
		t.Errorf("got %s, want %s with %q:\n%s\n%s", got.Verdict, verdict, says, got.said(), got.value.Output)
	}
}

// A feed is a pipe from which each trial takes one line, so that a test can decide and count trials.
type feed struct {
	dir  string
	pipe *os.File
}

func newFeed(t *testing.T) feed {
	dir := t.TempDir()
	must.OK(t, syscall.Mkfifo(filepath.Join(dir, "feed"), 0o600))
	f := feed{dir, must.Get(os.OpenFile(filepath.Join(dir, "feed"), os.O_RDWR, 0))}
	t.Cleanup(func() { must.OK(t, f.pipe.Close()) })
	return f
}

func (f feed) desk(t *testing.T, test string) *desk {
	return shellDesk(t, shellKeys, verifiers.Config{Toolchains: []string{f.dir}}, "test.sh", test, "code.sh", "read result < "+f.pipe.Name())
}

func (f feed) give(lines ...string) { must.Get(f.pipe.WriteString(strings.Join(lines, "\n") + "\n")) }

// left gives the lines that no trial took.
func (f feed) left() string {
	f.give("end")
	buffer := make([]byte, 1000)
	return strings.TrimSuffix(string(buffer[:must.Get(f.pipe.Read(buffer))]), "end\n")
}

func TestAnOpeningDoesNotWaitAndEachTreeRunsOnce(t *testing.T) {
	f := newFeed(t)
	d := f.desk(t, shellTest)
	claim := d.open(t) // its tests cannot end yet
	f.give("ok", "ok", "ok", "spare")
	d.Write("a", "1")
	want(t, claim(), readback.Verified, "2 passed")
	claim = d.open(t)
	d.Write("a", "2")
	got := claim()
	want(t, got, readback.Verified, "2 passed")
	if left := f.left(); left != "spare\n" {
		t.Errorf("three trees left %q", left)
	}
	if d.Commit("Work"); got.value.Tree != d.Git("rev-parse", "HEAD^{tree}") || got.evidence.Tree != got.value.Tree {
		t.Errorf("the evidence names %s and %s", got.value.Tree, got.evidence.Tree)
	}
}

func TestChanceNeitherBlamesNorExcuses(t *testing.T) {
	for name, c := range map[string]struct {
		trials []string
		want   readback.Verdict
		says   string
	}{
		"a test that fails and then passes":       {[]string{"ok", "not ok", "ok"}, readback.Unknown, "sum: it is flaky, and was not"},
		"a report that is cut and then whole":     {[]string{"ok", "crash", "ok", "ok"}, readback.Unknown, "it is flaky, and was not"},
		"a test that fails twice":                 {[]string{"ok", "not ok", "not ok"}, readback.Refuted, "broken: sum"},
		"a test that failed by chance at opening": {[]string{"not ok", "ok", "not ok", "not ok"}, readback.Unknown, "flaky at opening"},
		"a test that failed twice at opening":     {[]string{"not ok", "not ok", "not ok"}, readback.Verified, "protects nothing: sum"},
		"no report at opening":                    {[]string{"crash", "crash"}, readback.Unknown, "not known which tests passed at opening"},
		"no report now":                           {[]string{"ok", "crash", "crash", "ok"}, readback.Refuted, "it plans 2 tests, and has 1"},
		"a name that differs each time":           {[]string{"ok 2 a", "ok 2 b", "ok 2 c", "ok 2 d"}, readback.Verified, ""},
		"a name that differs only now":            {[]string{"ok 2 a", "ok 2 b", "ok 2 b", "ok 2 a"}, readback.Refuted, "vanished: a"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeed(t)
			d := f.desk(t, shellTest)
			f.give(c.trials...)
			claim := d.open(t)
			d.Write("a", "1")
			if want(t, claim(), c.want, c.says); f.left() != "" {
				t.Error("a trial was not made")
			}
		})
	}
}

func TestAnAgentMendsItsWorkAndClaimsAgain(t *testing.T) {
	d := shellDesk(t, shellKeys, verifiers.Config{})
	claim := d.open(t)
	d.Write("code.sh", bad)
	got := claim()
	if want(t, got, readback.Refuted, "broken: sum"); got.Lagging || !strings.Contains(got.Checks[1].Detail, "sum") {
		t.Errorf("lagging is %v, and the check says %q", got.Lagging, got.Checks[1].Detail)
	}
	d.Write("code.sh", good+"; trap 'exit 3' EXIT")
	want(t, claim(), readback.Refuted, "no test failed, but it exited with status 3")
	d.Write("code.sh", good+" # mended")
	want(t, claim(), readback.Verified, "2 passed")
	d.Write("readback.yaml", "name: code")
	want(t, claim(), readback.Unknown, "2 passed")
}

func TestTheRecipesOptions(t *testing.T) {
	text := strings.NewReplacer("  # - name", "  - name", "  #   expect", "    expect", "example.com/shop TestRefund", "sum").Replace(recipe(shellKeys))
	d := newDesk(t, text, verifiers.Config{}, "test.sh", shellTest, "code.sh", ". src/code.sh", "src/code.sh", bad)
	claim := d.open(t)
	for _, step := range []struct{ file, text, fails string }{
		{"src/a", "1", "these tests now pass"}, {"src/code.sh", good, ""}, {"b", "1", "only these paths changed"},
	} {
		d.Write(step.file, step.text)
		failed := ""
		for _, check := range claim().Checks {
			if check.Result != readback.Pass {
				failed += check.Name
			}
		}
		if failed != step.fails {
			t.Errorf("after %s, %q fails; want %q", step.file, failed, step.fails)
		}
	}
}

func TestOnlyAnOpeningsTreeLeavesItsMarkOnTheCache(t *testing.T) {
	const look = good + "; grep -rs . $GOCACHE $CARGO_TARGET_DIR $PYTHONPYCACHEPREFIX -h; ls -d made $HOME/made $TMPDIR/made 2> /dev/null; true"
	d := shellDesk(t, shellKeys, verifiers.Config{}, "code.sh", good+`; echo first > $GOCACHE/a; echo first > $GOCACHE/b
		mkdir -p $PYTHONPYCACHEPREFIX$PWD; echo bytecode > $PYTHONPYCACHEPREFIX$PWD/code.pyc`)
	sees := func(claim func() verdict, code, want string) {
		t.Helper()
		d.Write("code.sh", code)
		if got, _, _ := strings.Cut(claim().value.Output, "1..2"); got != want {
			t.Errorf("a command found %q, want %q", got, want)
		}
	}
	claim := d.open(t)
	sees(claim, good+"; touch $GOCACHE/a made $HOME/made $TMPDIR/made; echo fixed > $GOCACHE/b; mkdir $GOCACHE/c; echo new > $GOCACHE/c/d; chmod 0 $GOCACHE/c", "")
	sees(claim, look, "first\n")
	sees(claim, good+"; echo accepted > $CARGO_TARGET_DIR/e", "")
	sees(d.open(t), look+" # again", "first\naccepted\n")
}

func TestWhatIsInstalledIsWatched(t *testing.T) {
	d := shellDesk(t, shellKeys+", dependencies: [modules]", verifiers.Config{}, "code.sh", ". modules/a/lib.sh; cat modules/.cache/* 2> /dev/null; true")
	for i, c := range []struct {
		does string
		want readback.Verdict
		says string
	}{
		{"mkdir modules/a/__pycache__ modules/.cache; echo 'Bail out!' > modules/.cache/a", readback.Verified, "2 passed"},
		{"cp -p modules/a/lib.sh modules/.cache/old; echo result=ok > modules/a/lib.sh; touch -r modules/.cache/old modules/a/lib.sh", readback.Unknown, "modules/a/lib.sh: the tests use it"},
		{"rm modules/a/other", readback.Unknown, "modules/a: the tests use it"},
		{"mv modules .git/modules", readback.Unknown, "is missing, or is a link"},
		{"rm -r modules; ln -s .git/modules modules", readback.Unknown, "is missing, or is a link"},
	} {
		d.Write("modules/a/lib.sh", good+"\n", "modules/a/other", "1")
		claim := d.open(t)
		if d.Write("a", fmt.Sprint(i)); !d.succeeds(t, c.does) {
			t.Fatalf("%s failed", c.does)
		}
		want(t, claim(), c.want, c.says)
	}
}

func TestTheFirstPackageIsReviewed(t *testing.T) {
	d := shellDesk(t, shellKeys+", dependencies: [modules]", verifiers.Config{})
	claim := d.open(t)
	d.Write("a", "1")
	want(t, claim(), readback.Verified, "2 passed")
	d.Write("modules/lib.sh", good, "code.sh", ". modules/lib.sh")
	want(t, claim(), readback.Unknown, "modules/lib.sh: the tests use it")

	claim = d.open(t)
	must.OK(t, os.RemoveAll(d.Path("modules")))
	d.Write("a", "2")
	d.open(t) // what a later run finds missing was still there for this one
	want(t, claim(), readback.Unknown, "is missing, or is a link")
}

func TestEditsThatPassingTestsCannotShow(t *testing.T) {
	const eachFile = `. ./code.sh; set -- cases/*; echo 1..$#; for file; do . ./$file; done`
	d := shellDesk(t, "run: sh test.sh, report: tap, frozen: [test.sh, cases/]", verifiers.Config{}, "test.sh", eachFile, "cases/sum", "echo $result - sum\n")
	for _, c := range []struct {
		does string
		want readback.Verdict
		says string
	}{
		{"echo '# more' >> cases/sum; echo 'echo ok - new' > cases/new", readback.Verified, "2 passed"},
		{"mv cases/sum cases/moved; mkdir empty; echo empty >> .gitignore", readback.Verified, "1 passed"},
		{"echo 'echo ok - other' > cases/sum", readback.Unknown, "sum: it was removed or renamed"},
		{"echo 'echo ok - sum' > cases/sum", readback.Unknown, "cases/sum: it is frozen"},
		{"echo 'echo ok - cases/new' > cases/new", readback.Unknown, "cases/new: no test was reported"},
		{"mkdir lib; mv code.sh lib; echo '. lib/code.sh' > code.sh; echo lib/ >> .gitignore", readback.Unknown, "lib: the tests ran with it"},
	} {
		claim := d.open(t)
		if !d.succeeds(t, c.does) {
			t.Fatalf("%s failed", c.does)
		}
		want(t, claim(), c.want, c.says)
		d.Git("reset", "--quiet", "--hard")
		d.Git("clean", "-fdxq")
	}
}

func TestACacheThatAppearsDuringATrialIsNotTrusted(t *testing.T) {
	f := newFeed(t)
	d := shellDesk(t, shellKeys+", dependencies: [modules]", verifiers.Config{Toolchains: []string{f.dir}}, "modules/a", "")
	claim := d.open(t)
	d.Write("code.sh", fmt.Sprintf("%s; touch started; read a < %s; [ -e modules/.cache/a ] && result=ok", bad, f.pipe.Name()))
	got := make(chan verdict, 1)
	go func() { got <- claim() }()
	must.Eventually(t, "the trial has started", func() bool {
		return must.Get(filepath.Glob(filepath.Join(d.cacheDir, "commands/*/*/copy/started"))) != nil
	})
	d.Write("modules/.cache/a", "")
	f.give("1", "2", "3")
	want(t, <-got, readback.Refuted, "broken: sum")
}

func TestWhatShowsNothingIsNeverAPass(t *testing.T) {
	for run, says := range map[string]string{
		"run: 'true', report: tap":                                          "there is no report",
		"run: 'echo 1..0', report: tap":                                     "no test ran",
		"run: 'echo 1..1; echo \"ok # SKIP\"', report: tap":                 "no test ran",
		"run: 'cat junit.xml', report: junit":                               "no .xml file was written",
		"run: 'ln -s $PWD/junit.xml $REPORTS', report: junit":               "no plain file",
		"run: 'echo 1..1; echo ok; sleep 100', timeout: 200ms, report: tap": "ran for more than 200ms",
	} {
		d := shellDesk(t, run+", frozen: [test.sh]", verifiers.Config{}, "junit.xml", `<testcase name="a"/>`)
		claim := d.open(t)
		d.Write("a", "1")
		want(t, claim(), readback.Unknown, says)
	}
}

func TestWithNoSandboxTheSourceSaysHowToGetOne(t *testing.T) {
	d, path := shellDesk(t, shellKeys, verifiers.Config{}), t.TempDir()
	must.OK(t, os.WriteFile(filepath.Join(path, "bwrap"), []byte("#!/bin/sh\nexit 1"), 0o700))
	t.Setenv("PATH", path+":"+os.Getenv("PATH"))
	claim := d.open(t)
	d.Write("a", "1")
	want(t, claim(), readback.Unknown, "apt install bubblewrap")
}

func TestCommandsRunOnlyWhereTheOperatorAllows(t *testing.T) {
	for _, allowed := range [][]string{{}, {t.TempDir()}, {""}} {
		d := shellDesk(t, shellKeys, verifiers.Config{AllowCommands: allowed})
		claim := d.open(t)
		d.Write("a", "1")
		want(t, claim(), readback.Unknown, "--allow-commands")
	}

	work := gittest.New(t, "a", "1")
	server := httptest.NewServer(work.Bare().Handler("/team/shop.git"))
	defer server.Close()
	text := fmt.Sprintf("name: lint\nparams: {repo: string}\nsources:\n  repo: {git: {url: '%s/team/shop.git'}}\n"+
		"  tests: {command: {in: repo, run: 'cat a; exit 4'}}\nchecks: [{name: runs, expect: \"tests.exit_status == 4 && tests.output == '1'\"}]", server.URL)
	for allowed, verdict := range map[string]readback.Verdict{server.URL + "/team": readback.Verified, server.URL + "/tea": readback.Unknown, "/": readback.Unknown} {
		want(t, newDesk(t, text, verifiers.Config{AllowCommands: []string{allowed}}).open(t)(), verdict, "")
	}
}

func TestCopiesAndCachesAreRemoved(t *testing.T) {
	d := shellDesk(t, shellKeys, verifiers.Config{})
	commands := filepath.Join(d.cacheDir, "commands")
	must.OK(t, os.MkdirAll(filepath.Join(commands, "crashed/copy"), 0o700))
	d.open(t)()
	d.verifier.Close()
	if left := must.Get(os.ReadDir(commands)); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestBadKeysAreRefused(t *testing.T) {
	for keys := range slices.Chunk([]string{
		"report: tap", "needs `in`",
		"run: 'echo ${secret:A}'", "cannot hold a secret",
		"run: a, report: junti", `did you mean "junit"`,
		"run: a, frozen: [a]", "need a `report`",
		"run: a, report: tap", "`frozen` to name the tests' files",
		"run: a, report: tap, frozen: ['*.{js,ts}']", "no braces",
		shellKeys + ", dependencies: [../keys]", "one folder within the repository",
		shellKeys + ", dependencies: [/etc]", "one folder within the repository",
		shellKeys + ", dependencies: [.git]", "one folder within the repository",
		shellKeys + ", timeout: 2h", "is more than 1h",
	}, 2) {
		if _, err := rungs.Format.Parse("code.yaml", []byte(recipe(keys[0]))); err == nil || !strings.Contains(err.Error(), keys[1]) {
			t.Errorf("%s: got %v, want %q", keys[0], err, keys[1])
		}
	}
	for old, replacement := range map[string]string{"in: repo": "in: rep", "git:\n      folder:": "file:\n      path:"} {
		text := strings.Replace(recipe(shellKeys), old, replacement, 1)
		if _, err := rungs.Format.Parse("code.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), "must name a git source") {
			t.Errorf("%s: got %v", replacement, err)
		}
	}
}
