package admission

import (
	"context"
	"net/http"
	"sync"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/telemetry"
)

// Fits is the one rule by which tokens share anything that has a limit. It reports whether a token
// that holds some of the total may have more.
//
// Seven eighths go to whoever comes first. Past that, a token may hold only half as much as
// is still free, so one that floods is stopped, and each that comes after it finds room.
func Fits(limit, total, held, more int64) bool {
	return total+more <= limit-limit/8 || total+more <= limit && held+more <= (limit-total+1)/2
}

// A Room is something that tokens share. It words the refusals, each of which asks the sender to try again.
type Room struct {
	name telemetry.Limit
	// full is for a token that holds nothing, and past for one that has had its share.
	full, past *readback.Problem
}

// NewRoom takes what a full server says, and what a token has its share of.
func NewRoom(name telemetry.Limit, full, of string) Room {
	return Room{name, again(http.StatusServiceUnavailable, full), again(http.StatusTooManyRequests, "this token has its share of "+of)}
}

func again(status int, cause string) *readback.Problem {
	return readback.Problemf(status, "%s; send the request again shortly", cause).Worded(cause)
}

// Refuse counts a refusal of a token that holds so much, and words it.
func (r Room) Refuse(ctx context.Context, held int64) *readback.Problem {
	telemetry.From(ctx).Reached(r.name)
	if held > 0 {
		return r.past
	}
	return r.full
}

// A Pool counts what each token holds of something. Its zero value is empty.
type Pool struct {
	mu    sync.Mutex
	total int64
	held  map[string]int64
}

// Take adds to what a token holds, if that [Fits]. It gives what the token held before.
func (p *Pool) Take(holder string, more, limit int64) (held int64, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if held = p.held[holder]; !Fits(limit, p.total, held, more) {
		return held, false
	}
	if p.held == nil {
		p.held = map[string]int64{}
	}
	p.total, p.held[holder] = p.total+more, held+more
	return held, true
}

// Give returns what was taken.
func (p *Pool) Give(holder string, taken int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.total -= taken; p.held[holder] == taken {
		delete(p.held, holder)
	} else {
		p.held[holder] -= taken
	}
}

// Held gives what all tokens hold, and what one of them does.
func (p *Pool) Held(holder string) (total, held int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.total, p.held[holder]
}
