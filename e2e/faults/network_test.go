//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readback/readback/internal/testkit/cluster"
	"github.com/readback/readback/internal/testkit/must"
)

const (
	// subnet is reserved for examples. It exists only in the test's own namespace, from which no route leads out.
	subnet = "192.0.2."
	// nobody is a hardware address that no host has, so frames for it vanish without an error.
	nobody = "02:00:00:00:00:ff"
)

var (
	// errNoSplits says why hosts cannot have networks of their own. It is nil if they can.
	errNoSplits = errors.New("this system gives a process no network namespace, or lacks iproute2's ip")
	// hub is the test's own address. The agent, the source and ClickHouse are there, and no split cuts it off.
	hub       = cluster.Loopback
	hostCount atomic.Int32
)

func layBridge() error {
	err := ip("link add name hub up type bridge", "link set hub address 02:00:00:00:00:01", "address add "+subnet+"1/24 dev hub",
		"link add name trial type veth", "link delete dev trial")
	if err == nil {
		hub = subnet + "1"
	}
	return err
}

// ip acts on the calling thread's network.
func ip(commands ...string) error {
	cmd := exec.CommandContext(context.Background(), "ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %q: %w: %s", commands, err, output)
	}
	return nil
}

// A host is a machine of the cluster: a network namespace with a cable to the hub's bridge.
type host struct {
	address   string
	namespace *os.File // nil for a host that shares the test's loopback
	// echo sends and takes the datagrams that show whether a link is cut.
	echo *net.UDPConn
}

var loopback = &host{address: cluster.Loopback}

func newHost(t *testing.T) *host {
	t.Helper()
	if errNoSplits != nil {
		return loopback
	}
	n := strconv.Itoa(1 + int(hostCount.Add(1)))
	h := &host{address: subnet + n}
	must.OK(t, elsewhere(func() error { return unix.Unshare(unix.CLONE_NEWNET) }, func() (err error) {
		h.namespace, err = threadNetwork()
		return err
	}))
	must.OK(t, ip(fmt.Sprintf("link add name host%s up master hub type veth peer name eth0 netns /proc/%d/fd/%d", n, os.Getpid(), h.namespace.Fd())))
	must.OK(t, h.do(func() (err error) {
		if err := ip("link set lo up", "link set eth0 up", "address add "+h.address+"/24 dev eth0"); err != nil {
			return err
		}
		h.echo, err = net.ListenUDP("udp4", &net.UDPAddr{IP: net.ParseIP(h.address)})
		return err
	}))
	t.Cleanup(func() { must.OK(t, errors.Join(h.echo.Close(), h.namespace.Close(), ip("link delete dev host"+n))) })
	return h
}

// do runs work on the host. The sockets and processes that it makes stay there.
func (h *host) do(work func() error) error {
	if h.namespace == nil {
		return work()
	}
	return elsewhere(func() error { return unix.Setns(int(h.namespace.Fd()), unix.CLONE_NEWNET) }, work)
}

func threadNetwork() (*os.File, error) { return os.Open("/proc/thread-self/ns/net") }

// elsewhere moves this thread to another network for the length of work.
func elsewhere(move, work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := threadNetwork()
	if err != nil {
		return err
	}
	defer home.Close()
	if err := move(); err != nil {
		return err
	}
	return errors.Join(work(), unix.Setns(int(home.Fd()), unix.CLONE_NEWNET))
}

// A link carries packets one way.
type link struct{ from, to *host }

// A manner is how a link is cut and mended: commands for its sender, which take the other's address.
type manner struct{ cut, mend string }

var (
	// silently gives the sender no sign.
	silently = manner{"neighbour replace %s dev eth0 nud permanent lladdr " + nobody, "neighbour delete %s dev eth0"}
	// loudly fails each new connection at once.
	loudly = manner{"route add unreachable %s", "route delete unreachable %s"}
)

func (l link) change(command string) error {
	return l.from.do(func() error { return ip(fmt.Sprintf(command, l.to.address)) })
}

func (l link) send(text string) error {
	_, err := l.from.echo.WriteTo([]byte(text), l.to.echo.LocalAddr())
	return err
}

// cut breaks the links for the length of during. It fails unless each one lost a datagram then, and carries one afterwards.
func cut(links []link, how manner, during func() error) error {
	if err := together(links, func(l link) error { return l.change(how.cut) }); err != nil {
		return err
	}
	for _, l := range links {
		_ = l.send("cut") // a loud cut refuses it
	}
	err := errors.Join(during(), together(links, func(l link) error { return l.change(how.mend) }))
	for _, l := range links {
		if err == nil {
			err = l.checkMended()
		}
	}
	return err
}

func (l link) checkMended() error {
	text := make([]byte, 16)
	if err := errors.Join(l.send("mended"), l.to.echo.SetReadDeadline(time.Now().Add(patience))); err != nil {
		return err
	}
	n, err := l.to.echo.Read(text)
	if err == nil && string(text[:n]) != "mended" {
		err = fmt.Errorf("a datagram reached %s through a cut", l.to.address)
	}
	return err
}

func TestACutThatLeaksIsNoticed(t *testing.T) {
	if errNoSplits != nil {
		t.Skip(errNoSplits)
	}
	a, b := newHost(t), newHost(t)
	for _, how := range []manner{silently, loudly} {
		must.OK(t, cut([]link{{a, b}, {b, a}}, how, func() error { return nil }))
	}
	harmless := manner{"route add %s dev eth0", "route delete %s dev eth0"}
	if err := cut([]link{{a, b}}, harmless, func() error { return nil }); err == nil || !strings.Contains(err.Error(), "through a cut") {
		t.Errorf("a link that stayed whole gave %v", err)
	}
}
