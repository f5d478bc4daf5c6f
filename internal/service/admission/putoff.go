package admission

import (
	"context"
	"time"
)

// A sender who is refused at once may only ask again, and refusing takes time too. So a refusal waits for
// a second, for one more with each refusalsEach that are waiting, and for one more with each refusedBytes
// that came with it, as NATS cannot refuse a message unread.
const (
	refusalsEach  = 500
	refusedBytes  = 2 << 20
	longestPutOff = 8 * time.Second
	// maxPutOff bounds the memory of those that wait.
	maxPutOff = 8_000
)

// MayPutOff reports whether there is room for another refusal to wait.
func (p *Pacer) MayPutOff() bool { return p.putOff.Load() < maxPutOff }

// PutOff waits before a refusal, if there is room for that. The size is what was read of the call.
func (p *Pacer) PutOff(ctx context.Context, size int64) {
	defer p.putOff.Add(-1)
	if waiting := p.putOff.Add(1); waiting <= maxPutOff {
		_ = sleep(ctx, min(longestPutOff, time.Second*time.Duration(1+waiting/refusalsEach+size/refusedBytes))) // it is refused either way
	}
}
