package snapshot

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/readback/readback/internal/testkit/gittest"
	"github.com/readback/readback/internal/testkit/must"
)

// Each of many folders has the same files under rules of its own, so that one run of git judges them all.
func TestIgnoreRulesMeanWhatTheyMeanToGit(t *testing.T) {
	t.Parallel()
	names := []string{"a", "ab", "b.c", "é", "a ", "#a", "!a", "]", "-", `\`, "*", "d/a", "d/b.c", "d/d/a", "d/e/ab", "e/d", "e/a/b"}
	lines := []string{
		"a", "/a", "d/", "d/a", "**/a", "d/**", "d/**/a", "**", "*", "d/*", "*/a", "a*", "*.c", "?", "??", "[ab]", "[!a]", "[^a-b]*", "[]]", "[a-]", "[[:alpha:]]",
		`\#a`, "#a", `\!a`, `a\ `, "a  ", `\\`, `\*`, `a\`, "[a", "[]", "a\r", "d/d/", "/", "e/**/", "***/a", "d/**b", "d?a", "d[!x]a", "é", "[\\]]", "/**/d", "e/a",
	}
	random := rand.New(rand.NewPCG(16, 1))
	all := slices.Clone(lines)
	for range 120 {
		text := ""
		for range 2 + random.IntN(3) {
			text += []string{"", "", "!"}[random.IntN(3)] + lines[random.IntN(len(lines))] + "\n"
		}
		all = append(all, text)
	}
	s, r := newStore(t), gittest.New(t)
	for i, text := range all {
		folder := strings.Repeat("x", i/26+1) + string(rune('a'+i%26)) + "/"
		r.Write(folder+".gitignore", text)
		if i >= len(lines) && i%3 == 0 {
			r.Write(folder+"d/.gitignore", all[random.IntN(len(all))])
		}
		for _, name := range names {
			r.Write(folder+name, "")
		}
	}
	want := records(r.Git("ls-files", "-z", "--others", "--exclude-standard"))
	same(t, "the files", must.Get(s.Paths(t.Context(), read(t, s, r, nil).Tree)), want)
}
