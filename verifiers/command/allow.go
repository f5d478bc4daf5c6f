package command

import (
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/readback/readback/internal/sandbox"
)

// IsRemote reports whether a place where commands are allowed is a remote's address. Any other is a folder.
func IsRemote(place string) bool {
	_, ok := remote(place)
	return ok
}

// remote gives an address as a path, if a server could read it in only one way.
func remote(address string) (string, bool) {
	u, err := url.Parse(strings.TrimSuffix(address, "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil ||
		strings.ContainsAny(address, `?#%;\`) || u.Path != "" && path.Clean(u.Path) != u.Path {
		return "", false
	}
	return "/" + u.Scheme + "/" + strings.ToLower(u.Host) + strings.TrimSuffix(u.Path, ".git"), true
}

// allows reports whether a location, which is a folder with no links in its path or a remote, is at or under one of the places.
func allows(places []string, location string) bool {
	address, isRemote := remote(location)
	return slices.ContainsFunc(places, func(place string) bool {
		if above, ok := remote(place); ok {
			return isRemote && sandbox.Within(above, address)
		}
		dir, err := filepath.Abs(place)
		if err == nil {
			dir, err = filepath.EvalSymlinks(dir)
		}
		return err == nil && place != "" && filepath.IsAbs(location) && sandbox.Within(dir, location)
	})
}
