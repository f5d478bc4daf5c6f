package readback

import (
	"fmt"
	"slices"
)

// A Phrase is a value for [Problemf] that says how much of it may be kept in the problem's wording.
// Any other value is taken for the sender's, unless it is a problem or a term of this package.
type Phrase struct{ told, kept any }

// Ours marks a value that no sender chose, such as the name of a field or a limit.
func Ours(value any) Phrase { return Phrase{value, value} }

// Phrasef makes text of which the format is ours, and whose values are judged as [Problemf] judges them.
func Phrasef(format string, args ...any) Phrase {
	return Phrase{fmt.Sprintf(format, args...), wording(format, args)}
}

// Format writes the value as the verb would.
func (p Phrase) Format(f fmt.State, verb rune) { fmt.Fprintf(f, fmt.FormatString(f, verb), p.told) }

// blank stands for a value that is left out, under any verb.
type blank struct{}

func (blank) Format(f fmt.State, _ rune) { fmt.Fprint(f, "…") }

func wording(format string, args []any) string {
	kept := make([]any, len(args))
	for i, arg := range args {
		kept[i] = keptOf(arg)
	}
	return fmt.Sprintf(format, kept...)
}

func keptOf(value any) any {
	known := false
	switch v := value.(type) {
	case Phrase:
		return v.kept
	case *Problem:
		return v.Wording
	case Verdict, *Verdict:
		known = true
	case Role:
		known = slices.Contains([]Role{RoleAdmin, RoleAgent, RoleOpener, RoleReviewer, RoleWorker, RoleMetrics, RoleCapability}, v)
	case State:
		known = slices.Contains([]State{StateOpen, StateVerifying, StateFinished}, v)
	case Status:
		known = slices.Contains([]Status{StatusDone, StatusFailed, StatusUnknown}, v)
	case Reason:
		known = slices.Contains(Reasons(), v)
	}
	if known {
		return value
	}
	return blank{}
}
