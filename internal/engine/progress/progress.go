// Package progress shows how far a long command has come, on a terminal and nowhere else.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/term"
)

const (
	// Steps is the width of a [Gauge].
	Steps = 10
	// redrawEvery is also how long a command runs before anything is shown.
	redrawEvery = 500 * time.Millisecond
	eraseLine   = "\r\x1b[K"
)

// Gauge draws a share of a total that is not zero.
func Gauge(done, total uint64) string {
	return fmt.Sprintf("[%-*s]", Steps, strings.Repeat("#", int(min(done, total)*Steps/total)))
}

// A Line is one line that is redrawn until it ends. A nil Line shows nothing.
type Line struct {
	count atomic.Pointer[[2]uint64]
	end   func()
}

// OnTerminal starts a line if the file is a terminal. It names what is counted or, if nothing is, what is being done.
func OnTerminal(file *os.File, what string) *Line {
	if !IsTerminal(file) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return start(file, clockwork.NewRealClock(), what)
}

// IsTerminal reports whether what is written to the file is shown at once to a person.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func start(w io.Writer, clock clockwork.Clock, what string) *Line {
	l, quit := new(Line), make(chan struct{})
	began, tick := clock.Now(), clock.NewTicker(redrawEvery)
	var drawing sync.WaitGroup
	drawing.Go(func() {
		defer tick.Stop()
		for drawn := false; ; drawn = true {
			select {
			case <-tick.Chan():
				fmt.Fprintf(w, "%s%s%s, %s", eraseLine, l.counted(), what, clock.Since(began).Truncate(time.Second))
			case <-quit:
				if drawn {
					fmt.Fprint(w, eraseLine)
				}
				return
			}
		}
	})
	l.end = sync.OnceFunc(func() {
		close(quit)
		drawing.Wait()
	})
	return l
}

func (l *Line) counted() string {
	switch count := l.count.Load(); {
	case count == nil:
		return ""
	case count[1] == 0:
		return fmt.Sprintf("%d ", count[0])
	default:
		return fmt.Sprintf("%s %d of %d ", Gauge(count[0], count[1]), count[0], count[1])
	}
}

// Show sets how much is done. A total of 0 is one that is not known.
func (l *Line) Show(done, total uint64) {
	if l != nil {
		l.count.Store(&[2]uint64{done, total})
	}
}

// End takes the line away. Call it before printing anything else.
func (l *Line) End() {
	if l != nil {
		l.end()
	}
}
