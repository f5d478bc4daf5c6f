package writer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/wire"
)

const (
	restoreKey = "readback.restore"

	shareStores = "give every server the same --clickhouse and the same --nats"
)

// Origin is the random names that a journal and its store both hold.
type Origin struct {
	// Installation also names the log, so a restore keeps it.
	Installation string
	// Restore tells a restored store from the one that it is a copy of, and from every other copy.
	Restore string
}

// Origin is that of the journal.
func (w *Term) Origin() Origin { return w.journal.origin }

// StoredOrigin is empty for a store that no writer has used.
func StoredOrigin(ctx context.Context, store Store) (o Origin, _ error) {
	entries, err := store.Entries(ctx)
	for _, e := range entries {
		switch e.Kind {
		case installationKind:
			o.Installation = e.Key
		case restoreKind:
			err = errors.Join(err, wire.Unmarshal(e.Body, &o.Restore))
		}
	}
	return o, err
}

func journalOrigin(about map[string]string) Origin {
	return Origin{about[installationKey], about[restoreKey]}
}

// accepts refuses a journal, by its metadata, that is not that of a store with this origin.
func (o Origin) accepts(about map[string]string) error {
	switch journal := journalOrigin(about); {
	case about[formatKey] != journalFormat:
		return fmt.Errorf("the journal has format %q, from a newer Readback; this one knows format %s. Upgrade Readback", about[formatKey], journalFormat)
	case o.Installation != "" && o.Installation != journal.Installation:
		return fmt.Errorf("ClickHouse and NATS belong to different installations (%s and %s); %s", o.Installation, journal.Installation, shareStores)
	case o.Restore != journal.Restore:
		return fmt.Errorf("the journal in this NATS belongs to another ClickHouse, as one of the two came from a backup. "+
			"Start a restored copy on a NATS without Readback's streams; otherwise %s", shareStores)
	}
	return nil
}

// MarkRestored gives a store that no writer is using a new name, which no journal has yet.
func MarkRestored(ctx context.Context, store Store) (name string, _ error) {
	name = secrets.RandomHex(16)
	body, err := wire.Marshal(name)
	if err != nil {
		return "", err
	}
	return name, amend(ctx, store, record.Events{Entries: []record.Entry{{Kind: restoreKind, Body: body}}})
}

// Restart allows a new journal for a store that already had one. The zero value does not.
type Restart struct {
	// Restored is set on the first start after a restore.
	Restored bool
	// After is the store's position, as an operator who lost the journal gave it. Left in a setting, it soon stops matching.
	After uint64
}

// check refuses a second journal, as the first may still be in use on another NATS.
func (r Restart) check(watermark uint64, stored Origin) error {
	if stored.Installation == "" || r.Restored || r.After != 0 && r.After == watermark {
		return nil
	}
	return fmt.Errorf("%w: ClickHouse holds a record whose journal is not in this NATS, and a second journal would fork its log; %s. "+
		"If the journal is gone for good, stop every server and start one with --new-journal-after %d", ErrUnusable, shareStores, watermark)
}

// CheckStores refuses a NATS that no ledger on this store could use. It changes nothing, and waits for a store that is away.
func CheckStores(ctx context.Context, nc *nats.Conn, store Store, restart Restart, log *slog.Logger) error {
	js, err := jetStream(nc)
	if err != nil {
		return err
	}
	for {
		stream, err := bus.OpenStream(ctx, js, journalStream)
		if err == nil {
			_, _, err = continues(ctx, stream, store)
		} else if errors.Is(err, jetstream.ErrStreamNotFound) {
			_, _, err = mayBegin(ctx, js, store, restart)
		}
		if err == nil || errors.Is(err, ErrUnusable) {
			return err
		}
		if !Pause(ctx, leasePoll) {
			return ctx.Err()
		}
		log.Warn("comparing the journal with ClickHouse; trying again", "cause", err)
	}
}

// mayBegin gives the store's standing if a journal, which was just found missing, may begin there.
func mayBegin(ctx context.Context, js jetstream.JetStream, store Store, restart Restart) (watermark uint64, stored Origin, err error) {
	if watermark, stored, err = standing(ctx, store); err != nil {
		return 0, stored, err
	}
	refusal := restart.check(watermark, stored)
	if refusal == nil {
		return watermark, stored, nil
	}
	// A server that started at the same time may have made the journal, and written to the store, since it was looked for.
	if _, err = bus.OpenStream(ctx, js, journalStream); errors.Is(err, jetstream.ErrStreamNotFound) {
		return 0, stored, refusal
	}
	return 0, stored, cmp.Or(err, errors.New("another server has just begun the journal"))
}

// continues checks that a journal, just opened, and a store continue each other. The watermark is read
// after the journal's start and before its end, so the comparisons hold even while a writer is at work.
func continues(ctx context.Context, stream jetstream.Stream, store Store) (info *jetstream.StreamInfo, watermark uint64, _ error) {
	first := stream.CachedInfo().State.FirstSeq
	watermark, stored, err := standing(ctx, store)
	if err != nil {
		return nil, 0, err
	}
	if info, err = bus.StreamInfo(ctx, stream); err != nil {
		return nil, 0, fmt.Errorf("opening the journal: %w", err)
	}
	if err := stored.accepts(info.Config.Metadata); err != nil {
		return nil, 0, fmt.Errorf("%w: %w", ErrUnusable, err)
	}
	if first > watermark+1 || info.State.LastSeq < watermark {
		return nil, 0, fmt.Errorf("%w: ClickHouse has the journal up to position %d, but NATS has positions %d to %d. "+
			"They belong to different installations, or one was restored without the other; %s", ErrUnusable, watermark, first, info.State.LastSeq, shareStores)
	}
	return info, watermark, nil
}

// standing gives how far a store is, and in which journal.
func standing(ctx context.Context, store Store) (watermark uint64, stored Origin, err error) {
	if watermark, err = store.Watermark(ctx); err != nil {
		return 0, stored, fmt.Errorf("reading the watermark: %w", err)
	}
	if stored, err = StoredOrigin(ctx, store); err != nil {
		return 0, stored, fmt.Errorf("reading the installation's name: %w", err)
	}
	return watermark, stored, nil
}
