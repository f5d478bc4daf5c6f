package promotion

import (
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/readback/readback"
)

// The kinds of [readback.Missing]. Meeting all of a list, with nothing going wrong, gives PROMOTE.
const (
	// NeedRegistration stands alone: no evidence helps until there is a new registration.
	NeedRegistration = "registration"
	// NeedContract asks for a new version of the contract.
	NeedContract = "contract"
	// NeedModel asks for runs whose spans name only the declared models.
	NeedModel = "model"
	// NeedConfirmation asks an admin to vouch for restored records.
	NeedConfirmation = "confirmation"
	NeedOpenRuns     = "open_runs"
	NeedRuns         = "clean_runs"
	NeedNegatives    = "negatives"
	NeedScheduled    = "scheduled_runs"
	NeedLabels       = "labels"
)

func english() *message.Printer { return message.NewPrinter(language.English) }

// lacking is a list of one unmet condition.
func lacking(kind, text string) []readback.Missing {
	return []readback.Missing{{Kind: kind, Amount: 1, Text: text}}
}

// Unregistered is the assessment of runs that no registration covers.
func Unregistered() readback.Assessment {
	return readback.Assessment{Upper: 1, UpperObserved: 1, FalseAcceptUpper: 1, Missing: lacking(NeedRegistration, "a registration")}
}

var retirements = map[readback.Retirement]string{
	readback.RetiredReplaced:  "nothing can promote it, as a newer registration has replaced it",
	readback.RetiredEdited:    "a registration of the contract as it is now, since it has been edited",
	readback.RetiredSemantics: "a new registration, as Readback's rules of judging have changed",
	readback.RetiredRestored:  "a new registration, as an admin withdrew this one after a restore",
}

// Retire gives the assessment as it stands after a retirement, if there is one. Only a DEMOTE outlasts it.
func Retire(a readback.Assessment, retired readback.Retirement) readback.Assessment {
	if retired != "" && a.Decision != readback.Demote {
		a.Decision, a.Missing = readback.Hold, lacking(NeedRegistration, retirements[retired])
	}
	return a
}

// Words joins a list for a person: "212 more clean runs; 40 more negatives".
func Words(missing []readback.Missing) string {
	texts := make([]string, len(missing))
	for i, m := range missing {
		texts[i] = m.Text
	}
	return strings.Join(texts, "; ")
}

// usableFalseAccept is the bound on the verifier above which negatives are asked for
// beyond their gate. As that bound nears 1, the runs needed grow without limit.
const usableFalseAccept = 0.5

func (t Terms) missing(e Evidence) []readback.Missing {
	if t.Validate() != nil {
		return Unregistered().Missing
	}
	var missing []readback.Missing
	for _, leak := range e.Leaks {
		if leak.systematic() {
			missing = append(missing, lacking(NeedContract, english().Sprintf(
				"a stronger contract: add a check that catches %q, which got through %d of %d replays", leak.Kind, leak.Accepted, leak.Cases))...)
		}
	}
	if missing != nil {
		return missing
	}
	if e.BlindAlarm || e.Ahead.Alarm {
		return lacking(NeedRegistration, "a new registration, as too many runs close together were UNKNOWN or REFUTED")
	}
	if t.Withholds(e.Others) {
		return lacking(NeedRegistration, english().Sprintf(
			"a new registration, as %d of %d other runs by its agents were REFUTED", e.Others.Failures, e.Others.Runs))
	}
	if e.Unconfirmed {
		missing = lacking(NeedConfirmation, "an admin's confirmation, as the records were restored and later failures may be lost")
	}
	var open, runs int
	negatives := max(0, t.Gates.Negatives-e.GateNegatives())
	if !t.fitsKnown(e.Counts, t.falseAcceptUpper(e.Negatives+negatives, e.FalseAccepts)) {
		// New runs count only once the open ones have finished, and then so do those ahead.
		open = e.Open
		total, bad := e.Runs+e.Ahead.Runs+e.Open, e.bad()+e.Ahead.Bad
		negatives = max(negatives, least(func(more int) bool {
			return t.test(verifierShare).excludes(e.Negatives+more, e.FalseAccepts, usableFalseAccept)
		}))
		falseAccept := t.falseAcceptUpper(e.Negatives+negatives, e.FalseAccepts)
		runs = least(func(more int) bool { return t.fits(total+more, bad, falseAccept) })
	}
	add := func(kind string, amount int, one, many string) {
		if amount == 1 {
			many = one
		}
		if amount > 0 {
			missing = append(missing, readback.Missing{Kind: kind, Amount: amount, Text: english().Sprintf("%d %s", amount, many)})
		}
	}
	how := " clean"
	if e.Ahead.Convicted > 0 {
		how = english().Sprintf(" (%d certain to be REFUTED)", e.Ahead.Convicted)
	}
	add(NeedOpenRuns, open, "open run to finish"+how, "open runs to finish"+how)
	add(NeedRuns, runs, "more clean run", "more clean runs")
	add(NeedNegatives, negatives, "more negative", "more negatives")
	add(NeedScheduled, t.Gates.Scheduled-e.Scheduled, "more scheduled run", "more scheduled runs")
	add(NeedLabels, t.Gates.Labels-e.Labels, "more labelled choice", "more labelled choices")
	return missing
}
