package broker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats-server/v2/server"
)

const (
	mendEvery = 500 * time.Millisecond
	// headroom must be free before a restart, so that the streams can be recovered and then written.
	headroom  = MaxPayload
	probeFile = "probe"
)

// keepWritable restarts the server after a failed write, as on a full disk. A stream never writes again after one.
func (b *Broker) keepWritable(ctx context.Context, cfg Config) {
	for {
		select {
		case <-b.trouble:
		case <-ctx.Done():
			return
		}
		// An error is logged just before it is recorded.
		select {
		case <-time.After(mendEvery):
		case <-ctx.Done():
			return
		}
		health := b.server.Load().Healthz(nil)
		if health.Error == "" {
			continue
		}
		b.log.Error("the journal cannot be written, so claims get 503; NATS restarts as soon as its disk takes writes", "cause", health.Error)
		_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, b.restart(cfg) },
			backoff.WithBackOff(backoff.NewConstantBackOff(mendEvery)), backoff.WithMaxElapsedTime(0))
		if err == nil {
			b.log.Info("the journal is taking writes again")
		}
	}
}

// restart leaves the old server, which can still tell clients to wait, in place while the disk has no room.
func (b *Broker) restart(cfg Config) error {
	if err := probe(cfg.Dir); err != nil {
		return err
	}
	shutDown(b.server.Load())
	err := b.start(cfg)
	if err != nil {
		b.log.Error("NATS did not restart", "cause", err)
	}
	return err
}

func probe(dir string) error {
	file, err := os.Create(filepath.Join(dir, probeFile))
	if err != nil {
		return err
	}
	_, err = file.Write(make([]byte, headroom))
	return errors.Join(err, file.Sync(), file.Close(), os.Remove(file.Name()))
}

// checkRecovered fails if a stream that has messages on disk was not loaded. NATS
// would go on without it, and an empty journal would then be made in its place.
func checkRecovered(ns *server.Server, dir string) error {
	streams := streamsIn(dir)
	names, err := os.ReadDir(streams)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, name := range names {
		health := ns.Healthz(&server.HealthzOptions{Account: account, Stream: name.Name()})
		if health.Error != "" && hasMessages(filepath.Join(streams, name.Name(), "msgs")) {
			return fmt.Errorf("%s. If the disk under %s is full, make room; if not, restore a backup", health.Error, dir)
		}
	}
	return err
}

// hasMessages is false for a stream whose making was cut short.
func hasMessages(dir string) bool {
	files, _ := os.ReadDir(dir) // missing if it got no further
	for _, file := range files {
		if info, err := file.Info(); filepath.Ext(file.Name()) == ".blk" && (err != nil || info.Size() > 0) {
			return true
		}
	}
	return false
}

func streamsIn(dir string) string {
	return filepath.Join(dir, server.JetStreamStoreDir, account, "streams")
}

// HasStreams reports whether a broker's folder holds any stream. A start that was refused leaves one that holds none.
func HasStreams(dir string) bool {
	names, _ := os.ReadDir(streamsIn(dir)) // a missing folder has none
	return len(names) > 0
}
