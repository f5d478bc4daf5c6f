package readback

// NegativeKind says how a replay's outcome was made false.
type NegativeKind string

// The kinds of replay.
const (
	NegativeBefore   NegativeKind = "before"    // the evidence from before the action
	NegativeOtherRun NegativeKind = "other_run" // the evidence of another task
	NegativeFault    NegativeKind = "fault"     // one of the contract's faults
	NegativeAltered  NegativeKind = "altered"   // a watched field has another value
	NegativeAdded    NegativeKind = "added"     // a watched source has one more item
	NegativeDropped  NegativeKind = "dropped"   // a watched source has lost an item
)
