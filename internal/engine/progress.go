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
	megabyte = 1_000_000
	// blindStep is how much must arrive between two lines when the total is not known.
	blindStep    = 20 * megabyte
	progressPoll = 200 * time.Millisecond
)

// showGrowth reports how much has arrived in dir, until stop is called. A total of 0 is one that is not known.
// It writes a whole line for each step, which reads the same in a log as on a terminal.
func showGrowth(w io.Writer, dir string, total int64) (stop func()) {
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for shown, last := int64(0), false; !last; {
			select {
			case <-quit:
				last = true
			case <-time.After(progressPoll):
			}
			if step, line := describe(folderSize(dir), total); step > shown {
				shown = step
				fmt.Fprintln(w, line)
			}
		}
	}()
	return func() {
		close(quit)
		<-done
	}
}

func describe(got, total int64) (step int64, line string) {
	if total == 0 {
		return got / blindStep, fmt.Sprintf("  %d MB", got/megabyte)
	}
	got = min(got, total)
	return got * progress.Steps / total, fmt.Sprintf("  %s %d of %d MB", progress.Gauge(uint64(got), uint64(total)), got/megabyte, total/megabyte)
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
