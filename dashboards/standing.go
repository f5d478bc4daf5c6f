package dashboards

import (
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/readback/readback"
	"github.com/readback/readback/promotion"
)

// rateText has three significant digits, and never an exponent.
func rateText(rate float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(100*rate, 'g', 3, 64), 64) // what was formatted parses
	return strconv.FormatFloat(rounded, 'f', -1, 64) + "%"
}

func amountText(n int) string { return message.NewPrinter(language.English).Sprint(n) }

func amountOf(n int, one, many string) string {
	if n == 1 {
		many = one
	}
	return amountText(n) + " " + many
}

// across is a place in a drawing, as a share of its size, so that the drawing stretches and its text does not.
func across(share float64) string { return fmt.Sprintf("%.2f%%", 100*max(0, min(1, share))) }

func standingURL(family string, r *readback.Registration) string {
	path := "/families/" + url.PathEscape(family)
	if r != nil {
		path += "?registration=" + strconv.Itoa(r.Number)
	}
	return path
}

func tupleParts(v readback.Versions) (parts []string) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		parts = append(parts, name+"="+v[name])
	}
	return parts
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

// boundWords says in words what the bar shows.
func boundWords(s readback.Standing) string {
	if s.Lower > s.Registration.Budget {
		return "at least " + rateText(s.Lower)
	}
	return "at most " + rateText(s.Upper)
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
}

// outlook says what is missing or, where nothing is, why the decision is what it is.
func outlook(s readback.Standing) string {
	switch {
	case s.Retired != "":
		return retirementWords[s.Retired] + "."
	case s.Decision == readback.Promote:
		return "Nothing is missing."
	case s.Decision == readback.Demote && s.Alarms.Failure:
		return "Alarm: too many runs close together were refuted."
	case s.Decision == readback.Demote:
		return "Its error rate is shown to be over budget."
	}
	return "Needs " + promotion.Words(s.Missing) + "."
}

func tallyWords(s readback.Standing) string {
	var parts []string
	for _, part := range []struct {
		n    int
		what string
	}{{s.Failures, "refuted"}, {s.Unknown, "unknown"}, {s.Unfinished, "unfinished"}} {
		if part.n > 0 {
			parts = append(parts, amountText(part.n)+" "+part.what)
		}
	}
	if parts == nil && s.Runs > 0 {
		return "all verified"
	}
	return strings.Join(parts, ", ")
}

// tupleDigest is enough of the contract's digest to tell its versions apart.
func tupleDigest(t readback.Tuple) string {
	return fmt.Sprintf("%.12s", strings.TrimPrefix(t.ContractDigest, "sha256:"))
}

const registerHint = "readback register CONTRACT --version model=NAME --budget 1%"
