package command

import (
	"strings"
	"testing"

	"github.com/readback/readback/internal/testkit/gittest"
	"github.com/readback/readback/internal/testkit/must"
)

func TestPatternsMatchAsGitsDo(t *testing.T) {
	paths := strings.Fields("a_test.go p/q/a_test.go a.go test/a p/test/q/a p/q/test src/x.snap src/p/x.snap x.snap keep_test.go")
	r := gittest.New(t)
	for _, path := range paths {
		r.Write(path, "")
	}
	for _, lines := range []string{"*_test.go", "test/", "test", "/test", "src/*.snap", "src/**/*.snap", "**/q/*", "p/**", "*_test.go !keep_*", "?.g[aeo]"} {
		var ps patterns
		args := []string{"ls-files", "--others", "--ignored"}
		for line := range strings.FieldsSeq(lines) {
			ps, args = append(ps, must.Get(parsePattern(line))), append(args, "--exclude="+line)
		}
		listed := "\n" + r.Git(args...) + "\n"
		for _, path := range paths {
			if got := ps.match(path); got != strings.Contains(listed, "\n"+path+"\n") {
				t.Errorf("%s on %s gives %v, and git the opposite", lines, path, got)
			}
		}
	}
}

func TestOnlyRemotesUnderAnAllowedAddressAreAllowed(t *testing.T) {
	for address, want := range map[string]bool{
		"https://git.example/team/shop.git": true, "https://GIT.example/team": true,
		"https://git.example/teams/shop": false, "http://git.example/team/shop": false, "https://git.example:8443/team/shop": false,
		"https://git.example/team/../other": false, "https://git.example/team/%2e%2e/other": false, "https://git.example/team/..;/other": false,
		"https://git.example/team/shop?repo=other": false, "https://git.example@other.example/team/shop": false, "/https/git.example/team/shop": false,
	} {
		if got := allows([]string{"https://git.example/team/"}, address); got != want {
			t.Errorf("%s gives %v", address, got)
		}
	}
}
