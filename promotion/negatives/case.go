// Package negatives makes the cases that test a verifier, and says which of them count. It does no I/O.
//
// [Replays] turns a VERIFIED run into cases whose outcome is false by construction. [CaseOf]
// names a judged case, replayed or live, so that its copies count once.
package negatives

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/readback/readback"
)

// A Case is one distinct negative with a definite verdict.
type Case struct {
	// ID is the same for every copy of the case.
	ID string
	// Accepted is set if it was wrongly VERIFIED.
	Accepted bool
	// Kind names a replay's kind, with its fault if it has one. It is empty for a live negative.
	Kind string
}

// CaseOf reports false for a judgement that says nothing about the verifier: one that is
// UNKNOWN, lacks a source, or is REFUTED with no failing check. The sources must hold their values.
func CaseOf(task string, j readback.Judgement) (Case, bool) {
	if !Definite(j) {
		return Case{}, false
	}
	return Case{ID: identity(task, j.Sources), Accepted: j.Verdict == readback.Verified && (j.Change == nil || j.Change.Result == readback.Unchanged)}, true
}

// Definite reports whether the checks decided the verdict, on sources that were all read.
func Definite(j readback.Judgement) bool {
	failed := slices.ContainsFunc(j.Checks, func(c readback.Check) bool { return c.Result == readback.Fail })
	unread := slices.ContainsFunc(j.Sources, func(e readback.Evidence) bool { return !e.Resolved })
	if j.Change != nil && !settled(j) && !failed {
		return false
	}
	return !unread && (j.Verdict == readback.Verified || j.Verdict == readback.Refuted && failed)
}

// identity leaves out the key, the claim and the times, which are free to differ between copies.
func identity(task string, sources []readback.Evidence) string {
	h := sha256.New()
	fmt.Fprintf(h, "%d:%s", len(task), task)
	for _, e := range sources {
		fmt.Fprintf(h, "%s %d:%s", e.Name, len(e.Value), []byte(e.Value))
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:16])
}
