package docs_test

import (
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"testing"
)

var (
	code = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	link = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)`)
)

func TestRelativeLinksLeadToFiles(t *testing.T) {
	checkout := os.DirFS("..")
	links := 0
	visit := func(page string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(page) != ".md" {
			return err
		}
		text, err := fs.ReadFile(checkout, page)
		for _, match := range link.FindAllSubmatch(code.ReplaceAll(text, nil), -1) {
			target, err := url.Parse(string(match[1]))
			if err == nil && !target.IsAbs() && target.Path != "" {
				links++
				_, err = fs.Stat(checkout, path.Join(path.Dir(page), target.Path))
			}
			if err != nil {
				t.Errorf("%s links to %s: %v", page, match[1], err)
			}
		}
		return err
	}
	for _, root := range []string{"README.md", "docs", "examples/agents/README.md"} {
		if err := fs.WalkDir(checkout, root, visit); err != nil {
			t.Error(err)
		}
	}
	if links == 0 {
		t.Error("no link was found")
	}
}
