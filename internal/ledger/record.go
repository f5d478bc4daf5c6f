package ledger

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/google/uuid"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/telemetry"
	"github.com/readback/readback/internal/wire"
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
	// Secret is the random part of the run's capability. The salt cannot serve, as the subject shows it.
	Secret string `json:"secret,omitempty"`
	// Lot is random and shown to nobody. The runs with the lowest are offered to reviewers.
	Lot uint32 `json:"lot"`
	// Task is set on the first run of a task under a registration.
	Task Handle `json:"task,omitzero"`
	// Erasure numbers the erased runs, from 1.
	Erasure uint64 `json:"erasure,omitzero"`
	// SubjectDigest lets a later receipt of an erased run name the subject that the earlier ones did.
	SubjectDigest string `json:"subject_digest,omitempty"`
	// Sealed is the whole record of a sensitive run, encrypted. A record that has it is otherwise an outline.
	Sealed []byte `json:"sealed,omitempty"`

	encoded []byte
	// origin is the span of the request that brought the claim. It is not stored.
	origin telemetry.Parent
	// sealed is what is stored in place of a sensitive run's whole record.
	sealed *Record
}

// DecodeRecord reads what [Record.Bytes] gave. It keeps data.
func DecodeRecord(data []byte) (*Record, error) {
	r := &Record{encoded: data}
	if err := wire.Unmarshal(data, r); err != nil {
		return nil, fmt.Errorf("reading a run's record: %w", err)
	}
	return r, nil
}

// Bytes is the record as it is journalled and stored.
func (r *Record) Bytes() []byte { return r.encoded }

// rules names the rules by which the run's checks were last judged.
func (r *Record) rules() string { return cmp.Or(r.JudgedUnder, r.Semantics) }

// revise gives a copy to change. Its slices are shared: clip one before appending to it.
func (r *Record) revise() *Record {
	next := *r
	next.Revision++
	next.encoded, next.sealed = nil, nil
	return &next
}

// Handle is 16 bytes by which runs can be found. Handles of different kinds
// share one space, so whoever looks one up checks the records that come back.
type Handle = uuid.UUID

// HandleOf gives the handle of a run id or a trace id, and the zero handle for other text.
func HandleOf[T ~string](id T) Handle {
	// Openers choose their trace ids, so one must never stand for a run id with the same digits.
	if len(id) == traceIDLength {
		return uuid.NewSHA1(traceSpace, []byte(id))
	}
	h, err := uuid.Parse(string(id))
	if err != nil {
		return Handle{}
	}
	return h
}

// Handles lists what the run is known by.
func (r *Record) Handles() []Handle {
	handles := []Handle{HandleOf(r.ID), HandleOf(r.TraceID)}
	if r.Task != (Handle{}) {
		handles = append(handles, r.Task)
	}
	return handles
}

const traceIDLength = 32

var (
	runSpace   = uuid.NewSHA1(uuid.NameSpaceURL, []byte("urn:readback:run"))
	traceSpace = uuid.NewSHA1(uuid.NameSpaceURL, []byte("urn:readback:trace"))
)

// IDOf gives the id of the run that a contract's name and a key stand for.
func IDOf(contract, key string) readback.RunID {
	return readback.RunID(uuid.NewSHA1(runSpace, []byte(contract+"\x00"+key)).String())
}

// LeafKind says what a leaf of the log is.
type LeafKind string

// The kinds of leaf.
const (
	LeafReceipt      LeafKind = "receipt"
	LeafRegistration LeafKind = "registration"
	LeafDecision     LeafKind = "decision"
	LeafRotation     LeafKind = "rotation"
	LeafMissed       LeafKind = "missed"
)

// Leaf is one signed record of the log.
type Leaf struct {
	Index       uint64          `json:"index"`
	Kind        LeafKind        `json:"kind"`
	RunPosition uint64          `json:"run_position,omitzero"`
	Bundle      json.RawMessage `json:"bundle"`
	// Registration is the [RegistrationKey] of a registration or a decision.
	Registration string `json:"registration,omitempty"`
	// Hashes are those of the subtrees that the leaf completes, end to end, from its own upwards.
	Hashes []byte `json:"hashes"`
}

// Entry is the new body of one row of the writer's small state.
type Entry struct {
	Kind string          `json:"kind"`
	Key  string          `json:"key"`
	Body json.RawMessage `json:"body"`
}

// Events is what a stretch of the journal changed, in order. Events state
// results, not intentions, so replaying them decides and signs nothing.
type Events struct {
	Runs    []*Record
	Leaves  []Leaf
	Entries []Entry
}

func (e *Events) extend(more Events) {
	e.Runs = append(e.Runs, more.Runs...)
	e.Leaves = append(e.Leaves, more.Leaves...)
	e.Entries = append(e.Entries, more.Entries...)
}

func (e *Events) empty() bool { return len(e.Runs)+len(e.Leaves)+len(e.Entries) == 0 }

// newest drops the revisions and bodies that later events replace.
func (e *Events) newest() Events {
	return Events{
		Runs:    lastOfEach(e.Runs, func(r *Record) uint64 { return r.Position }),
		Leaves:  e.Leaves,
		Entries: lastOfEach(e.Entries, func(e Entry) [2]string { return [2]string{e.Kind, e.Key} }),
	}
}

func lastOfEach[T any, K comparable](all []T, key func(T) K) []T {
	var kept []T
	at := make(map[K]int, len(all))
	for _, v := range all {
		if i, seen := at[key(v)]; seen {
			kept[i] = v
		} else {
			at[key(v)] = len(kept)
			kept = append(kept, v)
		}
	}
	return kept
}
