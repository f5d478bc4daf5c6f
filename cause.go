package readback

// Cause says why a run is UNKNOWN where no source and no check does.
type Cause string

// The causes that belong to a whole run.
const (
	CauseAlreadyTrue Cause = "already_true"
	CauseUnobserved  Cause = "unobserved"
	CauseUnloadable  Cause = "unloadable"
)

var causeMeanings = map[Cause]string{
	CauseAlreadyTrue: "every check already passed when the run opened, so nothing shows that this run did the work. " +
		"Open the run before the work starts, and have a check single out the new work. If the task is only to make sure of the outcome, add `already_true: accept`",
	CauseUnobserved: "the contract forbids some effects, and there is no usable account of what the agent did. " +
		"Have the agent send its spans or use the effect journal. To do without an account, add `effects: optional`",
	CauseUnloadable: "this version of Readback cannot load the run's contract. `readback contracts` says why; apply a corrected version, and open a new run",
}

// Meaning explains the cause, and gives the line of contract that would settle it.
func (c Cause) Meaning() string { return causeMeanings[c] }

// CauseMeaning explains the run's cause as exactly as it is known.
func (r *Run) CauseMeaning() string {
	if r.Cause == CauseUnobserved && r.Account.Gap() {
		return r.Account.Meaning()
	}
	return r.Cause.Meaning()
}
