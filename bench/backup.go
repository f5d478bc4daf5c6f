package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/readback/readback/internal/backup"
	"github.com/readback/readback/internal/server"
)

const peakPoll = 100 * time.Millisecond

// backupAndRestore copies the running server's store, and restores the copy into an embedded engine.
func backupAndRestore(ctx context.Context, s *stage) error {
	path := filepath.Join(s.dir, "backup")
	seconds, serverMiB, err := withPeak(s.server.pid(), func() error {
		_, err := backup.Output{}.Save(path, func(w io.Writer) error { return server.Backup(ctx, server.Config{Data: s.data()}, w) })
		return err
	})
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	s.report("backup", "%.1f s, %d MiB on disk, server and engine peak at %d MiB", seconds, info.Size()>>20, serverMiB)

	// With the server stopped, this process and its children are the restore alone.
	if err := s.stop(); err != nil {
		return err
	}
	debug.FreeOSMemory()
	config := server.Config{Data: filepath.Join(s.dir, "restored"), EngineLibrary: s.library, Log: slog.Default(), Progress: os.Stderr}
	var restored backup.Restored
	seconds, ownMiB, err := withPeak(pid(strconv.Itoa(os.Getpid())), func() error {
		r, err := backup.Open(file)
		if err == nil {
			restored, err = server.Restore(ctx, config, backup.Target{}, r)
		}
		return err
	})
	if err := errors.Join(err, os.RemoveAll(config.Data), os.Remove(path)); err != nil {
		return err
	}
	s.report("restore", "%.1f s for %d runs and %d rows, peak %d MiB with the engine", seconds, restored.Runs, restored.Parts, ownMiB)
	return s.start(ctx)
}

func withPeak(p pid, work func() error) (seconds float64, mib int, err error) {
	done, began := make(chan error, 1), time.Now()
	go func() { done <- work() }()
	for {
		mib = max(mib, p.sum(pid.kiB)>>10)
		select {
		case err := <-done:
			return time.Since(began).Seconds(), mib, err
		case <-time.After(peakPoll):
		}
	}
}
