package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/readback/readback"
)

const documentTimeout = 10 * time.Second

// namesDocument reports whether a client's id is the address of its Client ID Metadata Document.
func namesDocument(id string) bool { return strings.HasPrefix(id, "https://") }

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// notPublic is what IANA sets apart within the global ranges, besides what package netip knows of.
	notPublic = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/23"), netip.MustParsePrefix("2002::/16"),
	}
)

// mayFetchFrom keeps a stranger's link from making the server call into its own network.
// A server that is itself only on loopback may read a document from there.
func mayFetchFrom(a netip.Addr, local bool) bool {
	a = a.Unmap()
	return local && a.IsLoopback() || a.IsGlobalUnicast() && !a.IsPrivate() && (a.Is4() || globalIPv6.Contains(a)) &&
		!slices.ContainsFunc(notPublic, func(p netip.Prefix) bool { return p.Contains(a) })
}

var errNotPublic = errors.New("its address is not on the public internet")

// documented reads the client whose id is the address of its document, and gives the host that vouches for it.
func documented(ctx context.Context, id string, local bool) (c client, host string, _ error) {
	u := parseRedirect(id)
	if u == nil || len(id) > maxClientID || len(u.Path) < 2 || path.Clean(u.Path) != strings.TrimSuffix(u.Path, "/") {
		return c, "", readback.Malformedf("a client_id that is an address needs a plain path, and no user or fragment")
	}
	m, err := fetchDocument(ctx, id, local)
	switch {
	case err != nil:
		return c, "", readback.Malformedf("the assistant's description at %.200q cannot be read: %v", id, err)
	case m.ID != id:
		return c, "", readback.Malformedf("the description at %.200q is of another client_id", id)
	case cmp.Or(m.Method, publicClient) != publicClient && !slices.Contains(m.Methods, publicClient):
		return c, "", readback.Malformedf("the description at %.200q needs the token_endpoint_auth_method none", id)
	}
	c, err = newClient(m.Name, m.Redirects)
	return c, u.Hostname(), err
}

func fetchDocument(ctx context.Context, address string, local bool) (m metadata, _ error) {
	// The address is checked as it is dialled, so a name cannot change its answer in between. A proxy would hide it.
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		if to, err := netip.ParseAddrPort(address); err != nil || !mayFetchFrom(to.Addr(), local) {
			return errNotPublic
		}
		return nil
	}}
	ctx, cancel := context.WithTimeout(ctx, documentTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return m, err
	}
	request.Header.Set("Accept", "application/json")
	transport := http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: maxBody}
	response, err := transport.RoundTrip(request) // follows no redirect
	if errors.Is(err, errNotPublic) {
		return m, errNotPublic
	} else if err != nil {
		return m, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return m, fmt.Errorf("it answered with the status %d", response.StatusCode)
	}
	if json.NewDecoder(io.LimitReader(response.Body, maxBody)).Decode(&m) != nil {
		return m, fmt.Errorf("it is not a JSON object of at most %d KiB", maxBody>>10)
	}
	return m, nil
}
