//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/readback/readback/internal/testkit/must"
)

// diskSize is a cap; a tmpfs takes only the memory that its files do.
const diskSize = 4 << 30

// A disk is a file system that can be filled without harm to the machine. Where nothing can be mounted it is a plain folder.
type disk struct {
	dir  string
	turn turn
}

func newDisk(t *testing.T) *disk {
	t.Helper()
	d := &disk{dir: t.TempDir()}
	if canMount {
		must.OK(t, d.mount(0, diskSize))
		t.Cleanup(func() { _ = syscall.Unmount(d.dir, syscall.MNT_DETACH) }) // or it goes with the namespace
	}
	return d
}

func (d *disk) mount(flags uintptr, size int64) error {
	return syscall.Mount("tmpfs", d.dir, "tmpfs", flags, fmt.Sprintf("size=%d", size))
}

// fill leaves no byte free for a while. At first, room comes and goes, so that writes fail
// after their writer has seen that there is room. Shrinking the disk keeps the ballast small.
// That takes it below the engine's floor at once, with inserts and merges under way.
func (d *disk) fill(ctx context.Context, lasts time.Duration) (err error) {
	if !canMount {
		return errors.New("the folder is on the machine's own disk")
	}
	defer d.turn.take()()
	err = eventually(ctx, func() error {
		var fs syscall.Statfs_t
		if err := syscall.Statfs(d.dir, &fs); err != nil {
			return err
		}
		return d.mount(syscall.MS_REMOUNT, int64(fs.Blocks-fs.Bfree)*fs.Bsize+4<<20) // refused if it has grown past that
	})
	if err != nil {
		return err
	}
	ballast, err := os.OpenFile(filepath.Join(d.dir, "ballast"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, ballast.Close(), os.Remove(ballast.Name()), d.mount(syscall.MS_REMOUNT, diskSize))
	}()
	block := make([]byte, 64<<10)
	for began := time.Now(); time.Since(began) < lasts; {
		for err == nil {
			_, err = ballast.Write(block)
		}
		if !errors.Is(err, syscall.ENOSPC) {
			return err
		}
		err = nil
		if !sleep(ctx, 20*time.Millisecond) {
			break
		}
		if time.Since(began) < lasts/2 {
			err = ballast.Truncate(0)
			sleep(ctx, 10*time.Millisecond)
		}
	}
	return err
}
