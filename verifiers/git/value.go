package git

import (
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/readback/readback/verifiers/git/snapshot"
)

// DiffName is the attachment that has the changes as a unified diff.
const DiffName = "changes.diff"

// Value is a git source as checks see it. What is not known is left out, and never given as false or empty.
type Value struct {
	// Location is the folder without links, or the remote's address and then any "#" and ref.
	Location string `json:"location"`
	// Head is nil before the first commit, and for a branch that the remote does not have. Branch is nil for a detached head or a tag.
	Head   *string       `json:"head"`
	Branch *string       `json:"branch"`
	Tree   snapshot.Tree `json:"tree"`
	Clean  *bool         `json:"clean,omitzero"`
	Pushed *bool         `json:"pushed,omitzero"`

	// OpeningHead and OpeningTree are what Commits and Changes are counted from. A branch that
	// the remote did not have at opening is counted from its default branch as it was then.
	OpeningHead string            `json:"opening_head,omitzero"`
	OpeningTree snapshot.Tree     `json:"opening_tree,omitzero"`
	Commits     []snapshot.Commit `json:"commits,omitzero"`
	Changes     []snapshot.Change `json:"changes,omitzero"`
	// NewlyIgnored are the untracked files and folders that git now ignores, and that the snapshot has since it did not at opening.
	NewlyIgnored []string `json:"newly_ignored,omitzero"`
	// DiffCut is set if the attachment has only the start of the diff. Changes is whole all the same.
	DiffCut bool `json:"diff_cut,omitzero"`
	// IgnoreRules names the rules that the snapshot was taken under.
	IgnoreRules string `json:"ignore_rules,omitzero"`
}

// openingAt finds what was read of a location at opening, in the value of a source with or without for_each.
func openingAt(location string, before []byte) (_ *Value, alone bool) {
	rows := make([]Value, 1)
	if alone = json.Unmarshal(before, &rows[0]) == nil; !alone && json.Unmarshal(before, &rows) != nil {
		return nil, false
	}
	if i := slices.IndexFunc(rows, func(v Value) bool { return v.Location == location && v.OpeningTree != "" }); i >= 0 {
		return &rows[i], alone
	}
	return nil, false
}

// start gives the state that later readings are compared with, or nil.
func (v *Value) start() *snapshot.State {
	if v == nil {
		return nil
	}
	return &snapshot.State{Tree: v.OpeningTree, Head: v.OpeningHead, Rules: v.IgnoreRules}
}

func orNil(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
