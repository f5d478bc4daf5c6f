package backup

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"filippo.io/age"
	"golang.org/x/sync/errgroup"

	"github.com/readback/readback/internal/atomicfile"
	"github.com/readback/readback/internal/datadir"
)

const ageIntro = "age-encryption.org/"

// Output is how a backup is kept.
type Output struct {
	// Recipients, if any, are the only ones who can read it.
	Recipients []age.Recipient
	Progress   func(done, total uint64)
}

// Copy passes on what write writes, checking it on the way as a restore would.
func (o Output) Copy(out io.Writer, write func(io.Writer) error) (m Manifest, err error) {
	finish := func() error { return nil }
	if len(o.Recipients) > 0 {
		encrypted, err := age.Encrypt(out, o.Recipients...)
		if err != nil {
			return m, err
		}
		out, finish = encrypted, encrypted.Close
	}
	written, copied := io.Pipe()
	var checking errgroup.Group
	checking.Go(func() error {
		r, err := Open(written)
		if err == nil {
			m, r.Progress = r.Manifest, o.Progress
			err = r.Check()
		}
		written.CloseWithError(err)
		return err
	})
	err = write(io.MultiWriter(out, copied))
	copied.CloseWithError(err)
	// When writing fails, the check can only say that the backup is short.
	if checkErr := checking.Wait(); err == nil {
		err = checkErr
	}
	if err != nil {
		return m, err
	}
	return m, finish()
}

// Save is Copy into a new file, which only its owner may read, and which appears whole or not at all.
func (o Output) Save(path string, write func(io.Writer) error) (m Manifest, err error) {
	if _, err := os.Lstat(path); err == nil {
		return m, fmt.Errorf("%s is already there, and a backup replaces nothing; choose another name", path)
	}
	folder := filepath.Dir(path)
	file, err := atomicfile.CreatePrivate(path, folder)
	if failed, ok := errors.AsType[*fs.PathError](err); ok { // it names the temporary file
		return m, fmt.Errorf("cannot write in the folder %s: %w", folder, failed.Err)
	} else if err != nil {
		return m, err
	}
	defer func() { err = errors.Join(err, file.Cleanup()) }()
	if m, err = o.Copy(file, write); err != nil {
		return m, err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return m, err
	}
	return m, datadir.SyncFolder(folder)
}

// Decrypt gives what [Open] can read. With identities the file must be encrypted, as anyone could have made one that is not.
func Decrypt(file io.Reader, identities []age.Identity) (io.Reader, error) {
	buffered := bufio.NewReader(file)
	intro, _ := buffered.Peek(len(ageIntro)) // the next read meets the same error
	switch encrypted := string(intro) == ageIntro; {
	case encrypted && len(identities) == 0:
		return nil, errors.New("the backup is encrypted; give --identity or --passphrase-file")
	case !encrypted && len(identities) > 0:
		return nil, errors.New("this file is not encrypted; if you trust it, leave out --identity and --passphrase-file")
	case !encrypted:
		return buffered, nil
	}
	plain, err := age.Decrypt(buffered, identities...)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return nil, errors.New("this passphrase or identity does not open the backup; one made with --passphrase-file needs the same passphrase, and one made with --recipient needs that key's --identity")
	} else if err != nil {
		return nil, fmt.Errorf("decrypting the backup: %w", err)
	}
	return plain, nil
}
