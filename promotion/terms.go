package promotion

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// The terms of a registration that names only its budget.
const (
	DefaultAlpha     = 0.05
	DefaultScheduled = 28
	DefaultNegatives = 300
	DefaultLabels    = 500
)

const (
	// The shares of a registration's α that go to the agent's errors and to the verifier's.
	agentShare, verifierShare = 0.98, 0.02

	minRate  = 1e-9
	maxAlpha = 0.5
	maxCount = 1_000_000_000
)

// Gates are the least evidence of each kind that PROMOTE needs, whatever the bound.
type Gates struct {
	Scheduled int `json:"scheduled"`
	Negatives int `json:"negatives"`
	Labels    int `json:"labels"`
}

// Terms are fixed before the first run that counts. Terms that are not valid never promote.
type Terms struct {
	// Budget is the highest error rate that is acceptable.
	Budget float64 `json:"budget"`
	// Alpha is the chance of a false promotion, over all attempts of all the Families.
	Alpha    float64 `json:"alpha"`
	Families int     `json:"families"`
	// Attempt is 1 for a family's first registration, 2 for its second, and so on.
	Attempt int   `json:"attempt"`
	Gates   Gates `json:"gates"`
}

// DefaultTerms are those of a first registration.
func DefaultTerms(budget float64) Terms {
	return Terms{
		Budget: budget, Alpha: DefaultAlpha, Families: 1, Attempt: 1,
		Gates: Gates{Scheduled: DefaultScheduled, Negatives: DefaultNegatives, Labels: DefaultLabels},
	}
}

// Validate names every term that is out of range.
func (t Terms) Validate() error {
	var alpha error
	if !(t.Alpha >= minRate && t.Alpha <= maxAlpha) {
		alpha = fmt.Errorf("alpha is %v; it is the chance of a false promotion, from %v to %v, such as 0.05", t.Alpha, minRate, maxAlpha)
	}
	return errors.Join(CheckBudget(t.Budget), alpha,
		checkCount("the number of families", t.Families, 1), checkCount("the attempt", t.Attempt, 1),
		checkCount("the gate of scheduled runs", t.Gates.Scheduled, 0),
		checkCount("the gate of negatives", t.Gates.Negatives, 1),
		checkCount("the gate of labelled choices", t.Gates.Labels, 0))
}

// CheckBudget refuses an error rate that cannot serve as a budget.
func CheckBudget(budget float64) error {
	if !(budget >= minRate && budget < 1) {
		return fmt.Errorf("the budget is %v; it is an error rate of at least %v and below 1, such as 0.01 for 1%%", budget, minRate)
	}
	return nil
}

func checkCount(name string, count, lowest int) error {
	if count < lowest || count > maxCount {
		return fmt.Errorf("%s is %d; it must be from %d to %d", name, count, lowest, maxCount)
	}
	return nil
}

// Spend is this registration's part of α. The parts of all attempts sum to α/Families.
func (t Terms) Spend() float64 {
	return t.Alpha / (float64(t.Families) * float64(t.Attempt) * float64(t.Attempt+1))
}

// ParseRate reads "0.01" or "1%".
func ParseRate(text string) (float64, error) {
	number, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	if percent {
		number = strings.TrimSpace(number) + "e-2" // exact, where dividing would round twice
	}
	rate, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsNaN(rate) || rate < 0 || rate >= 1 {
		return 0, fmt.Errorf("%q is not a rate below 100%%; write it as 0.01 or 1%%", text)
	}
	return rate, nil
}
