package testkit

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/readback/readback/internal/bus/broker"
)

// NATS starts a broker for this test alone, and returns a connection that may use every subject.
func NATS(tb testing.TB) *nats.Conn {
	tb.Helper()
	b, _ := Broker(tb)
	nc, err := b.Connect()
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(nc.Close)
	return nc
}

// Broker starts a broker for this test alone, and returns it with the key that [broker.Authorize] needs.
func Broker(tb testing.TB) (*broker.Broker, nkeys.KeyPair) {
	tb.Helper()
	issuer, err := nkeys.CreateAccount()
	if err != nil {
		tb.Fatal(err)
	}
	public, err := issuer.PublicKey()
	if err != nil {
		tb.Fatal(err)
	}
	b, err := broker.Start(broker.Config{Dir: tb.TempDir(), Listen: "127.0.0.1:0", Issuer: public})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(b.Close)
	return b, issuer
}
