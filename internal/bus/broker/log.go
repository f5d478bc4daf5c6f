package broker

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
)

// serverLog passes the server's log to slog. The server reports a failed start only there, so that is kept.
type serverLog struct {
	log     *slog.Logger
	fatal   atomic.Pointer[string]
	trouble chan<- struct{}
}

func (l *serverLog) write(level slog.Level, format string, args []any) {
	if ctx := context.Background(); l.log.Enabled(ctx, level) {
		l.log.Log(ctx, level, "NATS", "message", fmt.Sprintf(format, args...))
	}
}

func (l *serverLog) Tracef(string, ...any)              {}
func (l *serverLog) Debugf(string, ...any)              {}
func (l *serverLog) Noticef(format string, args ...any) { l.write(slog.LevelDebug, format, args) }
func (l *serverLog) Warnf(format string, args ...any)   { l.write(slog.LevelWarn, format, args) }

func (l *serverLog) Errorf(format string, args ...any) {
	l.write(slog.LevelError, format, args)
	select {
	case l.trouble <- struct{}{}:
	default:
	}
}

func (l *serverLog) Fatalf(format string, args ...any) {
	l.fatal.CompareAndSwap(nil, new(fmt.Sprintf(format, args...)))
	l.write(slog.LevelError, format, args)
}
