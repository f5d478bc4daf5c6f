package datadir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/adrg/xdg"
)

const urlFile = "url"

// running has a file for each server that this user has started, holding its folder's path.
func running() Dir { return Dir(filepath.Join(xdg.StateHome, "readback", "servers")) }

// Announce lets this user's other commands find the server, until withdraw is called.
func (d Dir) Announce(url string) (withdraw func(), err error) {
	name := fmt.Sprintf("%.8x", sha256.Sum256([]byte(d)))
	err = errors.Join(d.Write(urlFile, []byte(url)), running().Write(name, []byte(d)))
	return func() { _ = os.Remove(running().Path(name)) }, err // a leftover is ignored, as its lock is free
}

// Local is a server that is running on this machine.
type Local struct {
	Dir Dir
	URL string
}

// Token reads the server's admin token.
func (l Local) Token() (string, error) {
	token, err := os.ReadFile(l.Dir.Path(AdminToken))
	return strings.TrimSpace(string(token)), err
}

// Find gives the running server that has this folder and this URL, where an empty one matches any.
func Find(dir, url string) (Local, error) {
	dirs := []string{dir}
	if dir == "" {
		dirs = Known()
	}
	var found []Local
	for _, dir := range dirs {
		if local, live := Dir(dir).local(); live && (url == "" || sameServer(url, local.URL)) {
			found = append(found, local)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		var choices strings.Builder
		for _, l := range found {
			fmt.Fprintf(&choices, "\n  --data %s   (%s)", l.Dir, l.URL)
		}
		return Local{}, fmt.Errorf("%d servers are running here; choose one with:%s", len(found), choices.String())
	case url != "":
		return Local{}, fmt.Errorf("%s needs a token: give --token or set READBACK_TOKEN", url)
	case dir != "":
		return Local{}, idleFolder(dir)
	}
	return Local{}, ErrNoServer
}

// ErrNoServer means that this user has no server running.
var ErrNoServer = errors.New("no server is running here; start one with `readback serve`, or name one with --url and --token")

// idleFolder is [ErrNoServer] for one folder.
type idleFolder string

func (d idleFolder) Error() string {
	return fmt.Sprintf("no server is running on %s; start one with `readback serve --data %[1]s`", string(d))
}

func (idleFolder) Unwrap() error { return ErrNoServer }

func sameServer(given, announced string) bool {
	return strings.Replace(strings.TrimRight(given, "/"), "//localhost:", "//127.0.0.1:", 1) == announced
}

// Known gives the default folder, and those of the servers that this user has started and not stopped.
func Known() []string {
	dirs := []string{Default()}
	files, _ := os.ReadDir(string(running())) // no folder means no servers
	for _, file := range files {
		if dir, err := os.ReadFile(running().Path(file.Name())); err == nil && !slices.Contains(dirs, string(dir)) {
			dirs = append(dirs, string(dir))
		}
	}
	return dirs
}

// local reports a server only while it holds its lock, so its token never goes to whoever has its port next.
func (d Dir) local() (Local, bool) {
	url, err := os.ReadFile(d.Path(urlFile))
	if err != nil {
		return Local{}, false
	}
	return Local{Dir: d, URL: string(url)}, d.InUse()
}
