//go:build unix

package atomicfile

import (
	"io/fs"

	"github.com/google/renameio/v2"
)

// Create starts a file that keeps the permissions of the one that it replaces, or else gets perm under the umask.
func Create(path string, perm fs.FileMode) (File, error) {
	return renameio.NewPendingFile(path, renameio.WithPermissions(perm), renameio.WithExistingPermissions())
}

// CreatePrivate starts a file that only its owner can read. It grows in scratch, a folder on the same disk.
func CreatePrivate(path, scratch string) (File, error) {
	return renameio.NewPendingFile(path, renameio.WithTempDir(scratch), renameio.WithStaticPermissions(0o600))
}
