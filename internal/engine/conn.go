package engine

import (
	"io"
	"net"
	"time"
)

const drainTimeout = 10 * time.Second

// gentleConn never resets its connection. A plain Close with unread bytes does, as happens whenever the driver gives up
// on a cancelled context, and a reset can abort the engine.
type gentleConn struct{ *net.TCPConn }

// Close says goodbye, then reads whatever the engine still sends, for at most drainTimeout. It drains a duplicate of
// the socket, so that a read that the driver has under way fails at once and never sees a stream with holes in it.
func (c gentleConn) Close() error {
	if rest, err := c.File(); err == nil {
		_ = c.CloseWrite()
		_ = rest.SetReadDeadline(time.Now().Add(drainTimeout))
		defer func() {
			go func() {
				_, _ = io.Copy(io.Discard, rest)
				_ = rest.Close()
			}()
		}()
	}
	return c.TCPConn.Close()
}
