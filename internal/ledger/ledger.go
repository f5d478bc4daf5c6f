// Package ledger has the commands: all that may change what Readback has on record, and the rules for each.
//
// Package writer elects one server, runs the commands there in order, and keeps what they stage.
// Callers use a [Ledger] on any server. Each of its methods calls one operation; see operation.go.
//
// Start at state.go, which lists the subjects and the tables that each owns. A subject's files begin
// with its name. A run goes through open.go, claim.go, schedule.go, verification.go and issue.go,
// and most other files are what may revise it later: effects, reviews, labels, erasure.
//
// To add a command, pass a function to defineCommand and give [Ledger] a method that calls it; see
// tokens.go for a small one. To keep a new kind of state, give a subject a table and name it in state.go.
package ledger

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/worker/reading"
	"github.com/readback/readback/internal/writer"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/receipts"
)

// Store is what the ledger needs of the lasting record.
type Store interface {
	writer.Store
	// Cases gives those of the entries of [record.CaseKind] that are stored, and whether each was accepted.
	Cases(ctx context.Context, keys []string) (map[string]bool, error)
	blob.Parts
	// StoredEvidence lists what was stored from one time until before another, for the first so many runs whose ids follow one.
	StoredEvidence(ctx context.Context, since, before time.Time, after readback.RunID, runs int) ([]blob.Stored, error)
	// DeleteEvidence deletes pieces, as far as they were stored before a time.
	DeleteEvidence(ctx context.Context, pieces []blob.Stored, before time.Time) error
	// Unerased gives the first finished runs after a position that opened before a time and still have their content.
	Unerased(ctx context.Context, openedBefore time.Time, after uint64, limit int) ([]*record.Record, error)
	// Scrub deletes the content of the runs whose erasures are numbered after one number and through another.
	Scrub(ctx context.Context, after, through uint64) error
	// ExpireSpans deletes the spans that arrived before a time, unless they are of a run whose content has not been scrubbed.
	ExpireSpans(ctx context.Context, before time.Time, scrubbed uint64) error
	// EachVerified visits, oldest first, the newest runs of a contract's version that stand VERIFIED.
	EachVerified(ctx context.Context, digest string, limit int, visit func([]*record.Record) error) error
	// RunSpans gives the stored spans that name a run, and those of its trace that name none.
	RunSpans(ctx context.Context, run readback.RunID, traceID string) ([]prov.Span, error)
	// Account sums up the stored spans of a trace, and of every trace in which a span names the run, if one is given.
	Account(ctx context.Context, run readback.RunID, traceID string) ([]record.SpanGroup, error)
}

// Verifier reads a run's sources once and judges them. A source that cannot be
// read is part of the judgement; an error means that no verifier answered.
type Verifier interface {
	Verify(ctx context.Context, task reading.Task) (readback.Judgement, error)
}

// Config is what a ledger is made of.
type Config struct {
	// Server names this process among its peers. A server that restarts under the
	// same name takes its own lease back without waiting for it to lapse.
	Server   string
	NATS     *nats.Conn
	Replicas int
	Store    Store
	Restart  writer.Restart
	Verifier Verifier
	// Listeners counts a subject's subscriptions, so that nothing is announced to nobody. It is nil where that cannot be known.
	Listeners func(subject string) int
	// Signer is the log's first key, the same on every server. It unlocks the keys that rotation makes.
	Signer *receipts.Signer
	// ContentKey encrypts sensitive runs.
	ContentKey record.ContentKey
	// Fingerprints identify, by name, any further keys that all servers must share.
	Fingerprints map[string]string
	// Retention is how long a run keeps its content after its newest receipt. Zero means for good.
	Retention time.Duration
	// Clock times runs. The lease always keeps real time.
	Clock clockwork.Clock
	Log   *slog.Logger
	// MaxMemory caps the bytes of unfinished and unprojected records. Zero means DefaultMaxMemory.
	MaxMemory int
	// MaxSpanBacklog caps the bytes of spans that wait for the store. Zero means [writer.DefaultMaxSpanBacklog].
	MaxSpanBacklog int
}

// DefaultMaxMemory holds about 200,000 small open runs.
const DefaultMaxMemory = 128 << 20

// Ledger is one server's way to the commands, whichever server is the writer.
type Ledger struct {
	Config
	node *writer.Node[*term]
	// waits ends with WindDown.
	waits    context.Context
	endWaits context.CancelFunc
}

// New makes a ledger. It can reach another server's writer at once; [Ledger.Run] lets it become the writer.
func New(config Config) (_ *Ledger, err error) {
	config.MaxMemory = cmp.Or(config.MaxMemory, DefaultMaxMemory)
	l := &Ledger{Config: config}
	l.node, err = writer.New(writer.Config{
		Server: l.Server, NATS: l.NATS, Replicas: l.Replicas, Store: l.Store, Restart: l.Restart,
		Distrust:   func(ctx context.Context) error { return distrust(ctx, l.Store, l.Clock.Now()) },
		ContentKey: l.ContentKey, Clock: l.Clock, Log: l.Log, MaxMemory: l.MaxMemory,
		MaxSpanBacklog: cmp.Or(l.MaxSpanBacklog, writer.DefaultMaxSpanBacklog),
	}, operations, l.newTerm)
	if err != nil {
		return nil, err
	}
	l.waits, l.endWaits = context.WithCancel(context.Background())
	return l, nil
}

// Run stands for election, and writes while it holds the lease, until ctx ends.
// It returns an error only for stored data that it must not touch.
func (l *Ledger) Run(ctx context.Context) error { return l.node.Run(ctx) }

// Writing reports whether this server is the writer at the moment.
func (l *Ledger) Writing() bool {
	_, writing := l.node.Writing()
	return writing
}

var opSync = define("sync", func(ctx context.Context, w *term, _ none) (none, error) {
	return none{}, w.Sync(ctx)
})

// Sync waits until the store has everything that has been acknowledged.
func (l *Ledger) Sync(ctx context.Context) error {
	_, err := opSync.Call(ctx, l.node, none{})
	return err
}
