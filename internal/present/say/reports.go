package say

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/lineage/prov"
)

// Why each alarm of a registration fires.
const (
	FailureAlarm = "too many runs close together were REFUTED"
	BlindAlarm   = "too many runs close together were UNKNOWN or REFUTED"
)

// EffectsOmitted is for a run whose effect log is not whole.
const EffectsOmitted = "more were denied than the effect log keeps"

// Effect says what came of an entry in a run's effect log, or why it was denied.
func Effect(e readback.JournalEntry) string {
	switch {
	case e.Granted() && e.Reported():
		return "reported " + string(e.Outcome)
	case e.Granted():
		return "outcome unknown: none was reported"
	case e.Reported():
		return fmt.Sprintf("reported %s, though %s", e.Outcome, Meaning(e.Reason))
	}
	return Meaning(e.Reason)
}

// Tokens never shows as 0 what no span states, and is empty if none states any.
// The unit, " tokens" or nothing under a heading that has it, follows the first number.
func Tokens(s rpc.Spend, unit string) string {
	switch in, out := s.InputTokens, s.OutputTokens; {
	case in == nil && out == nil && s.Withheld:
		return strings.TrimSpace(unit + " withheld")
	case in == nil && out == nil:
		return ""
	case out == nil:
		return fmt.Sprintf("%d%s in, output not stated", *in, unit)
	case in == nil:
		return fmt.Sprintf("input not stated, %d%s out", *out, unit)
	case s.UncountedCalls > 0:
		return fmt.Sprintf("%d%s in, %d out, and %s with tokens not stated", *in, unit, *out, Count(s.UncountedCalls, "call"))
	default:
		return fmt.Sprintf("%d%s in, %d out", *in, unit, *out)
	}
}

// Cost never passes a part of the cost off as the whole. It is empty if no span states any.
func Cost(s rpc.Spend) string {
	if s.CostUSD == nil {
		return ""
	}
	dollars := "$" + strconv.FormatFloat(*s.CostUSD, 'f', -1, 64)
	if s.UnpricedCalls > 0 {
		return fmt.Sprintf("%s, and %s with no stated cost", dollars, Count(s.UnpricedCalls, "call"))
	}
	return dollars
}

// LeafFile names the file in which a leaf of the log is saved.
func LeafFile(leaf uint64) string { return fmt.Sprintf("leaf-%d.sigstore.json", leaf) }

// LeafCommands fetch a family's signed record, and check it.
func LeafCommands(family string, leaf uint64) []string {
	return []string{fmt.Sprintf("readback families %s --leaf %d > %s", family, leaf, LeafFile(leaf)), "readback verify " + LeafFile(leaf)}
}

// ImpactGap says why runs that are not counted may rest on the start.
func ImpactGap(impact rpc.Impact) string {
	const why = "A sensitive or erased run keeps no record of what it read, and a run may lack some addresses of a for_each."
	switch {
	case impact.Cut != prov.CutUntraced:
		return "There is too much to follow it all, so more runs may rest on it. Start from something narrower."
	case impact.Untraced > 0:
		return fmt.Sprintf("%d more may rest on it, but cannot be traced. %s", impact.Untraced, why)
	}
	return "More runs may rest on it: what a sensitive or erased run among these generated cannot be traced."
}
