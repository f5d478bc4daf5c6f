// Package engine runs ClickHouse as a supervised child process, so that its signal handlers and crashes stay out of
// the server. Call [RunIfChild] first in main, get the library from [Library], then [Start] it.
//
// The engine aborts a few seconds after any failed handshake, such as a wrong login or a database that does not exist
// yet. So it listens in a network of its own where the system allows, and else on a random loopback port. It is reached
// only through [Engine.Options], and is restarted when it dies.
package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/cenkalti/backoff/v5"
)

const (
	serviceUser = "readback"
	viewerUser  = "viewer"
	dialTimeout = 30 * time.Second

	firstRestartDelay = 50 * time.Millisecond
	maxRestartDelay   = 5 * time.Second
)

var (
	loopback  = netip.MustParseAddr("127.0.0.1")
	errClosed = errors.New("the engine is closed")
)

// Config says where an engine lives.
type Config struct {
	Dir     string       // its own folder, created if need be; the file "pid" there names the child
	Library string       // the path of libchdb; see [Library]
	Log     *slog.Logger // nil discards
	// Public keeps the port on this machine's loopback, for a test or benchmark that gives its address to another process.
	Public bool
}

// Engine is a running ClickHouse that comes back after a crash.
type Engine struct {
	password string
	private  *syscall.SysProcAttr // how a child gets a network of its own; nil if it gets none
	stop     context.CancelFunc
	closed   chan struct{}
	closeErr error // set before closed is closed

	mu       sync.Mutex
	current  *process
	replaced chan struct{} // closed when current changes
}

// Start returns once the engine accepts connections. The context bounds only the start: the engine runs until
// [Engine.Close], or until this process dies.
func Start(ctx context.Context, cfg Config) (*Engine, error) {
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	if cfg.Dir == "" {
		return nil, errors.New("start ClickHouse: no folder was named")
	}
	var dirErr, libraryErr error
	cfg.Dir, dirErr = filepath.Abs(cfg.Dir)
	cfg.Library, libraryErr = filepath.Abs(cfg.Library)
	failed := func(err error) error { return fmt.Errorf("start ClickHouse in %s: %w", cfg.Dir, err) }
	if err := errors.Join(dirErr, libraryErr); err != nil {
		return nil, failed(err)
	}

	e := &Engine{password: rand.Text(), closed: make(chan struct{}), replaced: make(chan struct{})}
	owner, err := claimFolder(ctx, cfg.Dir, e.password)
	if err != nil {
		return nil, failed(err)
	}
	warnBelowFloor(cfg)
	if err = e.chooseNetwork(ctx, cfg); err == nil {
		e.current, err = spawn(ctx, cfg, e.private)
	}
	if err != nil {
		return nil, failed(errors.Join(err, owner.Unlock()))
	}

	ctx, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(e.closed)
		e.supervise(ctx, cfg)
		_ = os.Remove(filepath.Join(cfg.Dir, pidFile))
		e.closeErr = owner.Unlock()
	}()
	return e, nil
}

// chooseNetwork takes a private one if it can, and notes the outcome for [CheckPrivatePort].
func (e *Engine) chooseNetwork(ctx context.Context, cfg Config) (err error) {
	state := portIsPublic
	if !cfg.Public {
		state = portIsPrivate
		if e.private, err = findPrivateNetwork(ctx); err != nil {
			state = err.Error()
		}
	}
	return cmp.Or(ctx.Err(), writePrivate(cfg.Dir, portFile, []byte(state)))
}

// supervise replaces each child that dies. When ctx ends, it stops the last one.
func (e *Engine) supervise(ctx context.Context, cfg Config) {
	for {
		p, _ := e.child()
		select {
		case <-ctx.Done():
			p.stop()
			return
		case <-p.exited:
		}
		cfg.Log.Warn("ClickHouse stopped; restarting it", "cause", p.cause)

		delays := backoff.NewExponentialBackOff()
		delays.InitialInterval, delays.MaxInterval = firstRestartDelay, maxRestartDelay
		next, err := backoff.Retry(ctx, func() (*process, error) { return spawn(ctx, cfg, e.private) },
			backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(0),
			backoff.WithNotify(func(err error, _ time.Duration) { cfg.Log.Error("ClickHouse did not restart", "error", err) }))
		if err != nil {
			return
		}
		e.mu.Lock()
		e.current = next
		close(e.replaced)
		e.replaced = make(chan struct{})
		e.mu.Unlock()
	}
}

func (e *Engine) child() (p *process, replaced <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.current, e.replaced
}

// Options returns fresh driver options that stay valid across restarts. They name no database: create one before
// naming it in Auth.Database.
func (e *Engine) Options() *clickhouse.Options {
	// The number of a private port means nothing here, or is a stranger's.
	address := "embedded"
	if p, _ := e.child(); e.private == nil {
		address = p.address.String()
	}
	return &clickhouse.Options{
		Addr:        []string{address},
		Auth:        clickhouse.Auth{Username: serviceUser, Password: e.password},
		DialContext: e.dial,
		DialTimeout: dialTimeout,
	}
}

// AsViewer turns an engine's [Engine.Options] into those of a user who may only read the views of the database "readback", within bounds.
func AsViewer(options clickhouse.Options) *clickhouse.Options {
	options.Auth.Username = viewerUser
	return &options
}

// dial connects to the current child, whatever address the driver knows, and waits out a restart.
func (e *Engine) dial(ctx context.Context, _ string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	for {
		p, replaced := e.child()
		var err error
		select {
		case <-p.exited:
			// Its port may be someone else's by now.
			err = p.cause
		default:
			// A dial that is cancelled halfway would be a failed handshake.
			var conn net.Conn
			if conn, err = p.lifeline.dial(p.address, time.Now().Add(dialTimeout)); err == nil {
				return gentleConn{conn.(*net.TCPConn)}, nil
			}
		}
		select {
		case <-replaced:
		case <-e.closed:
			return nil, errClosed
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for ClickHouse to restart: %w; %w", ctx.Err(), err)
		}
	}
}

// PID returns the process id of the newest child.
func (e *Engine) PID() int {
	p, _ := e.child()
	return p.cmd.Process.Pid
}

// Close stops the engine and frees its folder. It may be called more than once.
func (e *Engine) Close() error {
	e.stop()
	<-e.closed
	return e.closeErr
}
