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
	if _, known := t.cursors.get(req.Name); !known {
		c := record.Cursor{Delivery: rpc.Delivery{Name: req.Name}}
		if !req.FromStart {
			c.Next = t.next().Leaves
		}
		t.cursors.put(req.Name, c)
	}
	return none{}, nil
})

// Follow gives a new follower a cursor at the log's end, or at its start. A known one keeps its place.
func (l *Ledger) Follow(ctx context.Context, name string, fromStart bool) error {
	_, err := opFollow.call(ctx, l, followRequest{name, fromStart})
	return err
}

func noCursor(name string) error {
	return readback.NotFoundf("nothing named %q follows the log", name)
}

var opCursor = defineQuery("cursor", func(w *writer, name string) (record.Cursor, error) {
	c, known := w.cursors.committed[name]
	if !known {
		return c, noCursor(name)
	}
	c.Lag = w.counters.committed[""].Leaves - c.Next
	return c, nil
})

// Cursor gives a follower's place, and how far that is behind the log's end.
func (l *Ledger) Cursor(ctx context.Context, name string) (record.Cursor, error) {
	return opCursor.call(ctx, l, name)
}

var opAdvance = defineCommand("advance", func(t *tx, p record.Progress) (none, error) {
	c, known := t.cursors.get(p.Name)
	switch {
	case !known:
		return none{}, noCursor(p.Name)
	case p.To < p.From || p.To > t.next().Leaves:
		return none{}, readback.Malformedf("a cursor cannot move from leaf %d to leaf %d", p.From, p.To)
	case len(p.State) > record.MaxCursorState:
		return none{}, readback.TooLargef("a follower's state may not be over %d KiB", readback.Ours(record.MaxCursorState>>10))
	case c.Next != p.From, p.To == p.From && p.Failure == c.LastError:
		return none{}, nil
	}
	if p.Delivered {
		c.DeliveredAt = t.now
	}
	if p.Rejection != "" {
		c.Rejected++
		c.LastRejection = &rpc.Rejection{Leaf: p.To - 1, Cause: p.Rejection, At: t.now}
	}
	switch {
	case p.Failure == "":
		c.FailingSince = time.Time{}
	case p.Delivered || c.LastError == "":
		c.FailingSince = t.now
	}
	c.Next, c.State, c.LastError = p.To, p.State, p.Failure
	t.cursors.put(p.Name, c)
	t.size += len(p.State)
	return none{}, nil
})

// Advance moves a cursor and its state together. If the cursor has moved since it
// was read it does nothing, so neither a repeat nor a replaced server can set it back.
func (l *Ledger) Advance(ctx context.Context, p record.Progress) error {
	_, err := opAdvance.call(ctx, l, p)
	return err
}

// Writing reports whether this server is the writer at the moment.
func (l *Ledger) Writing() bool {
	w := l.writer.Load()
	return w != nil && w.lease.held()
}
