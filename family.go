package readback

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// Tuple is everything that an error rate depends on. Runs under different tuples are never pooled.
type Tuple struct {
	Contract       string   `json:"contract"`
	ContractDigest string   `json:"contract_digest"`
	Versions       Versions `json:"versions"`
	// Semantics is the version of the rules by which Readback judges.
	Semantics string `json:"semantics"`
}

// Counts sorts a registration's counted runs by their worst receipt, up to the first that is unfinished.
// For a tuple with no registration, it sorts all runs but negatives by their newest.
type Counts struct {
	// Runs is Verified, Failures and Unknown together.
	Runs     int `json:"runs"`
	Verified int `json:"verified"`
	// Failures are the REFUTED runs.
	Failures int `json:"failures"`
	Unknown  int `json:"unknown"`
	// FalseDone are the failures whose agent said done.
	FalseDone int `json:"false_done"`
	// FalseInferred are those whose agent was only taken to be done, from an exit status or a stop.
	FalseInferred int `json:"false_inferred,omitzero"`
	// Unfinished runs have no receipt yet.
	Unfinished int `json:"unfinished"`
}

// Standing is how one registration has done, or one version tuple that has none.
type Standing struct {
	Tuple
	Assessment
	Counts
	Rates
	Since time.Time `json:"since"`
	// Descriptive is given where families are read.
	Descriptive *Interval `json:"descriptive,omitzero"`
	// Registration is nil for a tuple that has none, which is HOLD.
	Registration *Registration `json:"registration,omitzero"`
	Retired      Retirement    `json:"retired,omitempty"`
	// Ahead are the runs that finished while an earlier one is open. They are not in Runs yet.
	Ahead int `json:"ahead"`
	// AheadFailures and AheadUnknown are those of Ahead that count as REFUTED and as UNKNOWN.
	AheadFailures int `json:"ahead_failures,omitzero"`
	AheadUnknown  int `json:"ahead_unknown,omitzero"`
	// WaitingFor is the oldest unfinished run, which holds up the count of those Ahead. It is nil if none is ahead.
	WaitingFor *OpenRun `json:"waiting_for,omitzero"`
	// Convicted are the unfinished runs that an effect has already refuted.
	Convicted int `json:"convicted,omitzero"`
	// Retrying are the refuted runs that have attempts left. They count as failures unless they are mended.
	Retrying int `json:"retrying,omitzero"`
	// Progress is how much there is of what the gates ask for.
	Progress Gates `json:"progress"`
	// Missed are the slots that were never run. They are among the Unknown.
	Missed int `json:"missed,omitzero"`
	// Earliest is the first slot at which a monitor could be promoted, if all goes well. Only the reply to registering has it.
	Earliest time.Time `json:"earliest,omitzero"`
	// FalseAccepts are the negatives that were VERIFIED.
	FalseAccepts int               `json:"false_accepts"`
	Alarms       Alarms            `json:"alarms"`
	Uncounted    map[Exclusion]int `json:"uncounted"`
	// UncountedFailures are those of Uncounted that were REFUTED.
	UncountedFailures map[Exclusion]int `json:"uncounted_failures,omitempty"`
	// Repeated are the counted runs that are failures only because a repeat of their task was REFUTED.
	Repeated int `json:"repeated,omitzero"`
	// Others are the agents' runs that can count against the registration, and never for it.
	Others OtherRuns `json:"others,omitzero"`
	// Agents name the tokens whose runs are the registration's. With none, the first to run the tuple becomes one.
	// For a tuple with no registration, they are those that have run it.
	Agents []string `json:"agents,omitempty"`
	// OtherAgents has, by token, the runs with the same versions that are not the registration's. They have no say.
	OtherAgents map[string]Counts `json:"other_agents,omitempty"`
	// UndeclaredModels counts, by model, the counted runs whose spans name one that the versions do not.
	UndeclaredModels map[string]int `json:"undeclared_models,omitempty"`
	// WayOn is set for a DEMOTE, which has no Missing, and says how to start again.
	WayOn *Missing `json:"way_on,omitzero"`
}

// Steps are what stands between the standing and PROMOTE, whatever its decision.
func (s Standing) Steps() []Missing {
	if s.WayOn != nil {
		return []Missing{*s.WayOn}
	}
	return s.Missing
}

// OpenRun is a counted run that has no receipt yet.
type OpenRun struct {
	Run      RunID     `json:"run"`
	Ordinal  int       `json:"ordinal"`
	OpenedAt time.Time `json:"opened_at"`
	// Deadline is when it is judged, if no claim comes.
	Deadline time.Time `json:"deadline"`
}

// OtherRuns is a registration's second stream: the finished runs of its agents that cannot be clean,
// such as those that their own claim opened.
type OtherRuns struct {
	// Runs include the Failures, which are REFUTED, and the Unknown. FalseDone are the failures whose agent said done.
	Runs      int `json:"runs"`
	Failures  int `json:"failures"`
	Unknown   int `json:"unknown"`
	FalseDone int `json:"false_done"`
	// Lower bounds their failure rate, and Alarm is their own failure alarm.
	Lower float64 `json:"lower"`
	Alarm bool    `json:"alarm"`
	// Withholds is set if either shows a rate over the budget, which rules out PROMOTE.
	Withholds bool `json:"withholds"`
}

// Rates are shares of the finished runs, those ahead included.
type Rates struct {
	// FalseDoneRate is of stated claims, and FalseInferredRate of inferred ones. Both go by each run's last attempt.
	FalseDoneRate     float64 `json:"false_done_rate"`
	FalseInferredRate float64 `json:"false_inferred_rate,omitzero"`
	// FirstAttempts is given if the contract allows several.
	FirstAttempts FirstAttempts `json:"first_attempts,omitzero"`
	// UnknownRates is by each run's first cause: a [Reason], a [Doubt], "start_unknown", "not_done", "undeclared_model", "missed" or "review".
	UnknownRates map[string]float64 `json:"unknown_rates"`
}

// FirstAttempts counts the runs whose first attempt has been judged, and those that it made a false done, stated or inferred.
type FirstAttempts struct {
	Runs          int `json:"runs"`
	FalseDone     int `json:"false_done"`
	FalseInferred int `json:"false_inferred"`
}

// Alarms tell of drift. They stay on until the next registration, unless they rest on runs that are then mended.
type Alarms struct {
	// Failure watches the REFUTED runs, and Blind those and the UNKNOWN ones.
	Failure bool `json:"failure"`
	Blind   bool `json:"blind"`
}

// Family is one kind of action, with its version tuples: the current ones, worst first, and then the past ones, newest first.
type Family struct {
	Name          string     `json:"family"`
	Registrations []Standing `json:"registrations"`
}

// Interval describes a version tuple's error rate over its agents' runs, whether or not they could promote it. It earns nothing.
type Interval struct {
	// Runs are the finished ones, and Refuted and Unknown are among them.
	Runs    int `json:"runs"`
	Refuted int `json:"refuted"`
	Unknown int `json:"unknown"`
	// Lower takes only the refuted runs as errors. Upper also takes the unknown and the unfinished ones.
	Lower float64 `json:"lower"`
	Upper float64 `json:"upper"`
}

// Key is equal for equal tuples, and for no others.
func (t Tuple) Key() string {
	return fmt.Sprintf("%q %q %q %q", t.Contract, t.ContractDigest, t.Semantics, t.Versions)
}

// Matching gives the standings that a question about some versions could mean: one for each contract
// and versions, which is retired only if they have no other. An empty contract matches any.
func (f Family) Matching(contract string, versions Versions) []Standing {
	var found []Standing
	places := map[string]int{}
	for _, s := range f.Registrations {
		if contract != "" && s.Contract != contract || !s.Versions.include(versions) {
			continue
		}
		key := fmt.Sprintf("%q %q", s.Contract, s.Versions)
		if i, newer := places[key]; !newer {
			places[key], found = len(found), append(found, s)
		} else if s.Retired == "" {
			found[i] = s
		}
	}
	exact := slices.DeleteFunc(slices.Clone(found), func(s Standing) bool { return !maps.Equal(s.Versions, versions) })
	if len(versions) > 0 && len(exact) > 0 {
		return exact
	}
	return found
}

func (v Versions) include(some Versions) bool {
	for name, version := range some {
		if own, has := v[name]; !has || own != version {
			return false
		}
	}
	return true
}
