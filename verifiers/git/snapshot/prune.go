package snapshot

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

const (
	// KeepFor is how long a snapshot outlasts its last use, if there is room.
	KeepFor = 14 * 24 * time.Hour
	// MaxStoreBytes is the size past which snapshots go sooner, those unused for longest first.
	MaxStoreBytes = 4 << 30
	// keepAlways spares what a run in progress is likely to need, whatever the size.
	keepAlways = 24 * time.Hour
)

// Prune drops what has not been used for KeepFor, and more if the store is larger than maxBytes.
// Others wait while it works, so it does nothing while the store is in use, or if it has worked within a day.
func (s *Store) Prune(ctx context.Context, now time.Time, maxBytes int64) error {
	const mark = "pruned"
	if last, err := os.Stat(s.path(mark)); err == nil && now.Sub(last.ModTime()) < keepAlways {
		return nil
	}
	lock := flock.New(s.path("lock"))
	if alone, err := lock.TryLock(); err != nil || !alone {
		return err
	}
	defer func() { _ = lock.Close() }()
	if err := s.keep(mark, nil); err != nil {
		return err
	}
	for age := KeepFor; ; age = max(age/2, keepAlways) {
		if err := s.dropUnusedSince(ctx, now.Add(-age)); err != nil {
			return err
		}
		if age == keepAlways || s.size() <= maxBytes {
			return nil
		}
	}
}

func (s *Store) dropUnusedSince(ctx context.Context, then time.Time) error {
	dropped := false
	for _, dir := range []string{treeRefs, remoteRefs, rulesDir, seenDir, scratchDir} {
		entries, err := os.ReadDir(s.path(dir))
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && info.ModTime().Before(then) {
				if err := os.RemoveAll(s.path(dir, entry.Name())); err != nil {
					return err
				}
				dropped = dropped || slices.Contains([]string{treeRefs, remoteRefs}, dir)
			}
		}
	}
	if !dropped {
		return nil
	}
	// Seeking no deltas keeps this about as quick as copying.
	_, err := s.git.run(ctx, "repack", "-a", "-d", "-q", "-n", "--window=0", "--no-write-bitmap-index")
	if err == nil {
		_, err = s.git.run(ctx, "prune", "--expire=now")
	}
	return err
}

func (s *Store) size() (bytes int64) {
	_ = filepath.WalkDir(s.dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil && !info.IsDir() {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}
