package docs_test

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	code        = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	link        = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)`)
)

// hasAnchor tells whether a heading of the page has that anchor, as GitHub spells it.
func hasAnchor(page []byte, anchor string) bool {
	return slices.ContainsFunc(heading.FindAllSubmatch(page, -1), func(match [][]byte) bool {
		return anchor == strings.ReplaceAll(strings.ToLower(string(punctuation.ReplaceAll(match[1], nil))), " ", "-")
	})
}

func TestRelativeLinksLeadToFilesAndHeadings(t *testing.T) {
	checkout := os.DirFS("..")
	links := 0
	visit := func(page string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(page) != ".md" {
			return err
		}
		text, err := fs.ReadFile(checkout, page)
		for _, match := range link.FindAllSubmatch(code.ReplaceAll(text, nil), -1) {
			target, err := url.Parse(string(match[1]))
			if err == nil && !target.IsAbs() {
				links++
				linked := text
				if target.Path != "" {
					linked, err = fs.ReadFile(checkout, path.Join(path.Dir(page), target.Path))
				}
				if err == nil && target.Fragment != "" && !hasAnchor(linked, target.Fragment) {
					err = errors.New("it has no such heading")
				}
			}
			if err != nil {
				t.Errorf("%s links to %s: %v", page, match[1], err)
			}
		}
		return err
	}
	for _, root := range []string{"README.md", "CONTRIBUTING.md", "CHANGELOG.md", "docs", "examples/agents/README.md"} {
		if err := fs.WalkDir(checkout, root, visit); err != nil {
			t.Error(err)
		}
	}
	if links == 0 {
		t.Error("no link was found")
	}
}
