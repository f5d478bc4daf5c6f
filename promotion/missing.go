package promotion

import (
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Need is a kind of evidence that can be missing.
type Need string

// The needs, in the order in which they are listed.
const (
	// NeedRegistration stands alone: no evidence helps until there is a new registration.
	NeedRegistration Need = "registration"
	NeedOpenRuns     Need = "open_runs"
	NeedRuns         Need = "clean_runs"
	NeedNegatives    Need = "negatives"
	NeedScheduled    Need = "scheduled_runs"
	NeedLabels       Need = "labels"
)

// Missing is one unmet condition. Meeting all of a list, with nothing going wrong, gives Promote.
type Missing struct {
	Kind   Need   `json:"kind"`
	Amount int    `json:"amount"`
	Text   string `json:"text"`
}

// Unregistered is the assessment of runs that no registration covers.
func Unregistered() Assessment {
	return Assessment{Upper: 1, UpperObserved: 1, FalseAcceptUpper: 1, Missing: []Missing{{NeedRegistration, 1, "a registration"}}}
}

// Words joins a list for a person: "212 more clean runs; 40 more negatives".
func Words(missing []Missing) string {
	texts := make([]string, len(missing))
	for i, m := range missing {
		texts[i] = m.Text
	}
	return strings.Join(texts, "; ")
}

// usableFalseAccept is the bound on the verifier above which negatives are asked for
// beyond their gate. As that bound nears 1, the runs needed grow without limit.
const usableFalseAccept = 0.5

func (t Terms) missing(e Evidence) []Missing {
	if t.Validate() != nil {
		return Unregistered().Missing
	}
	if e.BlindAlarm || e.Ahead.Alarm {
		return []Missing{{NeedRegistration, 1, "a new registration, as too many runs close together were UNKNOWN or REFUTED"}}
	}
	var open, runs int
	negatives := max(0, t.Gates.Negatives-e.Negatives)
	if !t.fitsKnown(e.Counts, t.falseAcceptUpper(e.Negatives+negatives, e.FalseAccepts)) {
		// New runs count only once the open ones have finished, and then so do those ahead.
		open = e.Open
		total, bad := e.Runs+e.Ahead.Runs+e.Open, e.bad()+e.Ahead.Bad
		negatives = max(negatives, least(func(more int) bool {
			return excludes(e.Negatives+more, e.FalseAccepts, verifierShare*t.Spend(), usableFalseAccept)
		}))
		falseAccept := t.falseAcceptUpper(e.Negatives+negatives, e.FalseAccepts)
		runs = least(func(more int) bool { return t.fits(total+more, bad, falseAccept) })
	}
	var missing []Missing
	printer := message.NewPrinter(language.English)
	add := func(kind Need, amount int, one, many string) {
		if amount == 1 {
			many = one
		}
		if amount > 0 {
			missing = append(missing, Missing{kind, amount, printer.Sprintf("%d %s", amount, many)})
		}
	}
	add(NeedOpenRuns, open, "open run to finish clean", "open runs to finish clean")
	add(NeedRuns, runs, "more clean run", "more clean runs")
	add(NeedNegatives, negatives, "more negative", "more negatives")
	add(NeedScheduled, t.Gates.Scheduled-e.Scheduled, "more scheduled run", "more scheduled runs")
	add(NeedLabels, t.Gates.Labels-e.Labels, "more labelled choice", "more labelled choices")
	return missing
}
