package readback

// Account says what Readback has of the agent's own record of a run: its spans and its entries in the effect journal.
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

const doWithout = ". To do without an account, add `effects: optional`"

var accountMeanings = map[Account]string{
	AccountGiven: "the agent gave an account of the run, in spans or in the effect journal",
	AccountMissing: "no span or journal entry came from the agent, so a forbidden effect would not have been seen. " +
		"Have it flush its spans before it claims or exits" + doWithout,
	AccountPartial: "the agent's spans are incomplete: the parent of one never arrived, so later steps may be lost too. " +
		"Have it end and flush its spans before it claims or exits" + doWithout,
	AccountUnnamed: "a span shows a tool call without the tool's name, or is only named like a forbidden tool, so it may be a forbidden one. " +
		"Set gen_ai.tool.name or readback.effect on that span" + doWithout,
	AccountUnread: "a part of a span could not be read, and it may name a forbidden effect. " +
		"Send what the span says under `attributes`, as OTLP has it" + doWithout,
	AccountRefused: "Readback refused spans from the agent's token during the run, and they may show a forbidden effect. " +
		"The rejected list says why" + doWithout,
	AccountStray: "a span in the run's trace shows a forbidden effect, but its readback.run names no run of that trace. " +
		"Give readback.run the id of the run that had the effect, and open that run",
}

// Meaning explains the state and, for a gap, how to close it.
func (a Account) Meaning() string { return accountMeanings[a] }

// Gap reports whether the account is too poor for a VERIFIED.
func (a Account) Gap() bool { return a != "" && a != AccountGiven }

// Astray says why a span's forbidden effect was not held against a run that it may belong to.
type Astray string

// The ways in which an effect goes astray.
const (
	AstrayToken   Astray = "its run is another agent's; send each agent's spans with that agent's token"
	AstrayUnknown Astray = "its readback.run names no run; it counts once a run with that id opens"
	AstrayOther   Astray = "its readback.run names another run than the one whose trace it is in"
	AstrayTrace   Astray = "it is in no run's trace; start it under the run's traceparent, or set readback.run"
)

// Ignored is a span whose forbidden effect went astray.
type Ignored struct {
	Sighting Sighting `json:"sighting"`
	Why      Astray   `json:"why"`
}
