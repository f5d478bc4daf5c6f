package readback

// Applied is a version of a contract that has become the current one, or would on a dry run.
type Applied struct {
	Contract
	DryRun bool `json:"dry_run,omitzero"`
	// Retires are the registrations of the version before, as they stood. None can be PROMOTE again, even after a revert.
	Retires []Standing `json:"retires,omitempty"`
}
