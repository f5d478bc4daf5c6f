package ledger

import (
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/worker/reading"
	"github.com/readback/readback/promotion/negatives"
)

type Record = record.Record
type Handle = record.Handle
type LeafKind = record.LeafKind
type Leaf = record.Leaf
type Entry = record.Entry
type Events = record.Events
type Cursor = record.Cursor
type Progress = record.Progress
type SpanGroup = record.SpanGroup
type ContentKey = record.ContentKey
type Task = reading.Task

const LeafReceipt = record.LeafReceipt
const LeafRegistration = record.LeafRegistration
const LeafDecision = record.LeafDecision
const LeafRotation = record.LeafRotation
const LeafMissed = record.LeafMissed
const CaseKind = record.CaseKind
const ErasuresKind = record.ErasuresKind
const TreeKind = record.TreeKind
const MaxCursorState = record.MaxCursorState
const CalibrationRuns = negatives.CalibrationRuns

var IDOf = record.IDOf
var JoinHashes = record.JoinHashes
var ErrErasing = record.ErrErasing
var RegistrationKey = record.RegistrationKey
var LoadContentKey = record.LoadContentKey
var DecodeRecord = record.Decode
var ErrVerifierLost = reading.ErrVerifierLost
var TokenName = secrets.TokenName

// HandleOf is [record.HandleOf].
func HandleOf[T ~string](id T) Handle { return record.HandleOf(id) }
