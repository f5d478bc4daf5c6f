package record

import (
	"github.com/readback/readback/api/rpc"
)

// MaxCursorState caps a follower's own state, which is written again whenever its cursor moves.
const MaxCursorState = 256 << 10

// Cursor is a follower's place in the log.
type Cursor struct {
	rpc.Delivery
	// State is the follower's own, as it stood after the leaves before Next.
	State []byte `json:"state,omitempty"`
}

// Progress is what a follower has done since it read its cursor.
type Progress struct {
	Name string
	// From is the cursor's Next as it was read, and To its new one.
	From, To uint64
	State    []byte
	// Delivered is false if every leaf was passed over.
	Delivered bool
	// Failure says why the leaf at To was not delivered. It is stored and shown.
	Failure string
	// Rejection says why the leaf before To was given up. It is stored and shown.
	Rejection string
}
