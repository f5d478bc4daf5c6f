package say

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/readback/readback"
)

// GroundState is how far a ground was established. Its zero value is GroundMissing.
type GroundState uint8

// The states.
const (
	GroundMissing GroundState = iota // nothing shows it
	GroundShown                      // Readback found it so
	GroundGranted                    // the contract says so, or does not ask for it
)

func (s GroundState) String() string { return [...]string{"not shown", "shown", "by contract"}[s] }

// A Ground is one of the things that a VERIFIED rests on: that what was read is whole and fresh, that the work is new,
// and that the agent's effects were observed. It says how that was established or, if it is missing, what would settle it.
type Ground struct {
	// Name is "whole", "fresh", "new", "observed" or "lasting".
	Name  string
	State GroundState
	// Source is empty for a ground of the whole run.
	Source string
	Text   string
}

// Grounds gives the grounds of a run's newest reading, and nothing if that was not asked for them.
// It quotes no evidence but what the run holds, so pass a token's view of it.
func Grounds(r *readback.Run) []Ground {
	if r.New == "" {
		return nil
	}
	all := append(SourceGrounds(r.Sources), newness(r.New), observed(r.Account))
	if r.Lasts != nil {
		all = append(all, lasting(r))
	}
	return all
}

// SourceGrounds gives the grounds that a reading has by itself.
func SourceGrounds(sources []readback.Evidence) []Ground {
	var wholes, freshes []Ground
	for _, e := range sources {
		wholes, freshes = append(wholes, whole(e)), append(freshes, fresh(e))
	}
	return slices.Concat(wholes, freshes)
}

const settleWhole = "nothing shows that there are no further rows. Say how to reach them with `next:`, or state the source's own `total:`. " +
	"If it has no pages, add `unpaged: true`"

func whole(e readback.Evidence) Ground {
	g := Ground{Name: "whole", Source: e.Name}
	switch {
	case e.Whole == readback.BasisUnproven, e.Reason == readback.ReasonUnproven:
		g.Text = cmp.Or(e.Unproven, settleWhole)
	case !e.Resolved && e.Whole == "":
		g.Text = unresolved(e)
	case e.Whole == "":
		g.State, g.Text = GroundShown, "it is one value, and was read to its end"
	case e.Whole == readback.BasisDeclared:
		g.State, g.Text = GroundGranted, explained(e.Whole, Meaning(e.Whole))
	default:
		g.State, g.Text = GroundShown, explained(e.Whole, Meaning(e.Whole))
	}
	return g
}

func fresh(e readback.Evidence) Ground {
	g := Ground{Name: "fresh", Source: e.Name}
	switch {
	case e.Reason == readback.ReasonStale:
		g.Text = Meaning(e.Reason) + ". Read it from an address that no cache serves. If a copy of some age will do, state that, as in `max_age: 1m`"
	case !e.Resolved && e.Fresh == "":
		g.Text = unresolved(e)
	case e.Fresh == "":
		g.State, g.Text = GroundShown, "it was read from the source itself, in a way that no cache answers"
	case e.Fresh == readback.FreshMaxAge:
		g.State, g.Text = GroundGranted, explained(e.Fresh, Meaning(e.Fresh))
	default:
		g.State, g.Text = GroundShown, explained(e.Fresh, Meaning(e.Fresh))
	}
	return g
}

func unresolved(e readback.Evidence) string { return fmt.Sprintf("it is unresolved (%s)", e.Reason) }

func explained[T ~string](code T, meaning string) string { return string(code) + ": " + meaning }

const (
	byItsTime = "have a check compare the work's time with `run.opened_at`"
	orAccept  = ". If an older outcome will do, add `already_true: accept`"
)

// settleNew has the safest choice first.
var settleNew = map[readback.Newness]string{
	readback.NewAlreadyTrue:   "Open the run before the work starts, and " + byItsTime + orAccept,
	readback.NewOpenedByClaim: "Open the run before the work starts" + orAccept,
	readback.NewUnread:        "A check that reads `before.SOURCE` keeps a run from opening unread; or " + byItsTime + orAccept,
	readback.NewNeedsClaim:    "Find the source by the params, or " + byItsTime + orAccept,
	readback.NewUndecided:     "To single out the new work, " + byItsTime + orAccept,
}

func newness(n readback.Newness) Ground {
	g := Ground{Name: "new", Text: explained(n, Meaning(n))}
	switch n {
	case readback.NewShown:
		g.State, g.Text = GroundShown, Meaning(n)
	case readback.NewAccepted:
		g.State = GroundGranted
	default:
		g.Text += ". " + settleNew[n]
	}
	return g
}

func observed(a readback.Account) Ground {
	g := Ground{Name: "observed", Text: explained(a, Meaning(a))}
	switch {
	case a == "":
		g.State, g.Text = GroundGranted, "the contract asks for no account of what the agent did"
	case !a.Gap():
		g.State = GroundShown
	}
	return g
}

func lasting(r *readback.Run) Ground {
	g, l := Ground{Name: "lasting"}, r.Lasts
	switch {
	case r.AwaitsLasting():
		g.Text = "the sources will be read once more at " + l.DueAt.UTC().Format(time.RFC3339)
	case l.EndedAt.IsZero():
		g.Text = "the sources were not read again, as the run was erased or superseded first"
	case l.Issued > 0:
		g.Text = fmt.Sprintf("the reading at %s did not find the outcome as before, and led to receipt %d", l.EndedAt.UTC().Format(time.RFC3339), l.Issued)
	default:
		g.State, g.Text = GroundShown, "every check passed again at "+l.EndedAt.UTC().Format(time.RFC3339)
	}
	return g
}
