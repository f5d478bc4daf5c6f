package doctor

import (
	"context"
	"debug/elf"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/dustin/go-humanize"

	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/engine"
	"github.com/readback/readback/internal/system"
)

var outsideClickHouse = found(Skipped, "", "an outside ClickHouse is used")

func (in Installation) engine(context.Context) Finding {
	const mend = "name a libchdb.so of version 26.7 with --engine-library, or use a server with --clickhouse"
	path := in.EngineLibrary
	if in.ClickHouse != "" {
		return outsideClickHouse
	}
	if path == "" {
		var err error
		path, err = engine.CachedLibrary()
		_, absent := os.Stat(path)
		_, noNPM := exec.LookPath("npm")
		switch {
		case absent != nil && in.Server != nil:
			return found(Skipped, "", "the running server has a library of its own, or an outside ClickHouse")
		case err != nil:
			return found(Broken, mend, "%v", err)
		case absent != nil && noNPM != nil:
			return found(Broken, "install npm, or "+mend, "ClickHouse is not fetched yet, and npm is not on PATH")
		case absent != nil:
			return found(Warning, "`readback serve` fetches it at its first start", "ClickHouse is not fetched yet")
		}
	}
	_, err := os.Stat(path)
	if err == nil && runtime.GOOS == "linux" {
		var library *elf.File
		if library, err = elf.Open(path); err == nil {
			err = library.Close()
		}
	}
	if err != nil {
		return found(Broken, "replace or delete the file, or "+mend, "%s is not a library: %v", path, err)
	}
	return found(OK, "", "%s", path)
}

// embeds reports whether the server has, or would have, an engine of its own.
func (in Installation) embeds() bool {
	return in.ClickHouse == "" && (in.Server == nil || in.Dir.Has(datadir.ClickHouse))
}

func (in Installation) port(ctx context.Context) Finding {
	if !in.embeds() {
		return outsideClickHouse
	}
	if err := engine.CheckPrivatePort(ctx, in.Dir.Path(datadir.ClickHouse), in.Server != nil); err != nil {
		return found(Warning, "if the machine or container is shared, allow user namespaces on Linux, or use a server with --clickhouse",
			"any local user can reach the engine's port, and so make it restart: %v", err)
	}
	return found(OK, "", "the engine gets a network of its own, out of other users' reach")
}

func (in Installation) disk(context.Context) Finding {
	if !in.embeds() {
		return outsideClickHouse
	}
	dir := in.Dir.Path(datadir.ClickHouse)
	free, err := system.FreeSpace(dir)
	for errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) { // the first start makes it
		dir = filepath.Dir(dir)
		free, err = system.FreeSpace(dir)
	}
	const mend, state = "free some space, or move the data folder", "%s free; the engine stores nothing below %s"
	switch left, floor := humanize.IBytes(free), humanize.IBytes(engine.Floor); {
	case err != nil:
		return found(Broken, "run as the folder's owner, or name another with --data", "%s: %v", dir, err)
	case free <= engine.Floor:
		return found(Broken, mend, state, left, floor)
	case free <= 4*engine.Floor:
		return found(Warning, mend, state, left, floor)
	default:
		return found(OK, "", state, left, floor)
	}
}
