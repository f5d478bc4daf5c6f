package readback

import (
	"fmt"
	"slices"
	"strings"
)

// Verdict is what Readback found. Its zero value is Unknown.
type Verdict uint8

// The verdicts.
const (
	Unknown  Verdict = iota // the state could not be established
	Verified                // every source was read and every check passed
	Refuted                 // a check failed, or a forbidden effect was seen
)

var verdictNames = []string{"UNKNOWN", "VERIFIED", "REFUTED"}

func (v Verdict) String() string { return verdictNames[v] }

// MarshalText gives the verdict's name.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText accepts only a verdict's exact name.
func (v *Verdict) UnmarshalText(text []byte) error {
	return parseName(v, "verdict", verdictNames, text)
}

// Result is how one check ended. Its zero value is Undecided.
type Result uint8

// The results of a check.
const (
	Undecided Result = iota // written "unknown"
	Pass
	Fail
)

var resultNames = []string{"unknown", "pass", "fail"}

func (r Result) String() string { return resultNames[r] }

// MarshalText gives the result's name.
func (r Result) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText accepts only a result's exact name.
func (r *Result) UnmarshalText(text []byte) error { return parseName(r, "result", resultNames, text) }

func parseName[T ~uint8](into *T, what string, names []string, text []byte) error {
	i := slices.Index(names, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not a %s; use one of %s", text, what, strings.Join(names, ", "))
	}
	*into = T(i)
	return nil
}

// Doubt says why a check is undecided.
type Doubt string

// The doubts about a check.
const (
	DoubtUnresolved Doubt = "unresolved" // it needs a source that was not read
	DoubtPending    Doubt = "pending"    // its pending condition holds
	DoubtEmpty      Doubt = "empty"      // it held only because there was nothing to test
	DoubtUnproven   Doubt = "unproven"   // further rows could change it, or it rests on what a reply that nothing recognised lacks
	DoubtBaseline   Doubt = "baseline"   // it reads change, and there is nothing to compare with
	DoubtMoved      Doubt = "moved"      // the claim fits the source as it was when the run opened, and it has changed since
	DoubtError      Doubt = "error"      // it could not be evaluated, as when a field is missing
)

// Check is one of a contract's checks, judged against evidence.
type Check struct {
	Name   string `json:"name"`
	Expect string `json:"expect"`
	Result Result `json:"result"`
	Doubt  Doubt  `json:"doubt,omitempty"`
	// Detail says in one line why the check ended so. It may quote evidence.
	Detail string `json:"detail,omitempty"`
	// Values are the parts of Expect with the values that they met.
	Values []Value `json:"values,omitempty"`
}

// Value is a part of an expression and, shortened for display, what it evaluated to.
type Value struct {
	Expr  string `json:"expr"`
	Value string `json:"value"`
}

// Judgement is a contract's checks held against one reading of its sources.
type Judgement struct {
	Verdict Verdict `json:"verdict"`
	Checks  []Check `json:"checks"`
	// Sources has every source of the contract, in the contract's order.
	Sources []Evidence `json:"sources"`
	// Cause is set when the verdict is UNKNOWN for a reason that no source or check gives.
	Cause Cause `json:"cause,omitempty"`
	// New is what the start of the run shows.
	New Newness `json:"new,omitempty"`
	// Lagging is set on a REFUTED that rests only on nothing having landed yet.
	Lagging bool `json:"lagging,omitzero"`
	// Idle is set if the contract's `idle` holds.
	Idle bool `json:"idle,omitzero"`
	// Change is nil unless the contract watches something.
	Change *Change `json:"change,omitzero"`
}

// Pending reports whether the world said that some outcome is still on its way.
func (j Judgement) Pending() bool {
	return slices.ContainsFunc(j.Checks, func(c Check) bool { return c.Doubt == DoubtPending })
}
