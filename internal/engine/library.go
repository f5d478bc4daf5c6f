package engine

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/readback/readback/internal/atomicfile"
)

const (
	libraryVersion = "26.7.3-stable.1"
	libraryFile    = "libchdb.so"
	libraryHint    = "name a " + libraryFile + " of version 26.7 with --engine-library or READBACK_ENGINE_LIBRARY"
)

// build is the npm package in which ClickHouse's makers publish the library for one platform.
type build struct {
	name      string
	integrity string // the package's dist.integrity; without one, npm's check against what its registry states is the only one
	size      int64  // packed, in bytes; 0 if it is not known
}

var builds = map[string]build{
	"linux/amd64": {
		name:      "@chdb/lib-linux-x64-gnu",
		integrity: "sha512-XP97mMqnc5tZpKQywR8N7cLTsHNiTmHr30pC5mzo3jWmukjKn2IBa60c2B/gWUNcuFjOMjWoorQICCqBVj5wpw==",
		size:      177_817_999,
	},
	"linux/arm64":  {name: "@chdb/lib-linux-arm64-gnu"},
	"darwin/arm64": {name: "@chdb/lib-darwin-arm64"},
	"darwin/amd64": {name: "@chdb/lib-darwin-x64"},
}

func (b build) spec() string { return b.name + "@" + libraryVersion }

// Library returns the path of the ClickHouse library in the user's cache folder. The first call fetches it with npm,
// checks it against a digest and reports to progress, which may be nil. Processes may call it side by side.
func Library(ctx context.Context, progress io.Writer) (string, error) {
	path, err := CachedLibrary()
	if err != nil {
		return "", err
	}
	if progress == nil {
		progress = io.Discard
	}
	if err := builds[thisPlatform].install(ctx, path, progress); err != nil {
		return "", fmt.Errorf("fetch ClickHouse: %w; or %s", err, libraryHint)
	}
	return path, nil
}

const thisPlatform = runtime.GOOS + "/" + runtime.GOARCH

// CachedLibrary gives the path at which [Library] keeps the library, whether or not it is there yet.
func CachedLibrary() (string, error) {
	if err := checkPlatform(thisPlatform); err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a cache folder for ClickHouse: %w; or %s", err, libraryHint)
	}
	return filepath.Join(cache, "readback", "engine", libraryVersion, thisPlatform, libraryFile), nil
}

func checkPlatform(platform string) error {
	if _, ok := builds[platform]; !ok {
		return fmt.Errorf("there is no build of embedded ClickHouse for %s: %s, or use a server with --clickhouse", platform, libraryHint)
	}
	return nil
}

// install makes path exist. The file appears whole or not at all.
func (b build) install(ctx context.Context, path string, progress io.Writer) error {
	installed := func() bool {
		_, err := os.Stat(path)
		return err == nil
	}
	if installed() {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	defer lock.Close()
	if got, _ := lock.TryLock(); !got {
		fmt.Fprintln(progress, "Waiting for another process that is fetching ClickHouse")
		if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
			return err
		}
	}
	if installed() {
		return nil
	}

	// The name is fixed, so what an interrupted fetch leaves behind goes with the next.
	work := path + ".partial"
	if err := errors.Join(os.RemoveAll(work), os.Mkdir(work, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(work)

	what := b.spec()
	if b.size > 0 {
		what += fmt.Sprintf(", %d MB", b.size/megabyte)
	}
	fmt.Fprintf(progress, "Fetching ClickHouse (%s), once, into %s\n", what, filepath.Dir(path))
	archive, err := b.download(ctx, work, progress)
	if err != nil {
		return err
	}
	defer archive.Close()
	fmt.Fprintln(progress, "  checking and unpacking")
	if err := b.verify(archive); err != nil {
		return err
	}
	return unpack(archive, work, path)
}

// download leaves registries, proxies and logins to npm and the user's own settings for it.
func (b build) download(ctx context.Context, work string, progress io.Writer) (*os.File, error) {
	// In a cache of its own, npm's download can be measured, and no second copy stays on the disk.
	cache := filepath.Join(work, "cache")
	npm := exec.CommandContext(ctx, "npm", "pack", b.spec(),
		"--cache", cache, "--pack-destination", work, "--ignore-scripts", "--no-update-notifier", "--loglevel", "error")
	npm.Dir = work
	npm.WaitDelay = time.Second
	stop := showGrowth(progress, cache, b.size)
	output, err := npm.CombinedOutput()
	stop()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("npm is not on PATH: install Node.js")
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, fmt.Errorf("npm pack %s: %w\n%sput that right and try again", b.spec(), err, output)
	}
	entries, err := os.ReadDir(work)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".tgz" {
			return os.Open(filepath.Join(work, entry.Name()))
		}
	}
	return nil, fmt.Errorf("npm pack %s wrote no archive: check npm's settings", b.spec())
}

// verify checks the archive's digest, if one is pinned, and rewinds it.
func (b build) verify(archive io.ReadSeeker) error {
	if b.integrity == "" {
		return nil
	}
	hash := sha512.New()
	if _, err := io.Copy(hash, archive); err != nil {
		return err
	}
	if got := "sha512-" + base64.StdEncoding.EncodeToString(hash.Sum(nil)); got != b.integrity {
		return fmt.Errorf("%s failed its integrity check (got %s, want %s): check npm's registry setting", b.spec(), got, b.integrity)
	}
	_, err := archive.Seek(0, io.SeekStart)
	return err
}

func unpack(archive io.Reader, work, path string) error {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	entries := tar.NewReader(unzipped)
	for {
		entry, err := entries.Next()
		if err != nil {
			return fmt.Errorf("look for %s in the package: %w", libraryFile, err)
		}
		if entry.Name == "package/"+libraryFile {
			break
		}
	}
	file, err := atomicfile.CreatePrivate(path, work)
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // the work folder is removed anyway
	if _, err := io.Copy(file, entries); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
