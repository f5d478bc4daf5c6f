package vault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback/internal/datadir"
)

const bucketName = "readback-vault"

// Bucket is the vault of the servers that share a NATS. NATS sees neither names nor secrets.
type Bucket struct {
	kv jetstream.KeyValue
	sealer
}

// OpenBucket creates the bucket if need be. The key is the one in dir.
func OpenBucket(ctx context.Context, nc *nats.Conn, dir datadir.Dir, replicas int) (*Bucket, error) {
	s, err := newSealer(dir)
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	kv, err := js.KeyValue(ctx, bucketName)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		if err = createBucket(ctx, js, replicas); err == nil || errors.Is(err, jetstream.ErrBucketExists) {
			kv, err = js.KeyValue(ctx, bucketName)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("opening the vault in NATS: %w", err)
	}
	return &Bucket{kv, s}, nil
}

// createBucket has only the leader answer reads. A replica that lags could give out a token that is already spent.
func createBucket(ctx context.Context, js jetstream.JetStream, replicas int) error {
	if _, err := js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: bucketName, Replicas: replicas}); err != nil {
		return err
	}
	stream, err := js.Stream(ctx, "KV_"+bucketName)
	if err != nil {
		return err
	}
	config := stream.CachedInfo().Config
	config.AllowDirect = false
	_, err = js.UpdateStream(ctx, config)
	return err
}

// Get implements [Vault].
func (b *Bucket) Get(ctx context.Context, name string) ([]byte, uint64, error) {
	e, err := b.read(ctx, slotOf(name))
	return e.Data, e.Revision, err
}

func (b *Bucket) read(ctx context.Context, slot string) (entry, error) {
	stored, err := b.kv.Get(ctx, slot)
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
	if revision == 0 {
		revision, err = b.kv.Create(ctx, slotOf(name), sealed)
	} else {
		revision, err = b.kv.Update(ctx, slotOf(name), sealed, revision)
	}
	if errors.Is(err, jetstream.ErrKeyExists) || errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		err = ErrConflict
	}
	return revision, err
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
	slots, err := b.kv.Keys(ctx)
	if err != nil && !errors.Is(err, jetstream.ErrNoKeysFound) {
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
