package record

import (
	"errors"
	"fmt"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/wire"
)

// Version is the newest version of the stored types that this server understands.
//
// A record or an entry states its version in the member "stored_version", and is version 1 without it.
// A new member needs no new version, as older servers keep it. State a higher one only on data that they would misread.
const Version = 1

// ErrTooNew marks stored data that this server would misread.
var ErrTooNew = errors.New("from a newer Readback. Upgrade Readback")

// Unmarshal reads a stored record or entry into v. It gives what v has no field for, or nil if there is no such thing.
func Unmarshal[V any](data []byte, v *V) (*Unknown, error) {
	if wire.UnmarshalKnown(data, v) == nil {
		return nil, nil
	}
	var stated struct {
		Version int `json:"stored_version"`
	}
	if wire.Unmarshal(data, &stated) == nil && stated.Version > Version {
		return nil, fmt.Errorf("it has stored version %d and this server knows %d, so it is %w", stated.Version, Version, ErrTooNew)
	}
	if err := wire.Unmarshal(data, v); err != nil {
		return nil, err
	}
	known, err := wire.Marshal(v)
	return &Unknown{stored: data, known: known}, err
}

// storedRecord is a [Record] as it is stored. Its Run hides the record's.
type storedRecord struct {
	Run *storedRun `json:"run"`
	*Record
}

// stored shares the record's memory. It stops compiling when [readback.Run] gains, loses
// or changes a field, until storedRun says whether that field is stored, and under which name.
func (r *Record) stored() *storedRecord { return &storedRecord{(*storedRun)(&r.Run), r} }

// storedRun gives a run's fields their stored names, which stay when the API's change.
// The types inside it are shared with the API, and testdata/record.shape pins them.
type storedRun struct {
	ID readback.RunID `json:"id"`
	readback.Opening
	ContractDigest string                  `json:"contract_digest"`
	Family         string                  `json:"family"`
	Position       uint64                  `json:"position"`
	OpenedBy       string                  `json:"opened_by"`
	OpenedAt       time.Time               `json:"opened_at"`
	OpenedByClaim  bool                    `json:"opened_by_claim,omitzero"`
	Deadline       time.Time               `json:"deadline"`
	Revoked        string                  `json:"revoked,omitempty"`
	Counting       readback.Counting       `json:"counting"`
	Traceparent    string                  `json:"traceparent"`
	State          readback.State          `json:"state"`
	Claim          *readback.Claim         `json:"claim,omitempty"`
	Attempts       *readback.Attempts      `json:"attempts,omitzero"`
	Reveal         *readback.Reveal        `json:"reveal,omitzero"`
	Slot           *readback.Slot          `json:"slot,omitzero"`
	Sensitive      bool                    `json:"sensitive,omitzero"`
	Erased         bool                    `json:"erased,omitzero"`
	Before         []readback.Evidence     `json:"before,omitempty"`
	Effects        []readback.Effect       `json:"effects,omitempty"`
	Account        readback.Account        `json:"account,omitempty"`
	Capability     string                  `json:"-"`
	Allow          []readback.Allowance    `json:"allow,omitempty"`
	EffectLog      []readback.JournalEntry `json:"journal,omitempty"`
	EffectLogOmits bool                    `json:"journal_omits,omitzero"`
	Verdict        *readback.Verdict       `json:"verdict,omitempty"`
	Summary        string                  `json:"-"`
	Checks         []readback.Check        `json:"checks,omitempty"`
	Sources        []readback.Evidence     `json:"sources,omitempty"`
	Cause          readback.Cause          `json:"cause,omitempty"`
	New            readback.Newness        `json:"new,omitempty"`
	Lasts          *readback.Lasting       `json:"lasts,omitzero"`
	Change         *readback.Change        `json:"change,omitzero"`
	Receipts       []readback.Receipt      `json:"receipts,omitempty"`
	Reviews        []readback.Review       `json:"reviews,omitempty"`
	Choices        []readback.Choice       `json:"choices,omitempty"`
}
