package engine

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// privateNetworks are the ways to start a child in a network namespace of its own, where no other process can connect
// to it. Root needs no user namespace, and in one would lose its reach into other users' folders.
func privateNetworks() []*syscall.SysProcAttr {
	user, group := os.Geteuid(), os.Getegid()
	return []*syscall.SysProcAttr{
		{Setpgid: true, Cloneflags: unix.CLONE_NEWNET},
		{
			Setpgid: true, Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWUSER, AmbientCaps: []uintptr{unix.CAP_NET_ADMIN},
			UidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: user, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: group, HostID: group, Size: 1}},
		},
	}
}

// newSocket gives a TCP socket, which belongs to this process's network for life, whoever comes to hold it.
func newSocket() (int, error) {
	return unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
}

// raiseLoopback turns on the only interface of a new network.
func raiseLoopback() error {
	socket, err := newSocket()
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// lendSockets answers each byte from the parent with a new socket, until the parent is gone.
// The parent connects it. So one that arrives too late can be dropped, where a connected one would abort the engine.
func lendSockets(lifeline *os.File) {
	for asked := make([]byte, 1); ; {
		if _, err := lifeline.Read(asked); err != nil {
			return
		}
		socket, err := newSocket()
		if err != nil {
			_, _ = lifeline.Write(asked) // an answer with no socket; a failure shows at the next read
			continue
		}
		_ = unix.Sendmsg(lifelineFD, asked, unix.UnixRights(socket), nil, unix.MSG_NOSIGNAL) // likewise
		_ = unix.Close(socket)
	}
}

// A lifeline is the parent's end of a pair of sockets, whose other end only the child holds.
type lifeline struct {
	*net.UnixConn
	turn  sync.Mutex
	asked bool // a request is still to be answered
}

func newLifeline() (_ *lifeline, childEnd *os.File, _ error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	childEnd = os.NewFile(uintptr(pair[1]), "lifeline")
	ours, err := asConn(pair[0])
	if err != nil {
		return nil, nil, errors.Join(err, childEnd.Close())
	}
	return &lifeline{UnixConn: ours.(*net.UnixConn)}, childEnd, nil
}

// dial connects to an address in the child's network.
func (l *lifeline) dial(address netip.AddrPort, deadline time.Time) (net.Conn, error) {
	socket, err := l.borrowSocket(deadline)
	if err != nil {
		return nil, fmt.Errorf("get a socket from the engine: %w", err)
	}
	// On loopback this does not wait, even for an engine that is busy or paused.
	if err := unix.Connect(socket, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}); err != nil {
		return nil, errors.Join(fmt.Errorf("connect to the engine: %w", err), unix.Close(socket))
	}
	return asConn(socket)
}

// borrowSocket may get the answer to an earlier request that timed out, which is as good.
func (l *lifeline) borrowSocket(deadline time.Time) (int, error) {
	l.turn.Lock()
	defer l.turn.Unlock()
	data, control := make([]byte, 1), make([]byte, unix.CmsgSpace(4))
	if err := l.SetDeadline(deadline); err != nil {
		return 0, err
	}
	if !l.asked {
		if _, err := l.Write(data); err != nil {
			return 0, err
		}
	}
	_, size, _, _, err := l.ReadMsgUnix(data, control)
	if l.asked = err != nil; l.asked {
		return 0, err
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:size]); len(messages) == 1 {
		if sockets, _ := unix.ParseUnixRights(&messages[0]); len(sockets) == 1 {
			return sockets[0], nil
		}
	}
	return 0, errors.New("too many files are open")
}

// asConn takes a socket over.
func asConn(socket int) (net.Conn, error) {
	file := os.NewFile(uintptr(socket), "socket")
	defer file.Close()
	return net.FileConn(file)
}
