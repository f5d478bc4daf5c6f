package promotion

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
)

// The terms of a registration that names only its budget. See [DefaultGates] for where each gate applies.
const (
	DefaultAlpha     = 0.05
	DefaultWeight    = 0.4
	DefaultScheduled = 28
	DefaultNegatives = 300
	DefaultLabels    = 500
)

const (
	// The shares of a registration's α that go to the agent's errors and to the verifier's.
	agentShare, verifierShare = 0.98, 0.02
	// firstShare of a round's α goes to its first attempt, which is the one that most teams make.
	firstShare = 0.8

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

// DefaultGates asks for scheduled runs only where there are slots, and for labels only where there are pairs.
func DefaultGates(slots, pairs bool) Gates {
	g := Gates{Negatives: DefaultNegatives}
	if slots {
		g.Scheduled = DefaultScheduled
	}
	if pairs {
		g.Labels = DefaultLabels
	}
	return g
}

// checkReachable refuses a gate that could never be met.
func (g Gates) checkReachable(slots, pairs bool) error {
	switch {
	case g.Scheduled > 0 && !slots:
		return fmt.Errorf("the gate of %d scheduled runs can never be met, as the contract has no schedule with these versions; leave it out", g.Scheduled)
	case g.Labels > 0 && !pairs:
		return fmt.Errorf("the gate of %d labelled choices can never be met, as the registration lists no pairs to choose from; leave it out, or give the pairs", g.Labels)
	}
	return nil
}

// Terms are fixed before the first run that counts. Terms that are not valid never promote.
type Terms struct {
	// Budget is the highest error rate that is acceptable.
	Budget float64 `json:"budget"`
	// Alpha is the chance of a false promotion, over a round of attempts of all the Families.
	Alpha    float64 `json:"alpha"`
	Families int     `json:"families"`
	// Attempt numbers the family's registrations within a [Round], from 1.
	Attempt int   `json:"attempt"`
	Gates   Gates `json:"gates"`
	// Weight is the bound's weight on an error rate of zero.
	Weight float64 `json:"weight,omitzero"`
}

// Draft gives the registration that a request asks for, with the defaults of a first attempt.
// slots says that the contract has a schedule with the request's versions.
func Draft(req rpc.RegistrationRequest, slots bool) (readback.Registration, error) {
	pairs := len(req.Pairs) > 0
	gates := DefaultGates(slots, pairs)
	r := readback.Registration{
		Tuple: readback.Tuple{Contract: req.Contract, Versions: req.Versions}, Attempt: 1, Weight: DefaultWeight,
		Budget: req.Budget, Alpha: valueOr(req.Alpha, DefaultAlpha), Families: valueOr(req.Families, 1),
		Gates: readback.Gates{
			ScheduledRuns: valueOr(req.Gates.ScheduledRuns, gates.Scheduled),
			Negatives:     valueOr(req.Gates.Negatives, gates.Negatives),
			Labels:        valueOr(req.Gates.Labels, gates.Labels),
		},
		Agents: req.Agents, Pairs: req.Pairs, ActionBudget: req.ActionBudget,
	}
	terms := TermsOf(&r)
	return r, cmp.Or(terms.Validate(), terms.Gates.checkReachable(slots, pairs))
}

func valueOr[T any](given *T, otherwise T) T {
	if given == nil {
		return otherwise
	}
	return *given
}

// TermsOf gives the terms on which a registration is decided.
func TermsOf(r *readback.Registration) Terms {
	return Terms{
		Budget: r.Budget, Alpha: r.Alpha, Families: r.Families, Attempt: cmp.Or(r.Attempt, r.Number), Weight: r.Weight,
		Gates: Gates{Scheduled: r.Gates.ScheduledRuns, Negatives: r.Gates.Negatives, Labels: r.Gates.Labels},
	}
}

// unweighted terms are those of registrations that were signed without a weight. Their decisions are in logs, so they
// keep the rules that made them: α is split another way, and runs ahead move neither the failure alarm nor the stated bound.
func (t Terms) unweighted() bool { return t.Weight == 0 }

// DefaultTerms are those of a first registration with no slots and no pairs.
func DefaultTerms(budget float64) Terms {
	return Terms{Budget: budget, Alpha: DefaultAlpha, Families: 1, Attempt: 1, Weight: DefaultWeight, Gates: DefaultGates(false, false)}
}

// Validate names every term that is out of range.
func (t Terms) Validate() error {
	var alpha, weight error
	if !(t.Alpha >= minRate && t.Alpha <= maxAlpha) {
		alpha = fmt.Errorf("alpha is %v; it is the chance of a false promotion, from %v to %v, such as 0.05", t.Alpha, minRate, maxAlpha)
	}
	if !(t.Weight >= 0 && t.Weight < 1) {
		weight = fmt.Errorf("the weight is %v; it must be at least 0 and below 1", t.Weight)
	}
	return errors.Join(CheckBudget(t.Budget), alpha, weight,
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

// Spend is this registration's part of α. The parts of a round's attempts sum to α/Families.
func (t Terms) Spend() float64 {
	families, j := float64(t.Families), float64(t.Attempt)
	switch {
	case t.unweighted():
		return t.Alpha / (families * j * (j + 1))
	case t.Attempt == 1:
		return t.Alpha / families * firstShare
	}
	return t.Alpha / families * (1 - firstShare) / (j * (j - 1))
}

// test spends a share of the registration's α on an upper bound.
func (t Terms) test(share float64) test { return test{level: share * t.Spend(), weight: t.Weight} }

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
