package prov

import (
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"
)

// SourceNode names the source at a location. A web address has one name, however it is spelt.
func SourceNode(location string) NodeID {
	return KindSource.Node(canonicalURL(BareLocation(location)))
}

// BareLocation leaves out a URL's credentials, fragment and query, which differ from run to run and may hold a secret.
func BareLocation(location string) string {
	scheme, rest, isURL := strings.Cut(location, "://")
	if !isURL {
		return location
	}
	if i := strings.IndexAny(rest, "?#"); i >= 0 {
		rest = rest[:i]
	}
	host, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + rest[strings.LastIndex(host, "@")+1:]
}

var (
	webAddress  = regexp.MustCompile(`(?is)^(https?://[^/]*)(.*)$`)
	defaultPort = regexp.MustCompile(`^(?:(http://.*):80|(https://.*):443)$`)
	// keptEscape matches those of control characters, a space, and # % / ?, which would read differently if decoded.
	keptEscape = regexp.MustCompile(`(?i)%([01][0-9a-f]|2[035f]|[37]f)`)
)

// canonicalURL must agree with the migration that respells stored sources.
func canonicalURL(location string) string {
	if isPlain(location) {
		return location
	}
	parts := webAddress.FindStringSubmatch(location)
	if parts == nil {
		return location
	}
	origin, path := defaultPort.ReplaceAllString(strings.ToLower(parts[1]), "$1$2"), parts[2]
	if decoded, err := url.PathUnescape(keptEscape.ReplaceAllString(path, "%25$1")); err == nil && utf8.ValidString(decoded) {
		path = decoded
	}
	return origin + strings.ReplaceAll(path, " ", "%20")
}

// isPlain reports an address that has nothing to respell, as most have. It spares them the regular expressions.
func isPlain(location string) bool {
	scheme, rest, _ := strings.Cut(location, "://")
	host, _, _ := strings.Cut(rest, "/")
	return (scheme == "http" || scheme == "https") && !strings.ContainsAny(rest, "% ") &&
		host == strings.ToLower(host) && !strings.HasSuffix(host, ":80") && !strings.HasSuffix(host, ":443")
}
