package verifiers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/mcp"
	"github.com/readback/readback/verifiers/tool"
	"github.com/readback/readback/verifiers/webmcp"
)

// Discover lists the tools of an MCP server or else of a page, and calls none. A header is
// only for a server, and a login only for a page, which may also load from origins.
func (v *Verifier) Discover(ctx context.Context, address string, header http.Header, login string, origins []string) (tool.Offer, error) {
	offer := tool.Offer{Rung: mcp.Rung.Name, URL: address, Login: login, Secrets: map[string]string{}}
	target, err := url.Parse(address)
	if err != nil || target.Scheme != "http" && target.Scheme != "https" || target.Host == "" || target.User != nil {
		return offer, errors.New("the address must start with https:// or http://, and hold no password")
	}
	isPage := login != "" || len(origins) > 0
	if isPage && len(header) > 0 {
		return offer, errors.New("a header is for an MCP server, and a login or an origin is for a page; give one kind")
	}
	for name := range header {
		offer.Secrets[name] = strings.ToUpper(tool.Identifier(name))
	}
	var asServer, asPage error
	if !isPage {
		if offer.Tools, err = v.readers[mcp.Rung.Name].(*mcp.Reader).Tools(ctx, target, header); err != nil {
			asServer = fmt.Errorf("as an MCP server: %w", err)
		}
	}
	if isPage || asServer != nil && len(header) == 0 {
		offer.Rung, offer.Origins = webmcp.Rung.Name, origins
		confines := webpage.Confines{Login: login, Origins: append([]string{webpage.OriginOf(target)}, origins...)}
		if offer.Tools, err = v.readers[webmcp.Rung.Name].(*webmcp.Reader).Tools(ctx, target, confines); err != nil {
			asPage = fmt.Errorf("as a page: %w", err)
		}
	}
	if len(offer.Tools) == 0 {
		return offer, errors.Join(fmt.Errorf("no tools were found at %s", target.Host), asServer, asPage)
	}
	return offer, nil
}
