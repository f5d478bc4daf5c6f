package say

import (
	"github.com/readback/readback"
)

// Term is a word of the vocabulary that has a meaning to explain.
type Term interface {
	readback.Account | readback.Denial | readback.Cause | readback.Obstacle | readback.Reason | readback.Newness |
		readback.Doubt | readback.Wholeness | readback.Freshness | readback.Exclusion
}

// Meaning explains a term, and is empty for a value that is none. It quotes nothing that was read.
// Checks, choices and outlines store these sentences, so a changed one shows only in new records.
func Meaning[T Term](term T) string { return meanings[term] }

const doWithout = ". To do without an account, add `effects: optional`"

var meanings = map[any]string{
	readback.AccountGiven: "the agent gave an account of the run, in spans or in the effect log",
	readback.AccountMissing: "no span or effect log entry came from the agent, so a forbidden effect would not have been seen. " +
		"Have it flush its spans before it claims or exits" + doWithout,
	readback.AccountPartial: "the agent's spans are incomplete: the parent of one never arrived, so later steps may be lost too. " +
		"Have it end and flush its spans before it claims or exits" + doWithout,
	readback.AccountUnnamed: "a span shows a tool call without the tool's name, or is only named like a forbidden tool, so it may be a forbidden one. " +
		"Set gen_ai.tool.name or readback.effect on that span" + doWithout,
	readback.AccountUnread: "a part of a span could not be read, and it may name a forbidden effect. " +
		"Send what the span says under `attributes`, as OTLP has it" + doWithout,
	readback.AccountRefused: "Readback refused spans from the agent's token during the run, and they may show a forbidden effect. " +
		"The rejected list says why" + doWithout,
	readback.AccountStray: "a span in the run's trace shows a forbidden effect, but its readback.run names no run of that trace. " +
		"Give readback.run the id of the run that had the effect, and open that run",

	readback.DenialForbidden:  "the contract forbids the operation",
	readback.DenialNotAllowed: "the run is not allowed this operation, origin and object",
	readback.DenialQuota:      "the quota is used up",
	readback.DenialClaimed:    "the run has been claimed",
	readback.DenialExpired:    "the run's deadline has passed",
	readback.DenialRefuted:    "the run has had an effect that refutes it",
	readback.DenialUnasked:    "it was never asked for",

	readback.CauseAlreadyTrue: "every check already passed when the run opened, so nothing shows that this run did the work. " +
		"Open the run before the work starts, and have a check single out the new work. If the task is only to make sure of the outcome, add `already_true: accept`",
	readback.CauseIdle: "nothing was done and nothing was claimed, so there is no work to judge",
	readback.CauseUnobserved: "the contract forbids some effects, and there is no usable account of what the agent did. " +
		"Have the agent send its spans or use the effect log. To do without an account, add `effects: optional`",
	readback.CauseUnloadable: "this version of Readback cannot load the run's contract. `readback contracts` says why; apply a corrected version, and open a new run",

	readback.ObstacleUnresolved:   "it, or a source that it needs, was not read whole",
	readback.ObstacleLowerRung:    "it was read on a lower rung than its baseline, which stays",
	readback.ObstacleHigherRung:   "it was read on a higher rung than its baseline, so a change may have been missed",
	readback.ObstacleBaselineLost: "its baseline was erased or is damaged, so a change may have been missed",
	readback.ObstacleKeysChanged:  "its keys are of another type than in its baseline, so a change may have been missed",
	readback.ObstacleRedefined:    "what it reads or watches is not as in its baseline, so a change may have been missed",

	readback.ReasonAuth:        "Readback's credentials are missing, expired or refused",
	readback.ReasonThrottled:   "the source is limiting requests",
	readback.ReasonUnreachable: "the source could not be reached",
	readback.ReasonBadStatus:   "the source answered with an error",
	readback.ReasonRedirected:  "the source sent Readback somewhere else",
	readback.ReasonWrongType:   "the answer is not of the expected shape",
	readback.ReasonIncomplete:  "the source could not be read to its end",
	readback.ReasonTooLarge:    "the answer is past a size limit",
	readback.ReasonEmpty:       "the list is empty, which can also mean a lack of access",
	readback.ReasonRequirement: "the answer does not meet the source's requirements",
	readback.ReasonChangedTool: "the tool no longer matches its pin",
	readback.ReasonStale:       "the answer may be a cache's old copy",
	readback.ReasonUnproven:    "nothing shows that the list has all of its rows",

	readback.NewShown:         "a check did not hold when the run opened, so the work was still to do",
	readback.NewAlreadyTrue:   "every check already passed when the run opened",
	readback.NewAccepted:      "the contract accepts an outcome that was there already",
	readback.NewUndecided:     "the start was read but did not show whether the work was still to do",
	readback.NewUnread:        "the start was not read, as a source gave no usable answer when the run opened",
	readback.NewNeedsClaim:    "the start was not read, as a source cannot be found without the claim",
	readback.NewOpenedByClaim: "the start was not read, as the claim opened its own run",

	readback.DoubtUnresolved: "it needs a source that could not be read",
	readback.DoubtPending:    "the outcome is still pending",
	readback.DoubtEmpty:      "there was nothing to test",
	readback.DoubtUnproven:   "what was read may not be all that there is",
	readback.DoubtBaseline:   "there is no earlier read to compare with",
	readback.DoubtMoved:      "the claim fits the source as it was when the run opened, and it has changed since",
	readback.DoubtError:      "it could not be evaluated on what was read",

	readback.BasisPaged:    "its pages were read to their end",
	readback.BasisCounted:  "the source's own total equals the rows that were read",
	readback.BasisPlain:    "nothing in the reply could point to further rows",
	readback.BasisDeclared: "the contract says that the source has no pages",
	readback.BasisProtocol: "a query's result or a file arrives whole, or not at all",
	readback.BasisUnproven: "nothing shows that there are no further rows",

	readback.FreshDirect:     "nothing in the reply shows or invites a shared cache's copy",
	readback.FreshAskedAgain: "it was read under an address that no cache had seen",
	readback.FreshMaxAge:     "it may be a cache's copy, no older than the contract's max_age",

	readback.ExcludedUnregistered:  "its version tuple was not registered when it opened",
	readback.ExcludedNegative:      "it is a negative, which tests the verifier",
	readback.ExcludedOpenedByClaim: "its own claim opened it, after the work",
	readback.ExcludedRepeat:        "an earlier run had the same task",
	readback.ExcludedAlreadyTrue:   "every check passed before the work began",
	readback.ExcludedUnscheduled:   "only the slots that its monitor's schedule names count",
	readback.ExcludedOtherAgent:    "its agent is not one of the registration's",
	readback.ExcludedIdle:          "nothing was done and nothing was claimed",
	readback.ExcludedUnsettled:     "its own agent opened it, and the contract's settle is too long to wait out",
}
