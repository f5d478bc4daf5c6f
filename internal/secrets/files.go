package secrets

import (
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/readback/readback/internal/datadir"
)

const (
	folder    = datadir.Vault + "/"
	writeLock = folder + "lock"
	writePoll = 2 * time.Millisecond
)

// Files is the vault in the data folder at this path. Any number of processes may share it.
// Nothing is created until something is written.
type Files string

func (f Files) dir() datadir.Dir { return datadir.Dir(f) }

// Get implements [Vault].
func (f Files) Get(_ context.Context, name string) ([]byte, uint64, error) {
	e, err := f.read(slotOf(name))
	return e.Data, e.Revision, err
}

func (f Files) read(slot string) (entry, error) {
	sealed, err := os.ReadFile(f.dir().Path(folder + slot))
	if errors.Is(err, fs.ErrNotExist) {
		err = ErrNotFound
	}
	if err != nil {
		return entry{}, err
	}
	s, err := newSealer(f.dir())
	if err != nil {
		return entry{}, err
	}
	return s.open(slot, sealed)
}

// Put implements [Vault].
func (f Files) Put(ctx context.Context, name string, data []byte, revision uint64) (uint64, error) {
	unlock, err := f.lock(ctx)
	if err != nil {
		return 0, err
	}
	defer unlock()
	slot := slotOf(name)
	switch old, err := f.read(slot); {
	case err != nil && !errors.Is(err, ErrNotFound):
		return 0, err
	case old.Revision != revision:
		return 0, ErrConflict
	}
	s, err := newSealer(f.dir())
	if err != nil {
		return 0, err
	}
	// A counter would start again after a deletion, and let a stale writer in.
	e := entry{Name: name, Data: data, Revision: 1 + rand.Uint64N(math.MaxInt64)}
	sealed, err := s.seal(e)
	if err != nil {
		return 0, err
	}
	return e.Revision, f.dir().Write(folder+slot, sealed)
}

// Delete implements [Store].
func (f Files) Delete(ctx context.Context, name string) error {
	unlock, err := f.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err = os.Remove(f.dir().Path(folder + slotOf(name))); errors.Is(err, fs.ErrNotExist) {
		return ErrNotFound
	}
	return err
}

// Names implements [Store].
func (f Files) Names(_ context.Context, prefix string) ([]string, error) {
	files, err := os.ReadDir(f.dir().Path(folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var slots []string
	for _, file := range files {
		if len(file.Name()) == 2*sha256.Size { // not the lock, or a write in progress
			slots = append(slots, file.Name())
		}
	}
	return namesIn(slots, prefix, f.read)
}

func (f Files) lock(ctx context.Context) (unlock func(), err error) {
	dir, err := datadir.Open(string(f))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir.Path(folder), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(dir.Path(writeLock))
	_, err = lock.TryLockContext(ctx, writePoll)
	return func() { _ = lock.Close() }, err // the lock ends with the process anyway
}
