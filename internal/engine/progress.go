package engine

import (
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/readback/readback/internal/engine/progress"
)

const (
	megabyte     = 1_000_000
	progressPoll = 200 * time.Millisecond
)

// showGrowth reports how much of total has arrived in dir, until stop is called.
// It writes a whole line for each step, which reads the same in a log as on a terminal.
func showGrowth(w io.Writer, dir string, total int64) (stop func()) {
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for shown, last := 0, false; !last; {
			select {
			case <-quit:
				last = true
			case <-time.After(progressPoll):
			}
			got := min(folderSize(dir), total)
			if step := int(got * progress.Steps / total); step > shown {
				shown = step
				fmt.Fprintf(w, "  %s %d of %d MB\n", progress.Gauge(uint64(got), uint64(total)), got/megabyte, total/megabyte)
			}
		}
	}()
	return func() {
		close(quit)
		<-done
	}
}

// folderSize skips what it cannot read: files come and go while npm works.
func folderSize(dir string) (size int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			size += info.Size()
		}
		return nil
	})
	return size
}
