//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/child"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/worker"
	"github.com/readback/readback/verifiers"
)

type serverSettings struct {
	Data, Listen              string
	NATSListen, EngineLibrary string
	NATS, ClickHouse          string
	Replicas                  int
}

var serverRole = child.Define("server", func(s serverSettings, ready func()) (err error) {
	config := server.Config{
		Data: s.Data, Listen: s.Listen, NATSListen: s.NATSListen, EngineLibrary: s.EngineLibrary, NATS: s.NATS, Replicas: s.Replicas,
		Verifiers: verifierConfig, Log: slog.New(slog.NewTextHandler(os.Stderr, nil)),
	}
	if s.ClickHouse != "" {
		if config.ClickHouse, err = clickhouse.ParseDSN(s.ClickHouse); err != nil {
			return err
		}
	}
	started, err := server.Start(context.Background(), config)
	if err != nil {
		return err
	}
	ready()
	return started.Wait(context.Background())
})

type workerSettings struct{ NATS, Token string }

var workerRole = child.Define("worker", func(s workerSettings, ready func()) error {
	config := worker.Config{NATS: s.NATS, Token: s.Token, Verifiers: verifierConfig, Log: slog.New(slog.NewTextHandler(os.Stderr, nil))}
	if _, err := worker.Connect(context.Background(), config); err != nil {
		return err
	}
	ready()
	select {}
})

var verifierConfig = verifiers.Config{Getenv: world.Getenv, PageTimeout: pageTimeout}

// A member is one process of an installation, through all its lives.
type member struct {
	name    string
	host    *host
	url     string // a server's
	log     *os.File
	spawn   func(context.Context) (*child.Process, error)
	turn    turn
	process atomic.Pointer[child.Process]
}

// join adds a member, which is not started yet.
func join[S any](s *site, name string, on *host, role child.Role[S], settings S) *member {
	m := &member{name: name, host: on, log: s.openLog(name)}
	m.spawn = func(ctx context.Context) (p *child.Process, err error) {
		err = on.do(func() (err error) {
			p, err = role.Start(ctx, settings, m.log)
			return err
		})
		return p, err
	}
	s.members = append(s.members, m)
	s.t.Cleanup(func() {
		if p := m.process.Load(); p != nil {
			p.Kill()
		}
	})
	return m
}

// start tries again as a service manager would: a process may refuse to start while something that it needs is away.
func (m *member) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		p, err := m.spawn(ctx)
		if err == nil {
			m.process.Store(p)
			return nil
		}
		if !sleep(ctx, time.Second) {
			return fmt.Errorf("%s: %w", m.name, err)
		}
	}
}

// alive fails for a process that ended though nobody killed it. Nothing restarts that one.
func (m *member) alive() error {
	if err := m.process.Load().Ended(); err != nil {
		return fmt.Errorf("%s: %w", m.name, err)
	}
	return nil
}

func (m *member) kill(ctx context.Context, down time.Duration) error {
	defer m.turn.take()()
	return m.restart(ctx, down)
}

func (m *member) restart(ctx context.Context, down time.Duration) error {
	if err := m.alive(); err != nil {
		return err
	}
	m.process.Load().Kill()
	sleep(ctx, down)
	return m.start(ctx)
}

func (m *member) pause(ctx context.Context, lasts time.Duration) error {
	defer m.turn.take()()
	p := m.process.Load()
	err := p.Pause()
	sleep(ctx, lasts)
	return errors.Join(err, p.Resume())
}

func (s *site) openLog(name string) *os.File {
	path := filepath.Join(s.logs, name+".log")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	must.OK(s.t, err)
	s.t.Cleanup(func() {
		must.OK(s.t, file.Close())
		text, err := os.ReadFile(path)
		must.OK(s.t, err)
		// A start that is tried again, or that goes on with less, would hide these.
		for _, alarm := range []string{"DATA RACE", "panic:", "fatal error:", "refusing to write", "HTTP only"} {
			if _, rest, found := strings.Cut(string(text), alarm); found {
				s.t.Errorf("%s logged: %s%.3000s", name, alarm, rest)
			}
		}
		if s.t.Failed() {
			s.t.Logf("the log of %s ends:\n%s", name, text[max(0, len(text)-1500):])
		}
	})
	return file
}

// A turn makes the faults that overlap on one victim follow each other.
type turn struct{ mu sync.Mutex }

func (t *turn) take() (done func()) {
	t.mu.Lock()
	return t.mu.Unlock
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// eventually gives try's last error if it does not succeed with all patience.
func eventually(ctx context.Context, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if err := try(); err == nil || !sleep(ctx, 100*time.Millisecond) {
			return err
		}
	}
}
