package writer

import (
	"errors"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/telemetry"
)

// ErrUnusable marks stored data that no retry will make safe to write to.
var ErrUnusable = errors.New("refusing to write")

// ErrStoreAway refuses a request that needs the store while it does not answer.
var ErrStoreAway = Busy("ClickHouse is not answering")

var errNoWriter = Busy("no server is writing the ledger right now")

// Busy refuses a request that may succeed shortly.
func Busy(cause string) error {
	return readback.Unavailablef("%s; send the request again shortly", cause).Worded("the ledger was busy or away")
}

// AtLimit is [Busy] for lack of room. It counts that the limit was reached.
func (w *Term) AtLimit(limit telemetry.Limit, cause string) error {
	telemetry.From(w.ctx).Reached(limit)
	return Busy(cause)
}
