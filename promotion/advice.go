package promotion

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/present/say"
)

// SuggestedBudget is the budget of the command that is offered for a tuple with no registration.
const SuggestedBudget = 0.05

// Situation is what advice needs to know beyond a standing. It describes the contract as it is now.
type Situation struct {
	Family string
	// Scheduled says that the contract has a schedule with the standing's versions.
	Scheduled bool
	// NoStart says that no read at opening could show work to be new, and OneTask that all runs have the same task.
	NoStart, OneTask bool
	// Successor is the live registration that has taken a retired standing's place, or 0.
	Successor int
	// Agents are those of the standing's that can still work.
	Agents []string
}

// Advise completes what a standing is missing, and says how to get each thing.
func Advise(s readback.Standing, now Situation) readback.Standing {
	a := advice{s, now}
	if s.Decision == readback.Demote {
		way := readback.Missing{Kind: NeedRegistration, Amount: 1, Text: "a new registration, as this one has failed"}
		way.How, way.Command = a.forRegistration()
		s.WayOn = &way
	}
	if s.Decision != readback.Hold {
		return s
	}
	s.Missing = slices.Clone(s.Missing)
	for i, m := range s.Missing {
		s.Missing[i].How, s.Missing[i].Command = a.forKind(m.Kind)
	}
	if s.Registration != nil && s.Retired == "" {
		s.Missing = slices.Concat(a.models(), s.Missing, a.contractGaps())
	}
	return s
}

type advice struct {
	readback.Standing
	now Situation
}

func (a advice) forKind(kind string) (how, line string) {
	switch kind {
	case NeedRegistration:
		return a.forRegistration()
	case NeedContract:
		return "List what got through, add a check that notices it, and apply the contract. Evidence of another run is caught by comparing it with the params.",
			say.Command("calibrate", a.Contract)
	case NeedConfirmation:
		return "Check that nothing was demoted after the backup was made, and confirm.", say.Command("confirm")
	case NeedOpenRuns:
		how = "Each finishes when its agent claims it, or at its deadline."
		if a.WaitingFor != nil {
			return how + " This shows the oldest.", say.Command("why", string(a.WaitingFor.Run))
		}
		return how, a.follow()
	case NeedNegatives:
		return "They come by themselves, as Readback replays VERIFIED runs with the outcome made false. " +
			"Each of the contract's faults adds one for every run. This shows what the replays give.", say.Command("calibrate", a.Contract)
	case NeedLabels:
		return "Have a reviewer mark the agent's typed choices as right or wrong. This lists them.", say.Command("labels", "queue")
	}
	if a.now.Scheduled {
		return "They come with the contract's schedule. This shows its next slot.", say.Command("monitors")
	}
	return a.forRuns()
}

func (a advice) follow() string { return say.Command("families", a.now.Family) }

// exclusionCures say how to make the runs that were left out count.
var exclusionCures = map[readback.Exclusion]string{
	readback.ExcludedOpenedByClaim: "Open each run first, and claim it by its id.",
	readback.ExcludedRepeat:        "Only a task's first run counts. The task is the params that the contract reads, unless it names a task.",
	readback.ExcludedAlreadyTrue:   "Open each run before its work begins.",
	readback.ExcludedUnsettled:     fmt.Sprintf("Have a token with the opener role open the runs, or bring settle down to %s.", MaxSettle),
	readback.ExcludedOtherAgent:    "This registers those agents too, and starts from no runs.",
}

func (a advice) forRuns() (how, line string) {
	how = "Run the agent under exactly these versions: it opens a run for a new task, does the work, and claims done."
	left := maps.Clone(a.Uncounted)
	maps.DeleteFunc(left, func(why readback.Exclusion, _ int) bool { return exclusionCures[why] == "" })
	why := commonest(left)
	if left[why] <= a.Runs {
		return how, a.follow()
	}
	how += english().Sprintf(" Most runs so far (%d) did not count, each because %s. %s", left[why], say.Meaning(why), exclusionCures[why])
	if why != readback.ExcludedOtherAgent {
		return how, a.follow()
	}
	a.now.Agents = slices.Concat(a.now.Agents, slices.Sorted(maps.Keys(a.OtherAgents)))
	return how, a.register(a.Versions, true)
}

// unknownCures say how to stop a VERIFIED run from counting as UNKNOWN.
var unknownCures = map[string]string{
	CauseNotDone: "Runs passed their checks, but their agent did not claim done, so somebody else may have done the work. ",
	CauseStart:   "The sources could not show at opening that the work was still to do. ",
	CauseModel:   "Runs called a model that their versions do not name. ",
	CauseMissed:  "Slots were missed. ",
}

func (a advice) forRegistration() (how, line string) {
	switch {
	case a.now.Successor != 0:
		return fmt.Sprintf("Registration %d has taken its place.", a.now.Successor), a.follow()
	case a.Registration == nil:
		return "Register these versions with the highest error rate that you accept. Runs count from then on.", RegisterCommand(a.Tuple, SuggestedBudget)
	case a.Decision == readback.Demote || a.Others.Withholds:
		how = "Find out why its runs were REFUTED, and register the versions that mend it. To try the same versions again from no runs:"
	case a.Retired != "":
		how = "Register again. The count starts from no runs."
	default:
		how = unknownCures[commonest(a.UnknownRates)] + "Mend the cause, and register again. The count starts from no runs."
	}
	return how, a.register(a.Versions, a.Retired == "")
}

func (a advice) models() (missing []readback.Missing) {
	for _, model := range slices.Sorted(maps.Keys(a.UndeclaredModels)) {
		m := readback.Missing{
			Kind: NeedModel, Amount: 1, Command: a.follow(),
			Text: english().Sprintf("runs under the declared model: the spans of %d name %q instead", a.UndeclaredModels[model], model),
			How:  "Call only the models that the versions name, or name every model in a version such as planner_model, both in the runs and in a new registration.",
		}
		if _, named := a.Versions["model"]; named && modelName.MatchString(model) {
			m.Command = a.register(with(a.Versions, "model", model), false)
		}
		missing = append(missing, m)
	}
	return missing
}

func (a advice) contractGaps() (missing []readback.Missing) {
	add := func(text, how string) {
		missing = append(missing, readback.Missing{Kind: NeedContract, Amount: 1, Text: text, How: how, Command: say.Command("contracts", "show", a.Contract)})
	}
	if a.now.NoStart && !a.now.Scheduled {
		add("a check that does not need the claim, to tell new work from work that was already done",
			"Add a source that is found from the params alone, and a check on it. Then apply the contract and register again.")
	}
	if a.now.OneTask && !a.now.Scheduled {
		add("a way to tell one task from another, as no source or check reads a param",
			"Read a param in a source or a check, or name the task, as in `task: run.key`. Then apply the contract and register again.")
	}
	return missing
}

// register gives the command that registers some versions on the standing's terms, as far as they still apply.
func (a advice) register(versions readback.Versions, replace bool) string {
	r := a.Registration
	words := registerWords(r.Contract, versions, r.Budget)
	flag := func(wanted bool, name string, value any) {
		if wanted {
			words = append(words, "--"+name, fmt.Sprint(value))
		}
	}
	slots, pairs := a.now.Scheduled && maps.Equal(versions, r.Versions), len(r.Pairs) > 0
	usual := DefaultGates(slots, pairs)
	flag(r.Alpha != DefaultAlpha, "alpha", r.Alpha)
	flag(r.Families != 1, "families", r.Families)
	flag(r.Gates.Negatives != usual.Negatives, "negatives", r.Gates.Negatives)
	flag(slots && r.Gates.ScheduledRuns != usual.Scheduled, "scheduled-runs", r.Gates.ScheduledRuns)
	flag(pairs && r.Gates.Labels != usual.Labels, "labels", r.Gates.Labels)
	for _, p := range r.Pairs {
		flag(true, "pair", strings.TrimSuffix(p.Operation+"="+p.Target, "="))
	}
	flag(pairs, "action-budget", r.ActionBudget)
	for _, agent := range a.now.Agents {
		flag(true, "agent", agent)
	}
	flag(replace, "replaces", r.Number)
	return say.Command(words...)
}

// RegisterCommand is the line for a shell that registers a tuple with a budget, and otherwise the default terms.
func RegisterCommand(t readback.Tuple, budget float64) string {
	return say.Command(registerWords(t.Contract, t.Versions, budget)...)
}

func registerWords(contract string, versions readback.Versions, budget float64) []string {
	words := []string{"register", contract}
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		words = append(words, "--version", name+"="+versions[name])
	}
	rate := strconv.FormatFloat(100*budget, 'f', -1, 32) + "%"
	if read, _ := ParseRate(rate); read != budget {
		rate = fmt.Sprint(budget)
	}
	return append(words, "--budget", rate)
}

// modelName is what may go into an offered command. The name comes from an agent's spans.
var modelName = regexp.MustCompile(`^\w[\w%+,./:=@-]*$`)

// commonest gives the key with the highest count, and the first by name among equals.
func commonest[K cmp.Ordered, N cmp.Ordered](counts map[K]N) (most K) {
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		if counts[key] > counts[most] {
			most = key
		}
	}
	return most
}
