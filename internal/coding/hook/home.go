package hook

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/system"
)

// What a Home holds. It is among the caches, as all of it is made again when it is needed.
const (
	repositories = datadir.Cache + "/hooks/repositories"
	sessions     = datadir.Cache + "/hooks/sessions"
	// serverLock is held for the whole life of a server that a hook started.
	serverLock = datadir.Cache + "/hooks/server.lock"
	// serving is there once that server is ready. It stops when the file is removed.
	serving   = datadir.Cache + "/hooks/serving"
	serverLog = datadir.Cache + "/hooks/server.log"
)

const (
	poll = 50 * time.Millisecond
	// keepSessions is how long a silent session is remembered.
	keepSessions = 7 * 24 * time.Hour
)

// Home is the hooks' part of a data folder: the repositories that have hooks, each session's run, and the server that hooks start.
type Home struct{ Dir datadir.Dir }

// A repository has its contract's name kept outside itself, where an edit to the contract's file cannot change it.
type repository struct{ Top, Contract string }

func fileFor(folder string, key ...string) string {
	return fmt.Sprintf("%s/%.16x", folder, sha256.Sum256([]byte(strings.Join(key, "\x00"))))
}

// load leaves into as it is if there is no such file.
func (h Home) load(name string, into any) error {
	text, err := os.ReadFile(h.Dir.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func (h Home) save(name string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return h.Dir.Write(name, text)
}

// enrol opens a repository to the hooks' server. A server reads the list only as it starts.
func (h Home) enrol(ctx context.Context, r repository) error {
	name := fileFor(repositories, r.Top)
	known := h.Dir.Has(name)
	if err := h.save(name, r); err != nil || known {
		return err
	}
	return h.Stop(ctx)
}

func (h Home) forget(ctx context.Context, top string) error {
	if err := os.Remove(h.Dir.Path(fileFor(repositories, top))); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return h.Stop(ctx)
}

func (h Home) pruneSessions() {
	files, _ := os.ReadDir(h.Dir.Path(sessions)) // what cannot be pruned now is tried again
	for _, file := range files {
		if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > keepSessions {
			_ = os.Remove(h.Dir.Path(sessions + "/" + file.Name()))
		}
	}
}

// Hold makes this process the hooks' server until release is called, and gives the repositories that it is to serve.
func (h Home) Hold(ctx context.Context) (tops []string, release func(), _ error) {
	if err := os.MkdirAll(h.Dir.Path(repositories), 0o700); err != nil {
		return nil, nil, err
	}
	lock := flock.New(h.Dir.Path(serverLock))
	// Others hold the lock for a moment when they look at it.
	ctx, cancel := context.WithTimeout(ctx, 10*poll)
	defer cancel()
	if _, err := lock.TryLockContext(ctx, poll/10); err != nil {
		return nil, nil, fmt.Errorf("the hooks already have a server on %s: %w", h.Dir, err)
	}
	release = func() { _ = errors.Join(os.RemoveAll(h.Dir.Path(serving)), lock.Unlock()) } // the lock ends with the process anyway
	files, err := os.ReadDir(h.Dir.Path(repositories))
	err = errors.Join(err, os.RemoveAll(h.Dir.Path(serving)))
	for _, file := range files {
		var r repository
		if h.load(repositories+"/"+file.Name(), &r) == nil && r.Top != "" {
			tops = append(tops, r.Top)
		}
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return tops, release, nil
}

// Serving says that the server is ready, and gives a context that ends when [Home.Stop] is called.
func (h Home) Serving(ctx context.Context) (context.Context, error) {
	if err := h.Dir.Write(serving, nil); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		for h.Dir.Has(serving) && pause(ctx, 5*poll) == nil { //nolint:revive // the conditions are the work
		}
	}()
	return ctx, nil
}

// held reports whether a server that a hook started is running, or starting or stopping.
func (h Home) held() bool {
	lock := flock.New(h.Dir.Path(serverLock), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	_ = lock.Close() // only a look
	return err == nil && !free
}

// Stop ends the server that a hook started, if there is one, and waits until it is gone.
func (h Home) Stop(ctx context.Context) error {
	for h.held() {
		if err := errors.Join(os.RemoveAll(h.Dir.Path(serving)), pause(ctx, poll)); err != nil {
			return fmt.Errorf("stopping the hooks' server: %w", err)
		}
	}
	return nil
}

// Start returns once a server is ready on the folder. If there is none it starts one, which outlives this process.
func (h Home) Start(ctx context.Context) error {
	var ended <-chan error
	for {
		held := h.held()
		if _, err := datadir.Find(string(h.Dir), ""); err == nil && (h.Dir.Has(serving) || !held && !h.held()) {
			return nil
		}
		if !held && ended == nil {
			var err error
			if ended, err = h.spawn(); err != nil {
				return fmt.Errorf("starting a server: %w", err)
			}
		} else if !held && len(ended) > 0 {
			log, _ := os.ReadFile(h.Dir.Path(serverLog))
			lines := strings.Split(strings.TrimSpace(string(log)), "\n")
			return fmt.Errorf("the server ended as it started (see %s): %s", h.Dir.Path(serverLog), lines[len(lines)-1])
		}
		if err := pause(ctx, poll); err != nil {
			return fmt.Errorf("the server is still starting (see %s): %w", h.Dir.Path(serverLog), err)
		}
	}
}

func (h Home) spawn() (<-chan error, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(h.Dir.Path(serverLog)), 0o700); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(h.Dir.Path(serverLog), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	server := exec.Command(program, "hook", "serve", "--data", string(h.Dir)) //nolint:gosec,noctx // this program, which is to outlive the call
	// An agent waits for its hook's output to close, and may end the hook's whole process group.
	server.Dir, server.Stdout, server.Stderr, server.SysProcAttr = "/", log, log, system.OwnSession()
	if err := server.Start(); err != nil {
		return nil, err
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Wait() }()
	return ended, nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
