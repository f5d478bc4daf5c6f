//go:build unix

package engine

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/ebitengine/purego"
	"github.com/gofrs/flock"
)

const (
	// entrySymbol is the library's main function.
	entrySymbol = "chdb_query_cmdline"

	// The kernel picks the port, so no other process can take it first. The last query never ends: it keeps the
	// engine alive, and occupies the only session that the default user may have.
	childScript = "SYSTEM START LISTEN TCP;" +
		"SELECT concat('" + portPrefix + "', toString(getServerPort('tcp_port'))) INTO OUTFILE '/dev/stdout' APPEND FORMAT TSV;" +
		"SELECT sleepEachRow(1) FROM system.numbers SETTINGS max_block_size=1 FORMAT Null"
)

// serve runs the engine in the working directory until it is told to stop.
func serve(library string) error {
	runtime.LockOSThread()
	syscall.Umask(0o077)
	// Neither of these shuts down in order: acknowledged inserts are on disk, and a successor may be waiting.
	go func() {
		lendSockets(os.NewFile(lifelineFD, "lifeline"))
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}()
	go func() {
		awaitFall(".")
		syscall.Exit(exitDiskFilling)
	}()

	// This waits for the child of a server that was killed a moment ago.
	folder := flock.New(childLockFile)
	if err := folder.Lock(); err != nil {
		return fmt.Errorf("lock the engine's folder: %w", err)
	}
	defer runtime.KeepAlive(folder)

	handle, err := purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		return fmt.Errorf("load the library: %w; %s", err, libraryHint)
	}
	entry, err := purego.Dlsym(handle, entrySymbol)
	if err != nil {
		return fmt.Errorf("%s is not libchdb: %w; %s", library, err, libraryHint)
	}
	if err := checkWrites(library, entry); err != nil {
		return err
	}
	var run func(argc int32, argv **byte) uintptr
	purego.RegisterFunc(&run, entry)

	// Syncing a part's directory fails under a relative --path. The configuration files go by relative names,
	// as ClickHouse would paste the folder's own name into XML.
	data, err := filepath.Abs(dataFolder)
	if err != nil {
		return err
	}
	args := []string{
		"clickhouse", "--path=" + data, "--config-file=" + serverFile,
		"--listen_host=" + loopback.String(), "--tcp_port=0", "--query", childScript,
		"--log-level=fatal", // lower levels quote queries, and so users' data
	}
	argv, err := syscall.SlicePtrFromStrings(args)
	if err != nil {
		return err
	}
	run(int32(len(args)), &argv[0])
	runtime.KeepAlive(argv)
	return nil
}
