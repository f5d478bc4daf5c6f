package ledger

import (
	"context"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/record"
)

type followRequest struct {
	Name      string
	FromStart bool
}

var opFollow = defineCommand("follow", func(t *tx, req followRequest) (none, error) {
	if _, known := t.cursors.Get(req.Name); !known {
		c := record.Cursor{Delivery: rpc.Delivery{Name: req.Name}}
		if !req.FromStart {
			c.Next = t.log.count().Leaves
		}
		t.cursors.Put(req.Name, c)
	}
	return none{}, nil
})

// Follow gives a new follower a cursor at the log's end, or at its start. A known one keeps its place.
func (l *Ledger) Follow(ctx context.Context, name string, fromStart bool) error {
	_, err := opFollow.Call(ctx, l.node, followRequest{name, fromStart})
	return err
}

func noCursor(name string) error {
	return readback.NotFoundf("nothing named %q follows the log", name)
}

var opCursor = defineQuery("cursor", func(w *term, name string) (record.Cursor, error) {
	c, known := w.cursors.Committed()[name]
	if !known {
		return c, noCursor(name)
	}
	c.Lag = w.log.counters.Committed()[""].Leaves - c.Next
	return c, nil
})

// Cursor gives a follower's place, and how far that is behind the log's end.
func (l *Ledger) Cursor(ctx context.Context, name string) (record.Cursor, error) {
	return opCursor.Call(ctx, l.node, name)
}

var opAdvance = defineCommand("advance", func(t *tx, p record.Progress) (none, error) {
	c, known := t.cursors.Get(p.Name)
	switch {
	case !known:
		return none{}, noCursor(p.Name)
	case p.To < p.From || p.To > t.log.count().Leaves:
		return none{}, readback.Malformedf("a cursor cannot move from leaf %d to leaf %d", p.From, p.To)
	case len(p.State) > record.MaxCursorState:
		return none{}, readback.TooLargef("a follower's state may not be over %d KiB", readback.Ours(record.MaxCursorState>>10))
	case c.Next != p.From, p.To == p.From && p.Failure == c.LastError:
		return none{}, nil
	}
	if p.Delivered {
		c.DeliveredAt = t.Now
	}
	if p.Rejection != "" {
		c.Rejected++
		c.LastRejection = &rpc.Rejection{Leaf: p.To - 1, Cause: p.Rejection, At: t.Now}
	}
	switch {
	case p.Failure == "":
		c.FailingSince = time.Time{}
	case p.Delivered || c.LastError == "":
		c.FailingSince = t.Now
	}
	c.Next, c.State, c.LastError = p.To, p.State, p.Failure
	t.cursors.Put(p.Name, c)
	t.Grow(len(p.State))
	return none{}, nil
})

// Advance moves a cursor and its state together. If the cursor has moved since it
// was read it does nothing, so neither a repeat nor a replaced server can set it back.
func (l *Ledger) Advance(ctx context.Context, p record.Progress) error {
	_, err := opAdvance.Call(ctx, l.node, p)
	return err
}
