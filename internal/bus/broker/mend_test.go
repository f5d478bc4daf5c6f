package broker_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback/internal/bus/broker"
	"github.com/readback/readback/internal/testkit/must"
)

// startWithMessage starts a broker whose stream S has one message, and gives the stream's folder.
func startWithMessage(t *testing.T) (broker.Config, *broker.Broker, jetstream.JetStream, string) {
	t.Helper()
	_, public := newIssuer(t)
	config := broker.Config{Dir: t.TempDir(), Listen: "127.0.0.1:0", Issuer: public}
	b, err := broker.Start(config)
	must.OK(t, err)
	t.Cleanup(b.Close)
	nc, err := b.Connect(nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond))
	must.OK(t, err)
	t.Cleanup(nc.Close)
	js, err := jetstream.New(nc)
	must.OK(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: "S"})
	must.OK(t, err)
	_, err = js.Publish(ctx, "S", []byte("kept"))
	must.OK(t, err)
	return config, b, js, filepath.Join(config.Dir, "jetstream", "READBACK", "streams", "S")
}

// The fault harness fills a real disk. Here JetStream is stopped, as it stops itself when it is out of space.
func TestJetStreamComesBackByItself(t *testing.T) {
	t.Parallel()
	_, b, js, _ := startWithMessage(t)
	first := b.Server()
	address := first.Addr().String()
	must.OK(t, first.ShutdownJetStream())
	first.Errorf("out of space")
	ack, err := backoff.Retry(t.Context(), func() (*jetstream.PubAck, error) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		return js.Publish(ctx, "S", nil, jetstream.WithMsgID("next"))
	}, backoff.WithMaxElapsedTime(2*patience))
	if err != nil || ack.Sequence != 2 {
		t.Fatalf("want the second message, got %+v: %v", ack, err)
	}
	if now := b.Server().Addr().String(); now != address {
		t.Errorf("it moved from %s to %s", address, now)
	}
}

func TestAStreamThatIsNotRecoveredStopsTheStart(t *testing.T) {
	t.Parallel()
	config, b, _, stream := startWithMessage(t)
	b.Close()
	must.OK(t, os.WriteFile(filepath.Join(stream, "meta.inf"), nil, 0o600))
	if b, err := broker.Start(config); err == nil {
		b.Close()
		t.Fatal("it started without the stream")
	} else if !strings.Contains(err.Error(), "could not be recovered") {
		t.Fatal(err)
	}
	must.OK(t, os.RemoveAll(filepath.Join(stream, "msgs")))
	b, err := broker.Start(config)
	if err != nil {
		t.Fatalf("a stream with nothing to lose stopped the start: %v", err)
	}
	b.Close()
}
