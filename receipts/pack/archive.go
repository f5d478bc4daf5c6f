package pack

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"regexp"
	"slices"
)

const (
	// MaxSize is the most bytes that a pack may have.
	MaxSize = 1 << 30
	// MaxMembers is the most files that a pack may hold.
	MaxMembers = 10_000

	zipStart     = "PK\x03\x04"
	zipEnd       = "PK\x05\x06"
	zipEndSize   = 22
	zipVersion   = 20
	zipFirstDay  = 1<<5 | 1 // 1 January 1980
	maxDirectory = MaxMembers * 256
)

// ErrTooLarge is the cause when a pack is past [MaxSize] or [MaxMembers].
var ErrTooLarge = fmt.Errorf("a pack holds at most %d MiB in %d members", MaxSize>>20, MaxMembers)

var memberName = regexp.MustCompile(`^([a-z]{1,16}/)?\w[\w.-]{0,159}$`)

// members is a pack's files, by name.
type members map[string][]byte

func (m members) names() []string { return slices.Sorted(maps.Keys(m)) }

// Is reports whether a file begins as a zip does, and so is no bundle.
func Is(file []byte) bool { return bytes.HasPrefix(file, []byte(zipStart[:2])) }

// write gives the one zip that these members make. Nothing is compressed: a compressor's
// output may change between releases, and what is only stored cannot be a bomb.
func (m members) write(w io.Writer) error {
	archive := zip.NewWriter(w)
	for _, name := range m.names() {
		data := m[name]
		member, err := archive.CreateRaw(&zip.FileHeader{
			Name: name, CreatorVersion: zipVersion, ReaderVersion: zipVersion,
			ModifiedDate: zipFirstDay, // CreateRaw does not look at Modified
			CRC32:        crc32.ChecksumIEEE(data), CompressedSize64: uint64(len(data)), UncompressedSize64: uint64(len(data)),
		})
		if err != nil {
			return err
		}
		if _, err := member.Write(data); err != nil {
			return err
		}
	}
	return archive.Close()
}

// unzip accepts only a file that [members.write] gives back byte for byte, so the members
// decide every header. They share the file's memory.
func unzip(file []byte) (members, error) {
	if err := checkEnd(file); err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, fmt.Errorf("the zip's directory is damaged: %w", err)
	}
	if len(archive.File) > MaxMembers {
		return nil, ErrTooLarge
	}
	m, next := members{}, int64(0)
	for _, f := range archive.File {
		start, err := f.DataOffset()
		_, repeated := m[f.Name]
		switch {
		case !memberName.MatchString(f.Name):
			return nil, fmt.Errorf("the zip has a member named %.200q, which no pack has", f.Name)
		case repeated:
			return nil, fmt.Errorf("the zip has %s twice", f.Name)
		case f.Method != zip.Store || f.CompressedSize64 != f.UncompressedSize64:
			return nil, fmt.Errorf("%s is compressed, and a pack's members never are; check the file as the server gave it", f.Name)
		case err != nil:
			return nil, fmt.Errorf("the zip header of %s is damaged: %w", f.Name, err)
		case start < next || f.CompressedSize64 > MaxSize || start+int64(f.CompressedSize64) > int64(len(file)):
			return nil, fmt.Errorf("%s overlaps another member or the end of the zip", f.Name)
		}
		next = start + int64(f.CompressedSize64)
		if m[f.Name] = file[start:next:next]; crc32.ChecksumIEEE(m[f.Name]) != f.CRC32 {
			return nil, fmt.Errorf("%s was changed: it does not match its checksum", f.Name)
		}
	}
	// The directory ends the file, so a comparison that reaches its end has covered every byte.
	same := comparison{want: file}
	if err := m.write(&same); err != nil || same.at != len(file) {
		return nil, fmt.Errorf("the zip's headers were changed at byte %d; check the file as the server gave it", same.at)
	}
	return m, nil
}

// checkEnd bounds the directory before archive/zip reads it, which it does with no limit.
func checkEnd(file []byte) error {
	if len(file) > MaxSize {
		return ErrTooLarge
	}
	at := len(file) - zipEndSize
	if at < 0 || !bytes.HasPrefix(file[at:], []byte(zipEnd)) {
		return errors.New("the file does not end as a pack does: it was cut short, added to or changed")
	}
	size, offset := binary.LittleEndian.Uint32(file[at+12:]), binary.LittleEndian.Uint32(file[at+16:])
	switch {
	case int64(size)+int64(offset) != int64(at):
		return errors.New("the zip's directory is not where its end record says")
	case size > maxDirectory || binary.LittleEndian.Uint16(file[at+10:]) > MaxMembers:
		return ErrTooLarge
	}
	return nil
}

// A comparison is a writer that stops at the first byte that is not the wanted one.
type comparison struct {
	want []byte
	at   int
}

func (c *comparison) Write(data []byte) (int, error) {
	rest := c.want[c.at:]
	if bytes.HasPrefix(rest, data) {
		c.at += len(data)
		return len(data), nil
	}
	n := 0
	for n < len(rest) && rest[n] == data[n] {
		n++
	}
	c.at += n
	return n, errors.New("the bytes differ")
}
