package engine

import (
	"context"
	"crypto/sha256"
	_ "embed" // for the configuration files
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/readback/readback/internal/atomicfile"
)

// What the engine's folder holds.
const (
	dataFolder    = "data"
	serverFile    = "server.xml"
	usersFile     = "users.xml"
	pidFile       = "pid"
	portFile      = "port"       // says whether the port is private
	ownerLockFile = "owner.lock" // held by the supervising process
	childLockFile = "child.lock" // held by the child, which can outlive a killed owner by a moment
)

const (
	lockPoll = 25 * time.Millisecond
	// ownerWait lets an owner that was just killed finish dying.
	ownerWait = 2 * time.Second
)

var (
	//go:embed server.xml
	serverXML []byte
	//go:embed users.xml
	usersXML string
)

// claimFolder makes dir this process's own, and writes the engine's configuration there.
// Only the password's hash reaches the disk.
func claimFolder(ctx context.Context, dir, password string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	wait, cancel := context.WithTimeout(ctx, ownerWait)
	defer cancel()
	owner := flock.New(filepath.Join(dir, ownerLockFile))
	if _, err := owner.TryLockContext(wait, lockPoll); err != nil {
		if ctx.Err() == nil && wait.Err() != nil {
			return nil, errors.New("another server is using this folder")
		}
		return nil, err
	}
	err := errors.Join(
		writePrivate(dir, serverFile, serverXML),
		writePrivate(dir, usersFile, fmt.Appendf(nil, usersXML, sha256.Sum256([]byte(password)))),
	)
	if err != nil {
		return nil, errors.Join(err, owner.Unlock())
	}
	return owner, nil
}

func writePrivate(dir, name string, data []byte) error {
	return atomicfile.WritePrivate(filepath.Join(dir, name), dir, data)
}
