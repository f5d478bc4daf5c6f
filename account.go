package readback

// Account says what Readback has of the agent's own record of a run: its spans and its entries in the effect log.
// It is empty for a run that needs none.
type Account string

// The states of an account. All but the first are gaps, in which a forbidden effect may hide.
const (
	AccountGiven   Account = "given"
	AccountMissing Account = "missing"
	AccountPartial Account = "partial"
	AccountUnnamed Account = "unnamed"
	AccountUnread  Account = "unread"
	AccountRefused Account = "refused"
	AccountStray   Account = "stray"
)

// Gap reports whether the account is too poor for a VERIFIED.
func (a Account) Gap() bool { return a != "" && a != AccountGiven }
