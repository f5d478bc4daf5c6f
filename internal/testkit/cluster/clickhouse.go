package cluster

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// SecureClickHouse puts TLS in front of an engine, which cannot listen securely by itself, and gives the DSN.
func SecureClickHouse(tb testing.TB, engine *clickhouse.Options, ca Authority) string {
	tb.Helper()
	listener := tls.NewListener(listen(tb), &tls.Config{Certificates: []tls.Certificate{ca.Issue(tb, Loopback).load(tb)}})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	tb.Cleanup(func() {
		cancel()
		_ = listener.Close()
		running.Wait()
	})
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { Relay(ctx, conn, engine) })
		}
	})
	dsn := url.URL{
		Scheme: "clickhouse", User: url.UserPassword(engine.Auth.Username, engine.Auth.Password),
		Host: listener.Addr().String(), Path: engine.Auth.Database, RawQuery: "secure=true",
	}
	return dsn.String()
}

// Relay joins a client to the engine's current process, until either or ctx ends.
func Relay(ctx context.Context, client net.Conn, engine *clickhouse.Options) {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	// The engine aborts after a failed handshake, so it hears only of a client that has something to say.
	hello := make([]byte, 4<<10)
	n, err := client.Read(hello)
	if err != nil {
		return
	}
	upstream, err := engine.DialContext(ctx, "")
	if err != nil {
		return
	}
	var back sync.WaitGroup
	back.Go(func() {
		_, _ = io.Copy(client, upstream)
		_ = client.Close()
	})
	if _, err := upstream.Write(hello[:n]); err == nil {
		_, _ = io.Copy(upstream, client)
	}
	_ = upstream.Close()
	back.Wait()
}
