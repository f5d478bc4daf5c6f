package secrets

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
)

func newBucket(t *testing.T) *Bucket {
	t.Helper()
	b, err := OpenBucket(t.Context(), testkit.NATS(t), datadir.Dir(t.TempDir()), 1)
	must.OK(t, err)
	return b
}

// stalling is a vault whose second read waits out an election.
type stalling struct {
	Vault
	reads  int
	stall  time.Duration
	giveUp context.CancelFunc
}

func (s *stalling) Get(ctx context.Context, name string) ([]byte, uint64, error) {
	data, revision, err := s.Vault.Get(ctx, name)
	if s.reads++; s.reads == 2 {
		time.Sleep(s.stall)
		s.giveUp()
	}
	return data, revision, err
}

func (s *stalling) Put(ctx context.Context, name string, data []byte, revision uint64) (uint64, error) {
	return s.Vault.Put(context.WithoutCancel(ctx), name, data, revision)
}

func TestALockDoesNotLapseWhileTheVaultIsAway(t *testing.T) {
	t.Parallel()
	const term = 200 * time.Millisecond
	files := Files(t.TempDir())
	_, err := files.Put(t.Context(), "lock/a", []byte("holder"), 0)
	must.OK(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := acquire(ctx, &stalling{Vault: files, stall: 2 * term, giveUp: cancel}, "lock/a", "rival", term); err == nil {
		t.Error("the lock was taken from a holder that could not renew it")
	}
}

// onEach runs a test on each backend, with the store that is behind it.
func onEach(t *testing.T, test func(*testing.T, Vault, Store)) {
	t.Run("files", func(t *testing.T) {
		files := Files(t.TempDir())
		test(t, files, files)
	})
	t.Run("bucket", func(t *testing.T) {
		bucket := newBucket(t)
		test(t, bucket, bucket)
	})
	t.Run("remote", func(t *testing.T) {
		nc, files := testkit.NATS(t), Files(t.TempDir())
		server := bus.NewServer(t.Context(), nc, slog.New(slog.DiscardHandler))
		t.Cleanup(server.Close)
		must.OK(t, Serve(server, files))
		test(t, Remote{nc}, files)
	})
}

func TestOnlyTheLatestRevisionIsReplaced(t *testing.T) {
	onEach(t, func(t *testing.T, v Vault, store Store) {
		const name = "login/../é *.>"
		ctx := t.Context()
		refused := func(revision uint64) {
			t.Helper()
			if _, err := v.Put(ctx, name, []byte("stale"), revision); !errors.Is(err, ErrConflict) {
				t.Fatalf("a stale write got %v", err)
			}
		}
		if _, _, err := v.Get(ctx, name); !errors.Is(err, ErrNotFound) {
			t.Fatalf("got %v", err)
		}
		first, err := v.Put(ctx, name, []byte("one"), 0)
		must.OK(t, err)
		refused(0)
		second, err := v.Put(ctx, name, make([]byte, MaxSize), first)
		must.OK(t, err)
		refused(first)
		if _, err := v.Put(ctx, name, make([]byte, MaxSize+1), second); err == nil {
			t.Fatal("a secret over the limit was taken")
		}
		must.OK(t, store.Delete(ctx, name))
		if err := store.Delete(ctx, name); !errors.Is(err, ErrNotFound) {
			t.Fatalf("deleting twice got %v", err)
		}
		refused(second)
		third, err := v.Put(ctx, name, []byte("three"), 0)
		must.OK(t, err)
		refused(first)
		if data, revision, err := v.Get(ctx, name); string(data) != "three" || revision != third || err != nil {
			t.Errorf("got %q, %d, %v", data, revision, err)
		}
		_, err = v.Put(ctx, "oauth2/x", []byte("other"), 0)
		must.OK(t, err)
		if names, err := store.Names(ctx, "login/"); !slices.Equal(names, []string{name}) {
			t.Errorf("got %q, %v", names, err)
		}
	})
}

func TestUpdatesAndLocksLoseNoWrite(t *testing.T) {
	onEach(t, func(t *testing.T, v Vault, _ Store) {
		const writers = 6
		ctx := t.Context()
		var all sync.WaitGroup
		for range writers {
			all.Go(func() {
				if err := Update(ctx, v, "updated", func(old []byte) ([]byte, error) { return append(old, 'x'), nil }); err != nil {
					t.Error(err)
				}
				unlock, err := Lock(ctx, v, "locked")
				if err != nil {
					t.Error(err)
					return
				}
				defer unlock()
				old, revision, _ := v.Get(ctx, "locked")
				if _, err := v.Put(ctx, "locked", append(old, 'x'), revision); err != nil {
					t.Errorf("under the lock: %v", err)
				}
			})
		}
		all.Wait()
		for _, name := range []string{"updated", "locked"} {
			if data, _, err := v.Get(ctx, name); len(data) != writers {
				t.Errorf("%s is %q, %v", name, data, err)
			}
		}
	})
}

func TestADeadHoldersLockRunsOut(t *testing.T) {
	v := Files(t.TempDir())
	_, err := acquire(t.Context(), v, "lock", "dead", time.Hour)
	must.OK(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 3*lockPoll)
	defer cancel()
	if _, err := lock(ctx, v, "lock", time.Hour); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a held lock gave %v", err)
	}
	_, err = acquire(t.Context(), v, "lock", "next", lockPoll)
	must.OK(t, err)
}

func TestStoredSecretsAreSealed(t *testing.T) {
	ctx, files := t.Context(), Files(filepath.Join(t.TempDir(), "data"))
	if _, _, err := files.Get(ctx, "a"); !errors.Is(err, ErrNotFound) {
		t.Fatal(err)
	}
	if _, err := os.Stat(string(files)); err == nil {
		t.Error("a read made the folder")
	}
	bucket := newBucket(t)
	for _, v := range []Vault{files, bucket} {
		_, err := v.Put(ctx, "portal", []byte("cookie"), 0)
		must.OK(t, err)
	}
	onDisk, err := os.ReadFile(files.dir().Path(folder + slotOf("portal")))
	must.OK(t, err)
	inNATS, err := bucket.kv.Get(ctx, slotOf("portal"))
	must.OK(t, err)
	for _, text := range []string{"portal", "cookie", "Y29va2ll"} {
		if bytes.Contains(append(onDisk, inNATS.Value()...), []byte(text)) {
			t.Errorf("%q is stored in the clear", text)
		}
	}
	must.OK(t, files.dir().Write(folder+slotOf("other"), onDisk))
	must.OK(t, files.dir().Write(folder+slotOf("portal"), inNATS.Value()))
	for name, what := range map[string]string{"other": "another's entry", "portal": "another key's entry"} {
		if data, _, err := files.Get(ctx, name); err == nil || errors.Is(err, ErrNotFound) {
			t.Errorf("%s gave %q, %v", what, data, err)
		}
	}
}
