//go:build !linux

package engine

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"
)

// privateNetworks gives none, as only Linux has them.
func privateNetworks() []*syscall.SysProcAttr { return nil }

func raiseLoopback() error { return errors.ErrUnsupported }

// lendSockets only waits until the parent is gone, as the parent's own sockets reach the child.
func lendSockets(lifeline *os.File) { _, _ = io.Copy(io.Discard, lifeline) }

// A lifeline is the parent's end of a pipe, whose other end only the child holds.
type lifeline struct{ *os.File }

func newLifeline() (_ *lifeline, childEnd *os.File, _ error) {
	childEnd, ours, err := os.Pipe()
	return &lifeline{ours}, childEnd, err
}

func (*lifeline) dial(address netip.AddrPort, deadline time.Time) (net.Conn, error) {
	return (&net.Dialer{Deadline: deadline}).Dial("tcp", address.String())
}
