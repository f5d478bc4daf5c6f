package system

import (
	"errors"
	"os"
	"syscall"
)

// OwnGroup starts a child in a process group of its own, which a terminal's Ctrl-C does not reach.
func OwnGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// OwnSession is [OwnGroup].
func OwnSession() *syscall.SysProcAttr { return OwnGroup() }

// KillGroup ends the child alone.
func KillGroup(leader *os.Process) error { return leader.Kill() }

// HasOneName never knows that a file has no other hard link.
func HasOneName(os.FileInfo) bool { return false }

// Usable is asked only for a server, and Windows runs none.
func Usable(string) error { return errors.ErrUnsupported }

// FreeSpace is asked only for a server, and Windows runs none.
func FreeSpace(string) (uint64, error) { return 0, errors.ErrUnsupported }
