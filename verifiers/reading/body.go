package reading

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"github.com/readback/readback"
)

// ErrPageTooLarge refuses an answer past MaxPageBytes.
var ErrPageTooLarge = Unresolvedf(readback.ReasonTooLarge, "a page is larger than %d MiB; ask for smaller pages", MaxPageBytes>>20)

// Body reads a response of up to MaxPageBytes. The timeout, which is due at deadline, stands still while it waits for room.
func (m *Meter) Body(resp *http.Response, timeout *time.Timer, deadline time.Time) ([]byte, error) {
	if resp.ContentLength > MaxPageBytes {
		return nil, ErrPageTooLarge
	}
	body := bytes.NewBuffer(make([]byte, 0, min(max(resp.ContentLength, 0), SmallBytes)+bytes.MinRead))
	_, err := body.ReadFrom(io.LimitReader(resp.Body, SmallBytes))
	if err == nil {
		left := time.Until(deadline)
		timeout.Stop()
		err = m.Reserve(body.Len())
		timeout.Reset(left)
	}
	if err == nil && body.Len() == SmallBytes {
		_, err = body.ReadFrom(io.LimitReader(resp.Body, MaxPageBytes-SmallBytes+1))
	}
	if body.Len() > MaxPageBytes {
		return nil, ErrPageTooLarge
	}
	return body.Bytes(), err
}
