package code

import (
	"fmt"
	"strings"

	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/verifiers/git"
	"github.com/readback/readback/verifiers/git/snapshot"
)

const (
	lineLength   = 400
	shownCommits = 20
)

// Diff is what changed in one repository since the run opened.
type Diff struct {
	Source string
	// Summary counts all files, lines and commits, also those that are not shown.
	Summary string
	Commits []snapshot.Commit
	Files   []File
	// MoreCommits and MoreFiles count those that are left out.
	MoreCommits, MoreFiles int
	// Attached is set if the evidence has the diff as a file, and Cut if even that is only its start.
	Attached, Cut bool
}

// File is one changed path.
type File struct {
	Name   string
	Status snapshot.Status
	// Size is "+2 -1", or "binary".
	Size string
	// Lines are those of a unified diff, each beginning with its sign.
	Lines []string
	// MoreLines counts the added and removed lines that are left out.
	MoreLines int
}

// plain keeps a line's indentation, and shows whatever would steer a terminal or reorder text.
func plain(text string) string {
	return say.Plain(strings.ReplaceAll(say.Clip(strings.ToValidUTF8(text, "\ufffd"), lineLength), "\t", "    "))
}

func newDiff(source string, v git.Value, patch string, limits Limits) Diff {
	d := Diff{Source: source, Attached: patch != "", Cut: v.DiffCut, MoreFiles: max(len(v.Changes)-limits.Files, 0), MoreCommits: max(len(v.Commits)-shownCommits, 0)}
	for _, c := range v.Commits[:len(v.Commits)-d.MoreCommits] {
		d.Commits = append(d.Commits, snapshot.Commit{ID: plain(c.ID[:min(len(c.ID), 7)]), Subject: plain(c.Subject)})
	}
	shown, sections := v.Changes[:len(v.Changes)-d.MoreFiles], sectionsOf(patch)
	room := limits.Lines
	for i, c := range shown {
		f := File{Name: plain(c.Path), Status: c.Status, Size: fmt.Sprintf("+%d -%d", c.Added, c.Removed), MoreLines: c.Added + c.Removed}
		if c.Status == snapshot.Renamed {
			f.Name = plain(c.OldPath) + " → " + f.Name
		}
		if c.Binary {
			f.Size = "binary"
		}
		if i < len(sections) {
			// One long file, such as a lock file, must not crowd out those after it.
			share := room - min(room/2, (len(shown)-1-i)*limits.Lines/10)
			for _, line := range sections[i][:min(len(sections[i]), share)] {
				f.Lines, room = append(f.Lines, plain(line)), room-1
				if line[0] == '+' || line[0] == '-' {
					f.MoreLines = max(f.MoreLines-1, 0)
				}
			}
		}
		d.Files = append(d.Files, f)
	}

	added, removed := 0, 0
	for _, c := range v.Changes {
		added, removed = added+c.Added, removed+c.Removed
	}
	if d.Summary = "No file changed"; len(v.Changes) > 0 {
		d.Summary = fmt.Sprintf("%s changed, with %s added and %d removed", say.Count(len(v.Changes), "file"), say.Count(added, "line"), removed)
	}
	if len(v.Commits) > 0 {
		d.Summary += "; " + say.Count(len(v.Commits), "new commit")
	}
	d.Summary += "."
	return d
}

// sectionsOf gives the lines of each file of git's patch, which come in the order of the changes.
// A line of a file's own text begins with a sign, so it cannot pass for a heading.
func sectionsOf(patch string) (sections [][]string) {
	heading, inHunk := "", false
	for line := range strings.Lines(patch) {
		switch line = strings.TrimSuffix(line, "\n"); {
		case strings.HasPrefix(line, "diff --git "):
			// A file that became a link, or the reverse, has its heading twice.
			if line != heading {
				sections = append(sections, nil)
			}
			heading, inHunk = line, false
		case heading == "" || line == "":
		case inHunk, strings.HasPrefix(line, "@@ "), strings.HasPrefix(line, "old mode "), strings.HasPrefix(line, "new mode "):
			inHunk = inHunk || line[0] == '@'
			sections[len(sections)-1] = append(sections[len(sections)-1], line)
		}
	}
	return sections
}
