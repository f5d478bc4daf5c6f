// Package writer keeps one order of changes among many servers.
//
// Every server runs a [Node]. The nodes elect one writer by a lease, and the others pass
// their calls to it over NATS; see [Operation]. For the length of a [Term], the writer
// applies the waiting commands to a [Tx], appends what they staged to the journal as one
// message, and only then replies. The append names the sequence that it expects, which
// fences off a writer that has been replaced. A projector then carries the journal to the [Store].
// Spans go the same way, past the loop and through a journal of their own; see spans.go.
//
// The writer holds runs, leaves and the rows of each [Table] without knowing what they
// mean. That is for its [Rules], which package ledger has. Start at term.go.
package writer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/jonboulle/clockwork"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/spanblock"
)

// Store is the lasting record, into which the journal is projected.
type Store interface {
	// Project keeps the events, and then the journal position that they reach.
	// It must be harmless to project events again.
	Project(ctx context.Context, through uint64, events record.Events) error
	// InsertSpanBlocks keeps spans. It must be harmless to insert them again.
	InsertSpanBlocks(ctx context.Context, blocks []spanblock.Block) error
	// Watermark is the journal position up to which everything is projected.
	Watermark(ctx context.Context) (uint64, error)
	// Entries gives the newest body of every entry.
	Entries(ctx context.Context) ([]record.Entry, error)
	// Unfinished gives the runs that still need a receipt, or a reading for `lasts`.
	Unfinished(ctx context.Context) ([]*record.Record, error)
	// Find gives the runs that are known by any of the handles.
	Find(ctx context.Context, handles []record.Handle) ([]*record.Record, error)
	// EachHandle visits the handles of the runs after a position.
	EachHandle(ctx context.Context, after uint64, visit func(position uint64, h record.Handle)) error
	// SaveHandleFilter keeps a filter that has the handles of the runs from one position through another.
	SaveHandleFilter(ctx context.Context, first, through uint64, filter []byte) error
	// HandleFilter gives the one from that position that reaches furthest, or nothing.
	HandleFilter(ctx context.Context, first uint64) (through uint64, filter []byte, err error)
}

// Rules gives meaning to what one term writes. Its methods are called in this order.
type Rules interface {
	// Tables are filled from the store, and what commands put in them is committed.
	Tables() Tables
	// Resume follows the loading of the tables. An error ends the term.
	Resume() error
	// Plan is told of each run that the store has unfinished, and then of every committed revision.
	Plan(*record.Record)
	// Begin runs as the term's first command. It may put rows, and start work with [Term.Go].
	Begin()
	// Stop follows the term's end, and waits for what Plan started.
	Stop()
}

// Config is what a node is made of.
type Config struct {
	// Server names this process among its peers.
	Server   string
	NATS     *nats.Conn
	Replicas int
	Store    Store
	Restart  Restart
	// Distrust is called before a store that has had a journal gets a new one. The store may lack the end of the old one.
	Distrust   func(context.Context) error
	ContentKey record.ContentKey
	// Clock times commands. The lease always keeps real time.
	Clock clockwork.Clock
	Log   *slog.Logger
	// MaxMemory caps the bytes of unfinished and unprojected records.
	MaxMemory int
	// MaxSpanBacklog caps the bytes of spans that wait in their journal.
	MaxSpanBacklog int
}

// Node is one server's way to the writer, whichever server that is.
type Node[S Rules] struct {
	config     Config
	js         jetstream.JetStream
	operations Operations[S]
	newRules   func(*Term) S
	serving    atomic.Pointer[serving[S]] // nil unless this server is the writer
}

type serving[S Rules] struct {
	term  *Term
	rules S
}

// New makes a node. It can reach another server's writer at once; [Node.Run] lets it become the writer, with new rules for each term.
func New[S Rules](config Config, operations Operations[S], newRules func(*Term) S) (*Node[S], error) {
	js, err := jetStream(config.NATS)
	if err != nil {
		return nil, err
	}
	return &Node[S]{config: config, js: js, operations: operations, newRules: newRules}, nil
}

// jetStream refuses a NATS that could not take every commit.
func jetStream(nc *nats.Conn) (jetstream.JetStream, error) {
	if size := nc.MaxPayload(); size < maxMessage {
		return nil, fmt.Errorf("NATS allows messages of %d bytes, and Readback needs %d: set max_payload to 8MB", size, maxMessage)
	}
	return jetstream.New(nc)
}

// Writing gives the rules of the present term, if this server is the writer.
func (n *Node[S]) Writing() (rules S, writing bool) {
	if s := n.serving.Load(); s != nil && s.term.lease.held() {
		return s.rules, true
	}
	return rules, false
}

// Run stands for election, and writes while it holds the lease, until ctx ends.
// It returns an error only for stored data that it must not touch.
func (n *Node[S]) Run(ctx context.Context) error {
	for {
		switch err := n.term(ctx); {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, ErrUnusable):
			return err
		case errors.Is(err, record.ErrTooNew):
			return fmt.Errorf("%w: %w", ErrUnusable, err)
		default:
			n.config.Log.Warn("not writing; standing for election again", "cause", err)
		}
		Pause(ctx, leasePoll)
	}
}

// term waits for the lease and writes until something fails.
func (n *Node[S]) term(ctx context.Context) error {
	lease, err := acquireLease(ctx, n.js, n.config.Server, n.config.Replicas)
	if err != nil {
		return fmt.Errorf("taking the lease: %w", err)
	}
	w := newTerm(ctx, &n.config, lease)
	rules := n.newRules(w)
	w.rules = rules
	w.Go(func() error { return lease.keep(w.ctx) })
	w.Go(func() error { return n.write(&serving[S]{w, rules}) })
	err = w.group.Wait()
	rules.Stop()
	lease.release(context.WithoutCancel(ctx))
	return err
}

func (n *Node[S]) write(s *serving[S]) error {
	if err := s.term.begin(n.js); err != nil {
		return err
	}
	stopServing, err := n.serve(s)
	if err != nil {
		return err
	}
	defer stopServing()
	n.serving.Store(s)
	defer n.serving.Store(nil)
	return s.term.loop()
}
