package dashboards

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/dashboards/ui"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/promotion"
)

// across is a place in a drawing, as a share of its size, so that the drawing stretches and its text does not.
func across(share float64) string { return fmt.Sprintf("%.2f%%", 100*max(0, min(1, share))) }

func familyURL(family string) string { return "/families/" + url.PathEscape(family) }

func standingURL(family string, s readback.Standing) string {
	if s.Registration == nil {
		return familyURL(family) + "?tuple=" + tupleID(s.Tuple)
	}
	return registrationURL(family, s.Registration.Number)
}

func registrationURL(family string, number int) string {
	return familyURL(family) + "?registration=" + strconv.Itoa(number)
}

// tupleID names a tuple that has no registration, and so no number.
func tupleID(t readback.Tuple) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(t.Key()))) }

// versionsText names a tuple in a sentence.
func versionsText(v readback.Versions) string {
	return cmp.Or(say.Versions(v), "the runs that name no versions")
}

// budgetPlace is where every bar has its budget, so that rows with different budgets can be read as one column.
const budgetPlace = 0.25

// A boundBar draws the range of the error rate against the budget.
type boundBar struct {
	from, width string
	// beyond is set when the range goes on past the bar's end.
	beyond bool
}

func barOf(s readback.Standing) boundBar {
	const least = 0.02
	scale := budgetPlace / s.Registration.Budget
	from, to := math.Min(s.Lower*scale, 1-2*least), math.Min(s.Upper*scale, 1)
	return boundBar{across(from), across(max(least, to-from)), s.Upper*scale > 1}
}

// boundWords says what the bar shows, unless there is worse to say. A long clean record keeps a bound low well after an alarm.
func boundWords(s readback.Standing) string {
	switch {
	case s.Lower > s.Registration.Budget:
		return "at least " + say.Rate(s.Lower)
	case s.Alarms.Failure:
		return "failure alarm"
	case s.Others.Withholds:
		return "other runs are failing"
	case s.Alarms.Blind:
		return "blind alarm"
	}
	return "at most " + say.Rate(s.Upper)
}

// standingTone is the decision's, except for a HOLD that has gone wrong.
func standingTone(s readback.Standing) ui.Tone {
	if promotion.NeedsPerson(s) {
		return ui.Bad
	}
	return ui.DecisionTone(s.Decision)
}

type gateProgress struct {
	name       string
	have, need int
}

// gatesOf leaves out the gates that ask for nothing.
func gatesOf(s readback.Standing) []gateProgress {
	have, need := s.Progress, s.Registration.Gates
	return slices.DeleteFunc([]gateProgress{
		{"Negatives", have.Negatives, need.Negatives},
		{"Scheduled runs", have.ScheduledRuns, need.ScheduledRuns},
		{"Labels", have.Labels, need.Labels},
	}, func(g gateProgress) bool { return g.need == 0 })
}

var retirementWords = map[readback.Retirement]string{
	readback.RetiredReplaced:  "Replaced by a newer registration",
	readback.RetiredEdited:    "The contract has been edited since",
	readback.RetiredSemantics: "Readback judges by other rules now",
	readback.RetiredRestored:  "An admin withdrew it after a restore",
}

// outlook says what is missing or, where nothing is, why the decision is what it is.
func outlook(s readback.Standing) string {
	var sentences []string
	switch {
	case s.Decision == readback.Promote:
		return "Nothing is missing."
	case s.Decision == readback.Demote && s.Alarms.Failure:
		sentences = append(sentences, "Alarm: "+say.FailureAlarm)
	case s.Decision == readback.Demote:
		sentences = append(sentences, "Its error rate is shown to be over budget")
	case s.Retired == "":
		sentences = append(sentences, "Needs "+promotion.Words(s.Missing))
	}
	if s.Retired != "" {
		sentences = append(sentences, retirementWords[s.Retired])
	}
	return strings.Join(sentences, ". ") + "."
}

// waitsForCommand reports whether more runs alone would change nothing.
func waitsForCommand(s readback.Standing) bool {
	return slices.ContainsFunc(s.Steps(), func(m readback.Missing) bool {
		return !slices.Contains([]string{promotion.NeedRuns, promotion.NeedOpenRuns, promotion.NeedNegatives, promotion.NeedScheduled}, m.Kind)
	})
}

// A part is an amount with its noun.
type part struct {
	n    int
	what string
}

// amounts leaves out the parts that are zero.
func amounts(parts ...part) (texts []string) {
	for _, p := range parts {
		if p.n > 0 {
			texts = append(texts, say.Number(p.n)+" "+p.what)
		}
	}
	return texts
}

func runsText(c readback.Counts) string { return say.Count(c.Runs+c.Unfinished, "run") }

// tallyWords adds up to [runsText].
func tallyWords(c readback.Counts) string {
	return strings.Join(amounts(part{c.Failures, "refuted"}, part{c.Unknown, "unknown"}, part{c.Unfinished, "unfinished"}, part{c.Verified, "verified"}), ", ")
}

func refutedWords(refuted int) string {
	if refuted == 0 {
		return "none refuted"
	}
	return say.Number(refuted) + " refuted"
}
