package writer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/secrets"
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

	// emptyingPause is the longest that commands wait while the journal is emptied.
	emptyingPause = 2 * time.Second

	maxMessage = 8 << 20
	// A batch takes no further command past fullBatch, and one command stages at
	// most about MaxRecord and a receipt, so a message always fits.
	fullBatch = 1 << 20
	// MaxRecord is the most bytes that a run may take.
	MaxRecord = 5 << 20
)

// message is one commit, as the journal holds it. A takeover only names the installation.
// It is a gob, which copies the JSON inside it without reading it again. Its field names are part of the format.
type message struct {
	Writer  string
	Runs    [][]byte
	Leaves  []record.Leaf
	Entries []record.Entry
}

type journal struct {
	js            jetstream.JetStream
	stream        jetstream.Stream
	name, subject string
	writer        string
	last          uint64
	origin        Origin
	outgoing      bytes.Buffer
}

// openJournal finds the journal's end, and checks that the journal and the store continue each other.
func openJournal(ctx context.Context, js jetstream.JetStream, c *Config) (*journal, uint64, error) {
	stream, err := bus.OpenStream(ctx, js, journalStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = createJournal(ctx, js, c)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("opening the journal: %w", err)
	}
	info, watermark, err := continues(ctx, stream, c.Store)
	if err != nil {
		return nil, 0, err
	}
	c.Restart = Restart{} // a journal that goes missing later is another matter
	if err := bus.GrowStream(ctx, js, info.Config, c.Replicas); err != nil {
		return nil, 0, fmt.Errorf("giving the journal %d copies: %w", c.Replicas, err)
	}
	return &journal{js: js, stream: stream, name: journalStream, subject: journalSubject, writer: c.Server, last: info.State.LastSeq, origin: journalOrigin(info.Config.Metadata)}, watermark, nil
}

// createJournal begins a journal where the store ends.
func createJournal(ctx context.Context, js jetstream.JetStream, c *Config) (jetstream.Stream, error) {
	watermark, stored, err := mayBegin(ctx, js, c.Store, c.Restart)
	if err != nil {
		return nil, err
	}
	// This comes first, so that no crash can leave a new journal over a store that is still trusted.
	if stored.Installation != "" {
		if err := c.Distrust(ctx); err != nil {
			return nil, fmt.Errorf("suspending what the store vouched for before the new journal: %w", err)
		}
	}
	layout := journalLayout(journalStream, journalSubject, Origin{cmp.Or(stored.Installation, secrets.RandomHex(16)), stored.Restore}, c.Replicas)
	layout.FirstSeq = watermark + 1
	return js.CreateStream(ctx, layout)
}

func journalLayout(name, subject string, origin Origin, replicas int) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: name, Subjects: []string{subject}, Storage: jetstream.FileStorage, Replicas: replicas, Discard: jetstream.DiscardNew, DenyDelete: true,
		Metadata: map[string]string{formatKey: journalFormat, installationKey: origin.Installation, restoreKey: origin.Restore},
	}
}

// append adds the events, unless anyone else has appended since this writer last
// did. After an error it is not known whether they were added.
func (j *journal) append(ctx context.Context, events record.Events) error {
	defer telemetry.From(ctx).Committed(time.Now())
	m := message{Writer: j.writer, Leaves: events.Leaves, Entries: events.Entries}
	for _, r := range events.Runs {
		m.Runs = append(m.Runs, r.Bytes())
	}
	return j.publishGob(ctx, m)
}

func (j *journal) publishGob(ctx context.Context, m any) error {
	j.outgoing.Reset()
	if err := gob.NewEncoder(&j.outgoing).Encode(m); err != nil {
		return err
	}
	return j.publish(ctx, j.outgoing.Bytes())
}

func (j *journal) publish(ctx context.Context, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, journalTimeout)
	defer cancel()
	ack, err := j.js.Publish(ctx, j.subject, data, jetstream.WithExpectLastSequence(j.last))
	if err != nil {
		return fmt.Errorf("appending to the journal %s: %w", j.name, err)
	}
	j.last = ack.Sequence
	return nil
}

// replay visits every commit after a position, up to the journal's end.
func (j *journal) replay(ctx context.Context, after uint64, visit func(position uint64, events record.Events, size int) error) error {
	for position := after + 1; position <= j.last; position++ {
		raw, err := j.stream.GetMsg(ctx, position)
		if err != nil {
			return fmt.Errorf("reading journal position %d: %w", position, err)
		}
		events, err := decodeMessage(raw.Data)
		if err != nil {
			return fmt.Errorf("%w: journal position %d: %w", ErrUnusable, position, err)
		}
		if err := visit(position, events, len(raw.Data)); err != nil {
			return err
		}
	}
	return nil
}

func decodeMessage(data []byte) (record.Events, error) {
	var m message
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&m); err != nil {
		return record.Events{}, err
	}
	events := record.Events{Leaves: m.Leaves, Entries: m.Entries}
	for _, raw := range m.Runs {
		r, err := record.Decode(raw)
		if err != nil {
			return record.Events{}, err
		}
		events.Runs = append(events.Runs, r)
	}
	return events, nil
}

// purge drops the commits before a position.
func (j *journal) purge(ctx context.Context, before uint64) error {
	return j.stream.Purge(ctx, jetstream.WithPurgeSequence(before))
}
