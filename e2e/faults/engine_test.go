//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/readback/readback/internal/engine"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/cluster"
	"github.com/readback/readback/internal/testkit/must"
)

// startEngine runs a ClickHouse outside the servers, and gives its DSN.
func (s *site) startEngine() string {
	t, dir := s.t, filepath.Join(s.disk.dir, "clickhouse")
	log := slog.New(slog.NewTextHandler(s.openLog("clickhouse"), nil))
	e, err := engine.Start(t.Context(), engine.Config{Dir: dir, Library: testkit.EngineLibrary(t), Log: log})
	must.OK(t, err)
	t.Cleanup(func() { must.OK(t, e.Close()) })
	s.engine = func() (*os.Process, error) { return engineOf(os.Getpid(), dir) }
	options := e.Options()
	s.relay = &relay{address: cluster.FreeAddressOn(t, hub), engine: options}
	must.OK(t, s.relay.open(t.Context()))
	t.Cleanup(func() { s.relay.close() })
	return (&url.URL{Scheme: "clickhouse", User: url.UserPassword(options.Auth.Username, options.Auth.Password), Host: s.relay.address}).String()
}

// engineOf finds the engine of a folder. An id that is stale, and may be a stranger's by now, is refused.
func engineOf(parent int, dir string) (*os.Process, error) {
	text, err := os.ReadFile(filepath.Join(dir, "pid"))
	if err != nil {
		return nil, err
	}
	pid, err := strconv.Atoi(string(text))
	if err != nil {
		return nil, err
	}
	p, err := os.FindProcess(pid) // a handle, which no later process can inherit
	if err != nil {
		return nil, err
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // empty if it is gone
	if !strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", parent)) || strings.Contains(string(status), "(zombie)") {
		return nil, errors.Join(errors.New("the engine is not running"), p.Release())
	}
	return p, nil
}

func (s *site) signalEngine(ctx context.Context, signal syscall.Signal) (p *os.Process, err error) {
	err = eventually(ctx, func() (err error) {
		if p, err = s.engine(); err != nil {
			return err
		}
		return p.Signal(signal)
	})
	return p, err
}

// killEngine leaves the restart to the engine's supervisor.
func (s *site) killEngine(ctx context.Context, _ time.Duration) error {
	defer s.engineTurn.take()()
	_, err := s.signalEngine(ctx, syscall.SIGKILL)
	return err
}

func (s *site) pauseEngine(ctx context.Context, lasts time.Duration) error {
	defer s.engineTurn.take()()
	p, err := s.signalEngine(ctx, syscall.SIGSTOP)
	if err != nil {
		return err
	}
	sleep(ctx, lasts)
	if err := p.Signal(syscall.SIGCONT); !errors.Is(err, os.ErrProcessDone) { // it ends with its server
		return err
	}
	return nil
}

// takeEngineAway cuts its connections and refuses new ones.
func (s *site) takeEngineAway(ctx context.Context, lasts time.Duration) error {
	defer s.engineTurn.take()()
	s.relay.close()
	sleep(ctx, lasts)
	return s.relay.open(ctx)
}

// A relay gives the engine one address through all its lives.
type relay struct {
	address string
	engine  *clickhouse.Options
	close   func()
}

func (r *relay) open(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", r.address)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var passing sync.WaitGroup
	passing.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			passing.Go(func() { cluster.Relay(ctx, conn, r.engine) })
		}
	})
	r.close = func() {
		_ = listener.Close() // fails only the second time
		cancel()
		passing.Wait()
	}
	return nil
}
