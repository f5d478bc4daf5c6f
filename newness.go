package readback

// Newness says what is known of whether a run's work was still to do when the run opened.
// It is empty for a run that was judged by rules that did not ask.
type Newness string

// What the start of a run can show.
const (
	NewShown         Newness = "shown"
	NewAlreadyTrue   Newness = "already_true"
	NewAccepted      Newness = "accepted"
	NewUndecided     Newness = "undecided"
	NewUnread        Newness = "unread"
	NewNeedsClaim    Newness = "needs_claim"
	NewOpenedByClaim Newness = "opened_by_claim"
)

var newnessMeanings = map[Newness]string{
	NewShown:         "a check did not hold when the run opened, so the work was still to do",
	NewAlreadyTrue:   "every check already passed when the run opened",
	NewAccepted:      "the contract accepts an outcome that was there already",
	NewUndecided:     "the start was read but did not show whether the work was still to do",
	NewUnread:        "the start was not read, as a source gave no usable answer when the run opened",
	NewNeedsClaim:    "the start was not read, as a source cannot be found without the claim",
	NewOpenedByClaim: "the start was not read, as the claim opened its own run",
}

// Meaning explains the newness without quoting anything that was read.
func (n Newness) Meaning() string { return newnessMeanings[n] }

// Untold reports whether the outcome may be older than the run, and the contract has not said that this will do.
func (n Newness) Untold() bool {
	return n != "" && n != NewShown && n != NewAlreadyTrue && n != NewAccepted
}
