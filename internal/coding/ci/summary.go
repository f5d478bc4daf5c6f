package ci

import (
	"fmt"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/verifiers/git/snapshot"
)

// maxListed is how many changed paths a summary names.
const maxListed = 100

// summary is Markdown. Whatever a repository or its tests could have written is in a fenced block.
func summary(c Change, run readback.Run, finding string, changes []snapshot.Change) string {
	var text, checks, paths strings.Builder
	fmt.Fprintf(&text, "## Readback: %s\n\n`%.12s` against `%.12s`\n\n%s", run.Verdict, c.Head, c.From, fenced(finding))
	terminal.Checks(&checks, run.Checks)
	fmt.Fprintf(&text, "\n%s", fenced(checks.String()))
	for _, change := range changes[:min(len(changes), maxListed)] {
		fmt.Fprintf(&paths, "%-8s %s (+%d -%d)\n", change.Status, say.Plain(change.Path), change.Added, change.Removed)
	}
	if len(changes) > maxListed {
		fmt.Fprintf(&paths, "and %d more\n", len(changes)-maxListed)
	}
	if len(changes) > 0 {
		fmt.Fprintf(&text, "\n%s changed:\n\n%s", say.Count(len(changes), "path"), fenced(paths.String()))
	}
	fmt.Fprintf(&text, "\nThe pack has the receipt, the diff and each test's result: `readback verify %s --key %s`\n", PackFile, KeyFile)
	return text.String()
}

// fenced puts text between fences that nothing in it can close.
func fenced(text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + "text\n" + strings.Trim(text, "\n") + "\n" + fence + "\n"
}
