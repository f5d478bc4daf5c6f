// Package servertest runs a whole Readback for a test: real NATS, real ClickHouse, real verifiers.
// The test binary's TestMain must call testkit.Main.
package servertest

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
)

// Patience is how long a test waits for something that should happen soon, on a loaded machine.
const Patience = time.Minute

// Server is a running server, with a client that holds its admin token.
type Server struct {
	*server.Server
	Admin  client.API
	config server.Config
}

// Start runs a server until the test ends. It has a database of its own in the
// test binary's shared engine, and the sample world's secrets.
func Start(tb testing.TB, options ...func(*server.Config)) *Server {
	tb.Helper()
	must.BeLong(tb)
	config := server.Config{
		Data: tb.TempDir(), Listen: "127.0.0.1:0", NATSListen: "127.0.0.1:0", ClickHouse: testkit.ClickHouse(tb),
		Log: slog.New(slog.NewTextHandler(tb.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	config.ShutdownGrace = 100 * time.Millisecond // many tests end with a read that hangs
	config.Verifiers.Getenv = world.Getenv
	for _, option := range options {
		option(&config)
	}
	s := &Server{config: config}
	s.start(tb)
	tb.Cleanup(func() { s.Close() })
	return s
}

func (s *Server) start(tb testing.TB) {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), 2*Patience)
	defer cancel()
	started, err := server.Start(ctx, s.config)
	if err != nil {
		tb.Fatal(err)
	}
	s.Server, s.Admin = started, client.API{URL: started.URL, Token: started.AdminToken}
}

// Restart stops the server and starts it again on the same data, at new addresses.
func (s *Server) Restart(tb testing.TB) {
	tb.Helper()
	s.Close()
	s.start(tb)
}

// Apply adds a contract.
func (s *Server) Apply(tb testing.TB, text []byte) readback.Contract {
	tb.Helper()
	c, err := s.Admin.Apply(tb.Context(), text)
	if err != nil {
		tb.Fatal(err)
	}
	return c
}

// Token makes a token and gives a client that holds it.
func (s *Server) Token(tb testing.TB, name string, role readback.Role) client.API {
	tb.Helper()
	token, err := s.Admin.CreateToken(tb.Context(), name, role)
	if err != nil {
		tb.Fatal(err)
	}
	return client.API{URL: s.URL, Token: token.Secret}
}

// Finished waits for a run's verdict, and gives the run as an admin sees it.
// It waits as long as the server lets it, as the run's reads may queue behind many others for a browser.
func (s *Server) Finished(tb testing.TB, id readback.RunID) readback.Run {
	tb.Helper()
	run, err := s.Admin.Run(tb.Context(), id, ingest.MaxWait)
	if err != nil || run.Verdict == nil {
		tb.Fatalf("run %s has no verdict: %v", id, err)
	}
	return run
}
