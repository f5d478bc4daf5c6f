package admission

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"github.com/readback/readback/internal/telemetry"
)

const (
	// queries is how many wide reads go on at once, and queryPatience how long one waits for its turn.
	queries       = 3
	queryPatience = 10 * time.Second
	// repliesEach is how many of one token's requests may hold the result of such a read.
	repliesEach = 2
	// A query's time counts against its token's pace, and queueFactor times over while the token has more waiting.
	queueFactor = 3
)

var queryRoom = NewRoom(telemetry.Queries, "", "the wide queries under way")

type queryKey struct{}

// Query waits for a turn at a read that may take much memory, here or in ClickHouse. Reads under the returned context share that turn.
func (c *Capacity) Query(ctx context.Context, holder string) (_ context.Context, release func(), err error) {
	if ctx.Value(queryKey{}) != nil {
		return ctx, func() {}, nil
	}
	c.makeQueries.Do(func() { c.queries, c.replies = NewTurns(queries), newTurns(math.MaxInt64, repliesEach) })
	endTurn, err := c.awaitQuery(ctx, holder)
	if err != nil {
		return ctx, nil, cmp.Or(ctx.Err(), error(queryRoom.Refuse(ctx, 1)))
	}
	began := time.Now()
	return context.WithValue(ctx, queryKey{}, true), func() {
		cost := time.Since(began)
		if c.replies.wanted(holder) > repliesEach {
			cost *= queueFactor
		}
		c.Pace.spend(holder, cost)
		endTurn()
	}, nil
}

func (c *Capacity) awaitQuery(ctx context.Context, holder string) (endTurn func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, queryPatience)
	defer cancel()
	if t, admitted := ctx.Value(ticketKey{}).(*ticket); admitted {
		if err := t.reply.take(ctx, c.replies, holder); err != nil {
			return nil, err
		}
	}
	if endTurn, err = c.queries.Take(ctx, holder); err != nil {
		return nil, err
	}
	if err := c.Pace.Await(ctx, holder); err != nil {
		endTurn()
		return nil, err
	}
	return endTurn, nil
}

// A replyPlace is taken at a request's first wide read, and kept until its reply has been sent. So a token
// that is slow to take its replies holds the memory of only a few, and holds up no other token.
type replyPlace struct {
	once sync.Once
	end  func()
	err  error
}

func (p *replyPlace) take(ctx context.Context, replies *Turns, holder string) error {
	p.once.Do(func() { p.end, p.err = replies.Take(ctx, holder) })
	return p.err
}

func (p *replyPlace) leave() {
	p.once.Do(func() {})
	if p.end != nil {
		p.end()
	}
}
