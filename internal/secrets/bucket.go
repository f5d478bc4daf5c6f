package secrets

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/datadir"
)

const bucketName = "readback-vault"

// Bucket is the vault of the servers that share a NATS. NATS sees neither names nor secrets.
type Bucket struct {
	js jetstream.JetStream
	kv jetstream.KeyValue
	sealer
}

// OpenBucket creates the bucket if need be. The key is the one in dir. Its calls wait out an election in NATS.
func OpenBucket(ctx context.Context, nc *nats.Conn, dir datadir.Dir, replicas int) (*Bucket, error) {
	s, err := newSealer(dir)
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	kv, err := bus.OpenBucket(ctx, js, jetstream.KeyValueConfig{Bucket: bucketName, Replicas: replicas})
	if err != nil {
		return nil, fmt.Errorf("opening the vault in NATS: %w", err)
	}
	return &Bucket{js, kv, s}, nil
}

// CheckKey refuses a key that did not save the secrets that are there: what it saved, no other server could read.
func (b *Bucket) CheckKey(ctx context.Context) error {
	slots, err := b.slots(ctx)
	if err != nil {
		return err
	}
	var damaged error
	for _, slot := range slots {
		switch _, err := b.read(ctx, slot); {
		case err == nil:
			return nil
		case !errors.Is(err, ErrNotFound):
			damaged = err
		}
	}
	return damaged
}

// slots includes those of deleted secrets.
func (b *Bucket) slots(ctx context.Context) ([]string, error) {
	return bus.Patiently(ctx, func(ctx context.Context) (slots []string, _ error) {
		stream, err := b.js.Stream(ctx, bus.StreamOf(bucketName))
		if err != nil {
			return nil, err
		}
		info, err := stream.Info(ctx, jetstream.WithSubjectFilter(bus.SubjectOf(bucketName, ">")))
		if err != nil {
			return nil, err
		}
		for subject := range info.State.Subjects {
			slots = append(slots, strings.TrimPrefix(subject, bus.SubjectOf(bucketName, "")))
		}
		return slots, bus.Led(info)
	})
}

// Get implements [Vault].
func (b *Bucket) Get(ctx context.Context, name string) ([]byte, uint64, error) {
	e, err := b.read(ctx, slotOf(name))
	return e.Data, e.Revision, err
}

func (b *Bucket) read(ctx context.Context, slot string) (entry, error) {
	stored, err := bus.Patiently(ctx, func(ctx context.Context) (jetstream.KeyValueEntry, error) { return b.kv.Get(ctx, slot) })
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		err = ErrNotFound
	}
	if err != nil {
		return entry{}, err
	}
	e, err := b.open(slot, stored.Value())
	e.Revision = stored.Revision()
	return e, err
}

// Put implements [Vault].
func (b *Bucket) Put(ctx context.Context, name string, data []byte, revision uint64) (uint64, error) {
	sealed, err := b.seal(entry{Name: name, Data: data})
	if err != nil {
		return 0, err
	}
	tries := 0
	next, err := bus.Patiently(ctx, func(ctx context.Context) (uint64, error) {
		if tries++; revision == 0 {
			return b.kv.Create(ctx, slotOf(name), sealed)
		}
		return b.kv.Update(ctx, slotOf(name), sealed, revision)
	})
	if errors.Is(err, jetstream.ErrKeyExists) || errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		return conflict(ctx, b, name, data, tries > 1)
	}
	return next, err
}

// Delete implements [Store].
func (b *Bucket) Delete(ctx context.Context, name string) error {
	if _, err := b.kv.Get(ctx, slotOf(name)); errors.Is(err, jetstream.ErrKeyNotFound) {
		return ErrNotFound
	}
	return b.kv.Purge(ctx, slotOf(name))
}

// Names implements [Store].
func (b *Bucket) Names(ctx context.Context, prefix string) ([]string, error) {
	slots, err := b.slots(ctx)
	if err != nil {
		return nil, err
	}
	return namesIn(slots, prefix, func(slot string) (entry, error) { return b.read(ctx, slot) })
}

func namesIn(slots []string, prefix string, read func(slot string) (entry, error)) (names []string, _ error) {
	for _, slot := range slots {
		switch e, err := read(slot); {
		case err != nil && !errors.Is(err, ErrNotFound):
			return nil, err
		case err == nil && strings.HasPrefix(e.Name, prefix):
			names = append(names, e.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}
