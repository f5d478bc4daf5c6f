package readback

// Cause says why a run is UNKNOWN where no source and no check does.
type Cause string

// The causes that belong to a whole run.
const (
	CauseAlreadyTrue Cause = "already_true"
	CauseUnobserved  Cause = "unobserved"
	CauseIdle        Cause = "idle"
	CauseUnloadable  Cause = "unloadable"
)
