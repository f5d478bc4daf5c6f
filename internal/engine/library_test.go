package engine_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback/internal/engine"
	"github.com/readback/readback/internal/testkit/must"
)

// fakeNPM stands in for npm and the registry behind it.
type fakeNPM struct {
	calls     string // a file with one line for each call
	integrity string
	size      int64
}

// pack makes a package whose library holds content.
func pack(t *testing.T, content string) (_ []byte, integrity string) {
	t.Helper()
	var archive bytes.Buffer
	zipper := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipper)
	for _, file := range [][2]string{{"package/package.json", `{"name": "lib", "version": "26.7.3-stable.1"}`}, {"package/libchdb.so", content}} {
		must.OK(t, files.WriteHeader(&tar.Header{Name: file[0], Size: int64(len(file[1]))}))
		_, err := io.WriteString(files, file[1])
		must.OK(t, err)
	}
	must.OK(t, files.Close())
	must.OK(t, zipper.Close())
	sum := sha512.Sum512(archive.Bytes())
	return archive.Bytes(), "sha512-" + base64.StdEncoding.EncodeToString(sum[:])
}

// newFakeNPM serves a package whose library holds content.
func newFakeNPM(t *testing.T, content string) fakeNPM {
	t.Helper()
	archive, integrity := pack(t, content)
	dir := onPath(t, `here=$(dirname "$0")
echo "$2" >>"$here/calls"
mkdir cache && cp "$here/package" cache/ && cp "$here/package" lib.tgz`)
	must.OK(t, os.WriteFile(filepath.Join(dir, "package"), archive, 0o600))
	return fakeNPM{filepath.Join(dir, "calls"), integrity, int64(len(archive))}
}

// onPath makes npm run script, and returns the script's folder.
func onPath(t *testing.T, script string) string {
	t.Helper()
	dir := t.TempDir()
	must.OK(t, os.WriteFile(filepath.Join(dir, "npm"), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	return dir
}

func TestLibraryIsFetchedOnceByCallersSideBySide(t *testing.T) {
	npm := newFakeNPM(t, "the library")
	path := filepath.Join(t.TempDir(), "a b & c", "libchdb.so")
	must.OK(t, os.MkdirAll(path+".partial/cache", 0o700)) // as an interrupted fetch leaves it

	var callers errgroup.Group
	var progress [4]bytes.Buffer
	for i := range progress {
		callers.Go(func() error { return engine.Install(t.Context(), "lib", npm.integrity, npm.size, path, &progress[i]) })
	}
	must.OK(t, callers.Wait())

	if got := read(t, path); got != "the library" {
		t.Errorf("unpacked %q", got)
	}
	if got := read(t, npm.calls); got != "lib@26.7.3-stable.1\n" {
		t.Errorf("npm was asked for %q, want the pinned version once", got)
	}
	var shown string
	for i := range progress {
		shown += progress[i].String()
	}
	if !strings.Contains(shown, "[##########]") || strings.ContainsAny(shown, "\r\x1b") {
		t.Errorf("want progress up to the end in plain lines, got %q", shown)
	}
	if _, err := os.Stat(path + ".partial"); err == nil {
		t.Error("the download was left behind")
	}
}

func TestLibraryWithAnotherDigestIsRefused(t *testing.T) {
	pinned := newFakeNPM(t, "the library")
	newFakeNPM(t, "something else")
	path := filepath.Join(t.TempDir(), "libchdb.so")
	wantError(t, engine.Install(t.Context(), "lib", pinned.integrity, pinned.size, path, io.Discard), "integrity")
	if _, err := os.Stat(path); err == nil {
		t.Error("the refused library was installed")
	}
}

func TestWithNoPinnedDigestTheRealNPMChecksTheRegistrys(t *testing.T) {
	must.BeLong(t)
	genuine, integrity := pack(t, "the library")
	swapped, _ := pack(t, "something else")
	for name, served := range map[string][]byte{"genuine": genuine, "swapped": swapped} {
		t.Run(name, func(t *testing.T) {
			registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/lib.tgz" {
					_, _ = w.Write(served)
					return
				}
				fmt.Fprintf(w, `{"name": "lib", "versions": {%[1]q: {"name": "lib", "version": %[1]q, "dist": {"tarball": "http://%s/lib.tgz", "integrity": %q}}}}`,
					"26.7.3-stable.1", r.Host, integrity)
			}))
			defer registry.Close()
			t.Setenv("npm_config_registry", registry.URL)
			t.Setenv("npm_config_noproxy", "127.0.0.1")
			t.Setenv("npm_config_fetch_retries", "0") // it would wait for minutes
			path := filepath.Join(t.TempDir(), "libchdb.so")
			err := engine.Install(t.Context(), "lib", "", 0, path, io.Discard)
			if got, absent := os.ReadFile(path); name == "genuine" && string(got) != "the library" {
				t.Errorf("unpacked %q: %v", got, err)
			} else if name == "swapped" {
				wantError(t, err, "EINTEGRITY")
				wantError(t, absent, "no such file")
			}
		})
	}
}

func TestLibraryErrorsNameTheCauseAndTheSetting(t *testing.T) {
	const flag, variable = "--engine-library", "READBACK_ENGINE_LIBRARY"
	wantError(t, engine.CheckPlatform("plan9/386"), "plan9/386", flag, variable)
	for _, platform := range []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"} {
		must.OK(t, engine.CheckPlatform(platform))
	}
	if err := engine.CheckPlatform(runtime.GOOS + "/" + runtime.GOARCH); err != nil {
		t.Skip(err)
	}

	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	onPath(t, "echo 'npm error code ETIMEDOUT' >&2; exit 1")
	_, err := engine.Library(t.Context(), nil)
	wantError(t, err, "ETIMEDOUT", flag, variable)

	t.Setenv("PATH", t.TempDir())
	_, err = engine.Library(t.Context(), nil)
	wantError(t, err, "npm is not on PATH", flag, variable)
}
