package engine

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"syscall"
	"unsafe"

	"github.com/ebitengine/purego"
)

// What writes_linux_amd64.s gives and uses.
//
//nolint:unused // the linter reads no assembly
var (
	checkedWriteAddress uintptr

	libcWrite, libcErrno, libcExit uintptr
	exitStatus                     uintptr = exitWriteFailed
	// fatalErrors are those of a disk. A pipe's or a socket's are left to the caller.
	fatalErrors = [256]bool{
		syscall.ENOSPC: true, syscall.EDQUOT: true, syscall.EFBIG: true, syscall.EIO: true,
		syscall.EROFS: true, syscall.ENOMEM: true, syscall.ESTALE: true, syscall.EUCLEAN: true,
	}
)

// checkWrites makes a failed write to a file end the process.
//
// Unlike a ClickHouse server, libchdb ignores the failure. When the disk fills up, it acknowledges an insert
// whose files are empty, and replaces good parts by an empty merge. No setting changes that, so its calls
// of write(2) are led through checkedWrite. A part that was being written is then never committed.
func checkWrites(library string, entry uintptr) error {
	for name, address := range map[string]*uintptr{"write": &libcWrite, "__errno_location": &libcErrno, "_exit": &libcExit} {
		var err error
		if *address, err = purego.Dlsym(purego.RTLD_DEFAULT, name); err != nil {
			return err
		}
	}
	distance, err := writeSlot(library)
	if err != nil {
		return fmt.Errorf("find how %s writes: %w; %s", library, err, libraryHint)
	}
	slot := unsafe.Add(*(*unsafe.Pointer)(unsafe.Pointer(&entry)), distance) //nolint:gosec // the library's memory, and not Go's
	*(*uintptr)(slot) = checkedWriteAddress
	return nil
}

// writeSlot says how far from the library's entry point the pointer lies through which it calls write(2).
func writeSlot(library string) (int64, error) {
	file, err := elf.Open(library)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	if err != nil {
		return 0, err
	}
	var entry uint64
	var write uint32
	for i, symbol := range symbols {
		switch symbol.Name {
		case entrySymbol:
			entry = symbol.Value
		case "write":
			write = uint32(i + 1) //nolint:gosec // the list leaves out symbol 0
		}
	}
	if calls := file.Section(".rela.plt"); calls != nil && write != 0 {
		for table, call := calls.Open(), (elf.Rela64{}); binary.Read(table, file.ByteOrder, &call) == nil; {
			if elf.R_SYM64(call.Info) == write {
				return int64(call.Off - entry), nil //nolint:gosec // it may lie on either side
			}
		}
	}
	return 0, errors.New("it does not call write through its linkage table")
}
