package readback

import (
	"encoding/json"
	"slices"
	"time"
)

// RunID is a run's UUID, which its contract's name and its key determine.
type RunID string

// Versions says what did the work: the model, the prompt, the tools and so on.
type Versions map[string]string

// Opening asks for a run. The same opener sending the same opening gets the same run.
type Opening struct {
	Contract string `json:"contract,omitempty"`
	// Key names one logical run of the contract.
	Key string `json:"key,omitempty"`
	// Params is a JSON object with the contract's params.
	Params   json.RawMessage `json:"params,omitzero"`
	Versions Versions        `json:"versions,omitempty"`
	// TraceID joins the spans of an existing trace to the run. Without it the run gets a new trace.
	TraceID string `json:"trace_id,omitempty"`
	// Parent is a run of which this one is a stage.
	Parent RunID `json:"parent,omitempty"`
	// Agent is the token name that may claim. It defaults to the opener's.
	Agent string `json:"agent,omitempty"`
	// Negative marks a run whose outcome is known not to hold. Only an admin may set it.
	Negative bool `json:"negative,omitzero"`
}

// State is how far a run has come.
type State string

// The states of a run.
const (
	StateOpen      State = "open"      // waiting for a claim or the deadline
	StateVerifying State = "verifying" // claimed, with no verdict yet
	StateFinished  State = "finished"  // its claim or its deadline has a receipt
)

// Run is one piece of an agent's work, and what Readback found about it.
type Run struct {
	ID RunID `json:"id"`
	Opening
	ContractDigest string `json:"contract_digest"`
	Family         string `json:"family"`
	// Position orders runs by their opening, from 1.
	Position uint64    `json:"position"`
	OpenedBy string    `json:"opened_by"`
	OpenedAt time.Time `json:"opened_at"`
	// OpenedByClaim is set when the objective was chosen after the work was done.
	OpenedByClaim bool      `json:"opened_by_claim,omitzero"`
	Deadline      time.Time `json:"deadline"`
	// Revoked names the opener or agent whose revocation ended the wait for a claim.
	Revoked  string   `json:"revoked,omitempty"`
	Counting Counting `json:"counting"`
	// Traceparent is the W3C context under which the agent's spans join the run.
	Traceparent string `json:"traceparent"`
	State       State  `json:"state"`
	Claim       *Claim `json:"claim,omitempty"`
	// Attempts is set if the contract allows more than one, and Reveal if it shows the agent any source.
	Attempts *Attempts `json:"attempts,omitzero"`
	Reveal   *Reveal   `json:"reveal,omitzero"`
	// Slot is set on a run that a monitor opened.
	Slot *Slot `json:"slot,omitzero"`
	// Sensitive is set when the contract was. The content is then stored encrypted, and shown only under a grant.
	Sensitive bool `json:"sensitive,omitzero"`
	// Erased is set once nothing but the outline is kept.
	Erased bool `json:"erased,omitzero"`
	// Before is what was read at opening.
	Before  []Evidence `json:"before,omitempty"`
	Effects []Effect   `json:"effects,omitempty"`
	// Account says whether the agent's spans and effect log can be relied on to show a forbidden effect.
	Account Account `json:"account,omitempty"`
	// Capability is the run's own bearer token. Only the reply to an opening has it.
	Capability string `json:"capability,omitempty"`
	// Allow is what the run may do, fixed at opening.
	Allow []Allowance `json:"allow,omitempty"`
	// EffectLog lists the effects that were asked for or reported. EffectLogOmits is set once it had no room for a denied one.
	EffectLog      []JournalEntry `json:"journal,omitempty"`
	EffectLogOmits bool           `json:"journal_omits,omitzero"`

	// Verdict, Summary, Checks and Sources are those of the newest receipt, and absent until the current attempt has one.
	Verdict *Verdict   `json:"verdict,omitempty"`
	Summary string     `json:"summary,omitempty"`
	Checks  []Check    `json:"checks,omitempty"`
	Sources []Evidence `json:"sources,omitempty"`
	// Cause is set when the verdict is UNKNOWN for a reason that no source or check gives.
	Cause Cause `json:"cause,omitempty"`
	// New says whether the work is known to have been still to do when the run opened.
	New Newness `json:"new,omitempty"`
	// Lasts is set by the first VERIFIED, if the contract has `lasts`.
	Lasts *Lasting `json:"lasts,omitzero"`
	// Change is set with the first receipt, if the contract watches anything.
	Change *Change `json:"change,omitzero"`
	// Receipts lists the run's receipts, oldest first. Each supersedes the one before it.
	Receipts []Receipt `json:"receipts,omitempty"`
	Reviews  []Review  `json:"reviews,omitempty"`
	Choices  []Choice  `json:"choices,omitempty"`
}

// FalseDone reports whether the agent said done and was refuted.
func (r *Run) FalseDone() bool { return r.refutedDone() && r.Claim.Inferred == "" }

// FalseInferred reports whether the agent was taken to be done, without saying so, and was refuted.
func (r *Run) FalseInferred() bool { return r.refutedDone() && r.Claim.Inferred != "" }

func (r *Run) refutedDone() bool {
	return r.Claim != nil && r.Claim.Status == StatusDone && r.Verdict != nil && *r.Verdict == Refuted
}

// Unattended reports whether the run is a slot with no agent. It is due as it opens, and no claim is expected.
func (r *Run) Unattended() bool { return r.Slot != nil && !r.Deadline.After(r.OpenedAt) }

// Convicted reports whether a forbidden or ungranted effect is on record. The run can then only be REFUTED.
func (r *Run) Convicted() bool {
	return slices.ContainsFunc(r.Effects, func(e Effect) bool { return e.Forbidden })
}

// Effect is something that an agent's spans say it did.
type Effect struct {
	Name string `json:"name"`
	// SpanID is the first span that showed it.
	SpanID    string `json:"span_id"`
	Forbidden bool   `json:"forbidden,omitzero"`
	// Ungranted marks one that is forbidden for want of a grant. If it was reported to the effect log, it has no span.
	Ungranted bool `json:"ungranted,omitzero"`
	// Attempted marks a call that the agent's own guard stopped. It is never Forbidden.
	Attempted bool `json:"attempted,omitzero"`
}

// EffectsKnown says how a receipt's view of effects came about. Silence proves nothing.
type EffectsKnown string

// The ways in which effects are known.
const (
	EffectsUnobserved   EffectsKnown = "unobserved"
	EffectsSelfReported EffectsKnown = "self_reported"
	EffectsJournalled   EffectsKnown = "journalled"
)

// Receipt describes one signed receipt. The signed bytes are a leaf of the log.
type Receipt struct {
	// Digest is the SHA-256 of the receipt's statement.
	Digest string `json:"digest"`
	// Leaf is the receipt's number in the log, from 0.
	Leaf     uint64       `json:"leaf"`
	Verdict  Verdict      `json:"verdict"`
	Effects  EffectsKnown `json:"effects"`
	KeyID    string       `json:"key_id"`
	IssuedAt time.Time    `json:"issued_at"`
	// Retry is set on a REFUTED that left the agent another attempt.
	Retry bool `json:"retry,omitzero"`
}

// Withheld reports whether the run's content must stay out of every list, export, label and notification.
func (r *Run) Withheld() bool { return r.Sensitive || r.Erased }

// WithheldName stands for the name of an effect in an outline. The name is the agent's own text.
const WithheldName = "(withheld)"
