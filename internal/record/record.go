// Package record has the types that Readback stores.
//
// Start at [Record], which is one run. [Events] is what a commit changes: records,
// [Leaf] values of the signed log, and [Entry] values of the small state, such as tokens.
//
// format.go says how a record is stored, apart from how the API shows its run, and what a [Version] means.
// Members that a newer server wrote are kept through every revision; see [Unknown].
package record

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/secrets"
)

// Record is a run as the ledger keeps it. Once staged it is never changed: a
// command changes a copy, so readers and the projection share records freely.
type Record struct {
	readback.Run `json:"run"`
	// Revision counts the record's changes, from 1.
	Revision uint64 `json:"revision"`
	// Salt goes into every digest that a receipt states of this run.
	Salt string `json:"salt"`
	// Semantics names the rules under which the run opened, and counts.
	Semantics string `json:"semantics"`
	// JudgedUnder names the rules of the newest reading, if Readback was upgraded before it.
	JudgedUnder string `json:"judged_under,omitempty"`
	// Start is the sources as they were at opening. It shows whether the work is new, and calibration replays it.
	Start []readback.Evidence `json:"start,omitempty"`
	// TraceGiven is set when the opener named the trace, which may then have older spans.
	TraceGiven bool `json:"trace_given,omitzero"`
	// Ancestors has the positions of the run's parent and of those above it, nearest first. It only speeds up walks, and may be cut short.
	Ancestors []uint64 `json:"ancestors,omitempty"`
	// Secret is the random part of the run's capability. The salt cannot serve, as the subject shows it.
	Secret string `json:"secret,omitempty"`
	// Lot is random and shown to nobody. The runs with the lowest are offered to reviewers.
	Lot uint32 `json:"lot"`
	// Task is set on the first run of a task under a registration.
	Task Handle `json:"task,omitzero"`
	// Named is what [IDOf] gives for the contract and key of a run whose id is a [ContentKey.VeiledID].
	Named Handle `json:"named,omitzero"`
	// Erasure numbers the erased runs, from 1.
	Erasure uint64 `json:"erasure,omitzero"`
	// SubjectDigest lets a later receipt of an erased run name the subject that the earlier ones did.
	SubjectDigest string `json:"subject_digest,omitempty"`
	// Sealed is the whole record of a sensitive run, encrypted. A record that has it is otherwise an outline.
	Sealed []byte `json:"sealed,omitempty"`

	// ClaimTrace is the traceparent of the request that brought the claim. It is not stored.
	ClaimTrace string `json:"-"`

	encoded []byte
	unknown *Unknown
	// sealed is what is stored in place of a sensitive run's whole record.
	sealed *Record
}

// MaxAncestors is the most that a record lists.
const MaxAncestors = 16

// AncestorsOfStages gives the Ancestors of a stage of this run.
func (r *Record) AncestorsOfStages() []uint64 {
	return append([]uint64{r.Position}, r.Ancestors[:min(len(r.Ancestors), MaxAncestors-1)]...)
}

// Decode reads what [Record.Bytes] gave. It keeps data.
func Decode(data []byte) (*Record, error) {
	r := &Record{encoded: data}
	var err error
	if r.unknown, err = Unmarshal(data, r.stored()); err != nil {
		return nil, fmt.Errorf("reading a run's record: %w", err)
	}
	return r, nil
}

// Bytes is the record as it is journalled and stored.
func (r *Record) Bytes() []byte { return r.encoded }

// Mentions reports whether a digest is anywhere in a record that is not sealed, even in a member that a newer server wrote.
func (r *Record) Mentions(digest string) (bool, error) {
	plain, err := r.unknown.Marshal(r.stored())
	return bytes.Contains(plain, []byte(digest)), err
}

// Rules names the rules by which the run's checks were last judged.
func (r *Record) Rules() string { return cmp.Or(r.JudgedUnder, r.Semantics) }

// Revise gives a copy to change. Its slices are shared: clip one before appending to it.
func (r *Record) Revise() *Record {
	next := *r
	next.Revision++
	next.encoded, next.sealed = nil, nil
	return &next
}

// SetReading puts a new reading in an unstaged revision. What a newer server noted about the old one goes with it.
func (r *Record) SetReading(j readback.Judgement) {
	r.Checks, r.Sources, r.Change = j.Checks, j.Sources, j.Change
	r.unknown = r.unknown.without("/run/checks", "/run/sources", "/run/change")
}

// Phase is the run's state as far as reading goes. To everything else, a run that is being read again stays finished.
func (r *Record) Phase() readback.State {
	if r.Rereading() {
		return readback.StateVerifying
	}
	return r.State
}

// AtEnd reports whether the run neither is being read nor waits for a claim. Until then, the writer keeps it in memory.
func (r *Record) AtEnd() bool { return r.Phase() == readback.StateFinished && !r.MayRetry() }

// Capability is the run's bearer token. Only its opener may be shown it.
func (r *Record) Capability() string {
	return secrets.Token(readback.CapabilityName(r.ID), r.Secret)
}

// WithValues copies some of the run's evidence, with the values that were too large for the record.
// After an error, those that could not be fetched are still missing.
func (r *Record) WithValues(ctx context.Context, parts blob.Parts, evidence []readback.Evidence) (whole []readback.Evidence, err error) {
	whole = slices.Clone(evidence)
	for i, e := range whole {
		if len(e.Value) > 0 || e.Digest == "" {
			continue
		}
		if whole[i].Value, err = blob.Get(ctx, parts, r.ID, r.Salt, e.Digest); err != nil {
			break
		}
	}
	return whole, err
}
