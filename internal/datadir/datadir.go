// Package datadir is a server's folder: its lock, its format, its keys, and how other commands find it.
package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/adrg/xdg"
	"github.com/gofrs/flock"

	"github.com/readback/readback/internal/atomicfile"
	"github.com/readback/readback/internal/system"
)

// What the folder holds.
//
//nolint:gosec // paths, not secrets
const (
	AdminToken = "admin.token"
	FormatFile = "format"
	// BackupDoor says where a running server hands out backups, and with which secret.
	BackupDoor = "backup.door"
	// Certificate is the one that a running server shows, in DER form.
	Certificate = "server.cer"
	lockFile    = "lock"

	Keys          = "keys"
	SigningKey    = Keys + "/signing.pem"
	ContentKey    = Keys + "/content.key"
	VaultKey      = Keys + "/vault.key"
	WebhookSecret = Keys + "/webhook.secret"
	NATSIssuer    = Keys + "/nats-issuer.nk"
	NATSPassword  = Keys + "/nats-password"

	Vault      = "vault"
	NATS       = "nats"
	ClickHouse = "clickhouse"
	// Cache has what verifiers keep between reads, such as snapshots of repositories.
	Cache = "cache"
)

// Managed reports whether a name at the top of the folder is a store or a server's working file.
// Neither can be copied as a plain file, nor taken from another folder.
func Managed(name string) bool {
	return slices.ContainsFunc([]string{Vault, NATS, ClickHouse, Cache, FormatFile, BackupDoor, Certificate, Restored, lockFile, urlFile, restoringFile, lostAndFound},
		func(managed string) bool { return strings.EqualFold(name, managed) })
}

// format is the layout of the folder, with the versions of the engines that write in it.
const format = "1"

// lockPatience outlasts a command that is only looking whether the lock is held.
const lockPatience = 300 * time.Millisecond

// Default is the folder that is used when none is named.
func Default() string { return filepath.Join(xdg.DataHome, "readback") }

// Dir is a data folder.
type Dir string

// Open creates the folder if need be. One from a newer version is refused, untouched.
func Open(path string) (Dir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	d := Dir(path)
	found, err := d.ReadOrCreate(FormatFile, func() ([]byte, error) { return []byte(format + "\n"), nil })
	if err != nil {
		return "", fmt.Errorf("opening the data folder: %w", err)
	}
	if found := strings.TrimSpace(string(found)); found != format {
		return "", fmt.Errorf("%s has format %.20q, from a newer Readback; this one knows format %s. Upgrade Readback", path, found, format)
	}
	return d, nil
}

// Path gives the path of something in the folder.
func (d Dir) Path(name string) string { return filepath.Join(string(d), filepath.FromSlash(name)) }

// Has reports whether something may be in the folder under that name.
func (d Dir) Has(name string) bool {
	_, err := os.Stat(d.Path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// Lock keeps other servers out of the folder, until unlock is called or the process ends.
func (d Dir) Lock(ctx context.Context) (unlock func(), err error) {
	if unlock, err = d.lock(ctx); err != nil {
		return nil, err
	}
	// The port of a server that was killed may be someone else's by now.
	if err = os.Remove(d.Path(BackupDoor)); err == nil || errors.Is(err, fs.ErrNotExist) {
		err = d.CheckWhole()
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// InUse reports whether a process holds the folder's lock.
func (d Dir) InUse() bool {
	lock := flock.New(d.Path(lockFile), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	_ = lock.Close() // only a look
	return err == nil && !free
}

func (d Dir) lock(ctx context.Context) (unlock func(), err error) {
	lock := flock.New(d.Path(lockFile))
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	_, err = lock.TryLockContext(ctx, lockPatience/10)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another server is already using %s; stop it, or name another folder with --data", d)
	}
	return func() { _ = lock.Unlock() }, err // the lock ends with the process anyway
}

// ReadOrCreate reads a file, first making it if it is missing.
func (d Dir) ReadOrCreate(name string, create func() ([]byte, error)) ([]byte, error) {
	data, err := os.ReadFile(d.Path(name))
	if !errors.Is(err, fs.ErrNotExist) {
		return data, err
	}
	if data, err = create(); err != nil {
		return nil, err
	}
	return data, d.Write(name, data)
}

// Write replaces a file whole and durably, for its owner's eyes only.
func (d Dir) Write(name string, data []byte) error {
	path := d.Path(name)
	parent := filepath.Dir(path)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	if err := atomicfile.WritePrivate(path, parent, data); err != nil {
		return err
	}
	return SyncFolder(parent)
}

// SyncFolder makes the names in a folder durable.
func SyncFolder(path string) error {
	if system.Windows { // which has no call for it
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}
