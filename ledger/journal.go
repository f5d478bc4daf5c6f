package ledger

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback/internal/streams"
	"github.com/readback/readback/internal/telemetry"
)

const (
	journalStream   = "READBACK_JOURNAL"
	journalSubject  = "readback.internal.journal"
	journalFormat   = "1"
	formatKey       = "readback.format"
	installationKey = "readback.installation"
	// journalTimeout is also how long an append that a dying NATS node swallowed holds up the next term.
	journalTimeout = 5 * time.Second

	maxMessage = 8 << 20
	// A batch takes no further command past fullBatch, and one command stages at
	// most about maxRecord and a receipt, so a message always fits.
	fullBatch = 1 << 20
	maxRecord = 5 << 20
	// maxUnjudged leaves an acknowledged run the room that its findings need.
	maxUnjudged = 3 << 20
)

// errUnusable marks stored data that no retry will make safe to write to.
var errUnusable = errors.New("refusing to write")

// message is one commit, as the journal holds it. A takeover only names the installation.
// It is a gob, which copies the JSON inside it without reading it again. Its field names are part of the format.
type message struct {
	Writer  string
	Runs    [][]byte
	Leaves  []Leaf
	Entries []Entry
}

type journal struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	writer string
	last   uint64
	// installation is a random name that the journal and its store both hold.
	installation string
	outgoing     bytes.Buffer
}

// openJournal finds the journal's end, and checks that the journal and the store continue each other.
func (l *Ledger) openJournal(ctx context.Context) (j *journal, watermark uint64, err error) {
	stream, streamErr := streams.Open(ctx, l.js, journalStream)
	// The watermark is read after the journal's start and before its end, so the
	// comparisons below hold even while an earlier writer is still at work.
	if watermark, err = l.Store.Watermark(ctx); err != nil {
		return nil, 0, fmt.Errorf("reading the watermark: %w", err)
	}
	installation, err := l.storedInstallation(ctx)
	if err != nil {
		return nil, 0, fmt.Errorf("reading the installation's name: %w", err)
	}
	if errors.Is(streamErr, jetstream.ErrStreamNotFound) {
		stream, streamErr = l.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: journalStream, Subjects: []string{journalSubject}, Storage: jetstream.FileStorage,
			Replicas: l.Replicas, FirstSeq: watermark + 1, Discard: jetstream.DiscardNew, DenyDelete: true,
			Metadata: map[string]string{formatKey: journalFormat, installationKey: cmp.Or(installation, randomHex(16))},
		})
	}
	if streamErr != nil {
		return nil, 0, fmt.Errorf("opening the journal: %w", streamErr)
	}
	first := stream.CachedInfo().State.FirstSeq
	info, err := stream.Info(ctx)
	if err == nil {
		err = streams.Led(info)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("opening the journal: %w", err)
	}
	if format := info.Config.Metadata[formatKey]; format != journalFormat {
		return nil, 0, fmt.Errorf("%w: the journal has format %q, from a newer Readback; this one knows format %s. Upgrade Readback",
			errUnusable, format, journalFormat)
	}
	named := info.Config.Metadata[installationKey]
	if installation != "" && installation != named {
		return nil, 0, fmt.Errorf("%w: ClickHouse and NATS belong to different installations (%s and %s)", errUnusable, installation, named)
	}
	if first > watermark+1 || info.State.LastSeq < watermark {
		return nil, 0, fmt.Errorf("%w: ClickHouse has the journal up to position %d, but NATS has positions %d to %d. "+
			"They belong to different installations, or one was restored without the other", errUnusable, watermark, first, info.State.LastSeq)
	}
	if err := streams.Grow(ctx, l.js, info.Config, l.Replicas); err != nil {
		return nil, 0, fmt.Errorf("giving the journal %d copies: %w", l.Replicas, err)
	}
	return &journal{js: l.js, stream: stream, writer: l.Server, last: info.State.LastSeq, installation: named}, watermark, nil
}

// storedInstallation is empty for a store that no writer has used.
func (l *Ledger) storedInstallation(ctx context.Context) (string, error) {
	entries, err := l.Store.Entries(ctx)
	for _, e := range entries {
		if e.Kind == installationKind {
			return e.Key, err
		}
	}
	return "", err
}

// append adds the events, unless anyone else has appended since this writer last
// did. After an error it is not known whether they were added.
func (j *journal) append(ctx context.Context, events Events) error {
	defer telemetry.From(ctx).Committed(time.Now())
	m := message{Writer: j.writer, Leaves: events.Leaves, Entries: events.Entries}
	for _, r := range events.Runs {
		m.Runs = append(m.Runs, r.Bytes())
	}
	j.outgoing.Reset()
	if err := gob.NewEncoder(&j.outgoing).Encode(m); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, journalTimeout)
	defer cancel()
	ack, err := j.js.Publish(ctx, journalSubject, j.outgoing.Bytes(), jetstream.WithExpectLastSequence(j.last))
	if err != nil {
		return fmt.Errorf("appending to the journal: %w", err)
	}
	j.last = ack.Sequence
	return nil
}

// replay visits every commit after a position, up to the journal's end.
func (j *journal) replay(ctx context.Context, after uint64, visit func(position uint64, events Events, size int) error) error {
	for position := after + 1; position <= j.last; position++ {
		raw, err := j.stream.GetMsg(ctx, position)
		if err != nil {
			return fmt.Errorf("reading journal position %d: %w", position, err)
		}
		events, err := decodeMessage(raw.Data)
		if err != nil {
			return fmt.Errorf("%w: journal position %d: %w", errUnusable, position, err)
		}
		if err := visit(position, events, len(raw.Data)); err != nil {
			return err
		}
	}
	return nil
}

func decodeMessage(data []byte) (Events, error) {
	var m message
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&m); err != nil {
		return Events{}, err
	}
	events := Events{Leaves: m.Leaves, Entries: m.Entries}
	for _, raw := range m.Runs {
		r, err := DecodeRecord(raw)
		if err != nil {
			return Events{}, err
		}
		events.Runs = append(events.Runs, r)
	}
	return events, nil
}

// purge drops the commits before a position.
func (j *journal) purge(ctx context.Context, before uint64) error {
	return j.stream.Purge(ctx, jetstream.WithPurgeSequence(before))
}
