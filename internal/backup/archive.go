// Package backup copies a whole installation into one file, and makes one from such a file.
//
// [Source.Write] takes the copy, from live or idle stores. [Open] checks a file as it is read, and [Target.Restore]
// fills a new folder from it. A running server hands its copy to whoever can read its folder: see [Door].
//
// The file is a tar archive under zstd. Its members are, in order: the manifest, the folder's files, the vault's
// secrets, the tables in blocks, the journal's tail, the spans that wait in their journal, and an end mark.
package backup

import (
	"archive/tar"
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/readback/readback/internal/wire"
)

const (
	// format covers the archive's layout, the folder's files and the journal's commits.
	format = 1

	manifestName = "readback-backup.json"
	endName      = "end"
	// A member's first folder says what it is.
	kindFile    = "files"
	kindSecret  = "vault"
	kindBlock   = "tables"
	kindJournal = "journal"
	kindSpans   = "spans"

	// digestRecord holds a digest of the member and of all before it, so none can be changed, dropped or moved.
	digestRecord = "READBACK.sha256"
	maxMember    = 64 << 20
	maxWindow    = 128 << 20
)

var zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}

// ErrDamaged is the cause when a backup is not as it was written.
var ErrDamaged = errors.New("the backup is cut short or altered")

var errNotBackup = errors.New("this is not a Readback backup")

// Manifest describes a backup.
type Manifest struct {
	Format  int       `json:"format"`
	TakenAt time.Time `json:"taken_at"`
	// Schema is the version of the tables.
	Schema int64 `json:"schema"`
	// Parts is how many rows and commits follow, at most about.
	Parts uint64 `json:"parts"`
	// LeftOut names what the folder had that is not Readback's, and is too large or no plain file.
	LeftOut []string `json:"left_out,omitempty"`
}

type member struct {
	kind, name string
	data       []byte
}

type chain [sha256.Size]byte

func (c *chain) add(path string, data []byte) string {
	h := sha256.New()
	fmt.Fprintf(h, "%x %q\n", c[:], path)
	h.Write(data)
	h.Sum(c[:0])
	return fmt.Sprintf("%x", c[:])
}

type archiveWriter struct {
	zstd  *zstd.Encoder
	tar   *tar.Writer
	chain chain
	time  time.Time
}

func newWriter(w io.Writer, m Manifest) (*archiveWriter, error) {
	compressed, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	manifest, err := wire.Marshal(m)
	if err != nil {
		return nil, err
	}
	a := &archiveWriter{zstd: compressed, tar: tar.NewWriter(compressed), time: m.TakenAt.Truncate(time.Second)}
	return a, a.add(manifestName, manifest)
}

func (w *archiveWriter) add(path string, data []byte) error {
	if len(data) > maxMember {
		return fmt.Errorf("%s is over the limit of %d MiB", path, maxMember>>20)
	}
	err := w.tar.WriteHeader(&tar.Header{
		Name: path, Size: int64(len(data)), Mode: 0o600, ModTime: w.time,
		PAXRecords: map[string]string{digestRecord: w.chain.add(path, data)},
	})
	if err == nil {
		_, err = w.tar.Write(data)
	}
	return err
}

// finish marks the backup as whole.
func (w *archiveWriter) finish() error {
	if err := w.add(endName, nil); err != nil {
		return err
	}
	return errors.Join(w.tar.Close(), w.zstd.Close())
}

// Reader gives out only what it has checked.
type Reader struct {
	Manifest
	// Progress, if set, is told how many of the manifest's parts have been read.
	Progress func(done, total uint64)

	zstd  *zstd.Decoder
	tar   *tar.Reader
	chain chain
	done  uint64
	data  []byte
}

// Open reads a backup's manifest. One from a newer version is refused.
func Open(file io.Reader) (*Reader, error) {
	buffered := bufio.NewReader(file)
	if magic, err := buffered.Peek(len(zstdMagic)); err != nil && !errors.Is(err, io.EOF) {
		return nil, damaged(err)
	} else if !bytes.Equal(magic, zstdMagic) {
		return nil, errNotBackup
	}
	// With no concurrency the decoder has no goroutine, and needs no closing.
	plain, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return nil, err
	}
	r := &Reader{zstd: plain, tar: tar.NewReader(plain)}
	header, err := r.read()
	if err != nil {
		return nil, err
	}
	if header.Name != manifestName {
		return nil, errNotBackup
	}
	// A later format may be checked in another way, so its number is read first.
	var version struct {
		Format int `json:"format"`
	}
	if wire.Unmarshal(r.data, &version) == nil && version.Format > format {
		return nil, fmt.Errorf("the backup has format %d, from a newer Readback; this one knows format %d. Upgrade Readback", version.Format, format)
	}
	if err := r.verify(header); err != nil {
		return nil, err
	}
	if err := wire.Unmarshal(r.data, &r.Manifest); err != nil {
		return nil, damaged(err)
	}
	return r, nil
}

func damaged(cause error) error { return fmt.Errorf("%w: %w", ErrDamaged, cause) }

func (r *Reader) read() (*tar.Header, error) {
	header, err := r.tar.Next()
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, damaged(err)
	}
	if header.Size > maxMember {
		return nil, damaged(fmt.Errorf("%.80q is over the limit of %d MiB", header.Name, maxMember>>20))
	}
	if int64(cap(r.data)) < header.Size {
		r.data = make([]byte, header.Size, header.Size+header.Size/8)
	}
	r.data = r.data[:header.Size]
	if _, err := io.ReadFull(r.tar, r.data); err != nil {
		return nil, damaged(err)
	}
	return header, nil
}

func (r *Reader) verify(header *tar.Header) error {
	switch {
	case header.Typeflag != tar.TypeReg || !fs.ValidPath(header.Name):
		return damaged(fmt.Errorf("%.80q is not a plain file inside the backup", header.Name))
	case header.PAXRecords[digestRecord] != r.chain.add(header.Name, r.data):
		return damaged(fmt.Errorf("%.80q does not match its digest", header.Name))
	}
	return nil
}

// each visits the members, and returns nil only after the whole file. A member's data lasts until visit returns.
func (r *Reader) each(visit func(member) error) error {
	for {
		header, err := r.read()
		if err == nil {
			err = r.verify(header)
		}
		if err != nil {
			return err
		}
		if header.Name == endName {
			return r.checkEnd()
		}
		m := member{data: r.data}
		m.kind, m.name, _ = strings.Cut(header.Name, "/")
		parts, err := m.parts()
		if err != nil {
			return damaged(fmt.Errorf("%.80q: %w", header.Name, err))
		}
		if err := visit(m); err != nil {
			return err
		}
		if r.done += parts; r.Progress != nil {
			r.Progress(r.done, max(r.done, r.Parts))
		}
	}
}

// checkEnd reads to the file's last byte, which also completes the checksums of zstd and age.
func (r *Reader) checkEnd() error {
	if _, err := r.tar.Next(); !errors.Is(err, io.EOF) {
		return damaged(errors.New("its end is not where it says"))
	}
	if _, err := io.ReadFull(r.zstd, make([]byte, 1)); !errors.Is(err, io.EOF) {
		return damaged(errors.Join(errors.New("its last bytes are wrong"), err))
	}
	return nil
}

// Check reads the rest of the backup, and reports whether it is whole.
func (r *Reader) Check() error { return r.each(func(member) error { return nil }) }
