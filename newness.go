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

// Untold reports whether the outcome may be older than the run, and the contract has not said that this will do.
func (n Newness) Untold() bool {
	return n != "" && n != NewShown && n != NewAlreadyTrue && n != NewAccepted
}
