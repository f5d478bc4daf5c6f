// Package oauth lets an assistant get a token for /mcp, as MCP's authorization specification describes.
//
// A client registers (clients.go) or names a document about itself (documents.go), and sends a person to the
// dashboard's consent page, which calls [Server.Ask] and [Server.Allow] (consent.go). It then trades the code
// for a narrowed token's secrets (token.go). Nothing is stored until the person has consented.
package oauth

import (
	"encoding/json"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/go-oauth2/oauth2/v4"
	"github.com/go-oauth2/oauth2/v4/server"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service"
)

// The paths that other packages serve.
const (
	ResourcePath = "/mcp"
	ConsentPath  = "/connect"
)

const (
	resourceMetadataPath = "/.well-known/oauth-protected-resource"
	serverMetadataPath   = "/.well-known/oauth-authorization-server"
	registerPath         = "/oauth/register"
	tokenPath            = "/oauth/token"
	revokePath           = "/oauth/revoke"

	// maxBody bounds a registration, a client's document and a form.
	maxBody = 32 << 10
)

var (
	grantTypes  = []string{string(oauth2.AuthorizationCode), string(oauth2.Refreshing)}
	authMethods = []string{publicClient, "client_secret_basic", "client_secret_post"}
)

// Server is the authorization server.
type Server struct {
	service        *service.Service
	publicURL, url string
	protocol       *server.Server
}

// New makes the authorization server of a Readback that listens at listenURL. The public URL may be empty.
func New(s *service.Service, publicURL, listenURL string) *Server {
	// No manager: its store cannot spend a code and issue a token in one step, as the ledger does.
	protocol := server.NewServer(&server.Config{
		TokenType: "Bearer", ForcePKCE: true,
		AllowedResponseTypes:        []oauth2.ResponseType{oauth2.Code},
		AllowedCodeChallengeMethods: []oauth2.CodeChallengeMethod{oauth2.CodeChallengeS256},
	}, nil)
	protocol.ClientInfoHandler = authenticateClient
	return &Server{service: s, publicURL: publicURL, url: listenURL, protocol: protocol}
}

// Routes gives the handler of each endpoint, by "METHOD PATH". An error is a refusal that is yet to be written, with [Server.Refuse].
func (s *Server) Routes() map[string]func(http.ResponseWriter, *http.Request) error {
	return map[string]func(http.ResponseWriter, *http.Request) error{
		"GET " + resourceMetadataPath:                s.describeResource,
		"GET " + resourceMetadataPath + ResourcePath: s.describeResource,
		"GET " + serverMetadataPath:                  s.describeServer,
		"POST " + registerPath:                       s.register,
		"POST " + tokenPath:                          s.token,
		"POST " + revokePath:                         s.revoke,
	}
}

// issuer is this server's address, which a client compares with the one that it was given. A request's own host
// is believed only where a stranger's DNS cannot have led it here: on loopback, or under our certificate.
func (s *Server) issuer(r *http.Request) string {
	switch {
	case s.publicURL != "":
		return s.publicURL
	case r.TLS != nil:
		return "https://" + strings.ToLower(r.Host)
	case isLoopback(&url.URL{Host: r.Host}):
		return "http://" + strings.ToLower(r.Host)
	}
	return s.url
}

func isLoopback(u *url.URL) bool {
	address, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address
	return address.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost")
}

// isConfidential reports whether nobody on the network can read what is sent to the address.
func isConfidential(u *url.URL) bool {
	return u.Scheme == "https" && u.Hostname() != "" || u.Scheme == "http" && isLoopback(u)
}

// requireTLS keeps a person from being led through a sign-in that anyone could read.
func (s *Server) requireTLS(r *http.Request) error {
	if u, err := url.Parse(s.issuer(r)); err != nil || !isConfidential(u) {
		return readback.NotFoundf("OAuth needs HTTPS, except on localhost; start the server with an https --public-url, or use a token")
	}
	return nil
}

// CheckOrigin refuses a request that a page of another site has sent.
func (s *Server) CheckOrigin(r *http.Request) error {
	for _, origin := range r.Header.Values("Origin") {
		if !strings.EqualFold(origin, s.issuer(r)) {
			return readback.Forbiddenf("pages of the origin %.200q may not call this endpoint", origin)
		}
	}
	return nil
}

// Challenge is the WWW-Authenticate header that tells a client where to begin.
func (s *Server) Challenge(r *http.Request) string {
	challenge := `Bearer resource_metadata="` + s.issuer(r) + resourceMetadataPath + ResourcePath + `"`
	if r.Header.Get("Authorization") != "" {
		challenge += `, error="invalid_token"`
	}
	return challenge
}

// checkResource refuses to make a token for another server. Clients of MCP's first OAuth revision name none.
func (s *Server) checkResource(r *http.Request) error {
	for _, resource := range r.Form["resource"] {
		if !strings.EqualFold(strings.TrimSuffix(strings.TrimSuffix(resource, "/"), ResourcePath), s.issuer(r)) {
			return refusal{"invalid_target", readback.Malformedf(
				"this server's tokens are for %s, not %.200q; if that is its address, start it with --public-url", s.issuer(r)+ResourcePath, resource)}
		}
	}
	return nil
}

func (s *Server) describeResource(w http.ResponseWriter, r *http.Request) error {
	if err := s.requireTLS(r); err != nil {
		return err
	}
	return send(w, http.StatusOK, oauthex.ProtectedResourceMetadata{
		Resource: s.issuer(r) + ResourcePath, ResourceName: "Readback",
		AuthorizationServers: []string{s.issuer(r)}, BearerMethodsSupported: []string{"header"},
	})
}

func (s *Server) describeServer(w http.ResponseWriter, r *http.Request) error {
	if err := s.requireTLS(r); err != nil {
		return err
	}
	issuer := s.issuer(r)
	return send(w, http.StatusOK, struct {
		oauthex.AuthServerMeta
		// There are no keys, and clients refuse the empty address that would be written for them.
		JWKSURI string `json:"jwks_uri,omitempty"`
	}{AuthServerMeta: oauthex.AuthServerMeta{
		Issuer: issuer, AuthorizationEndpoint: issuer + ConsentPath, TokenEndpoint: issuer + tokenPath,
		RegistrationEndpoint: issuer + registerPath, RevocationEndpoint: issuer + revokePath,
		ResponseTypesSupported: []string{string(oauth2.Code)}, ResponseModesSupported: []string{"query"}, GrantTypesSupported: grantTypes,
		TokenEndpointAuthMethodsSupported: authMethods, RevocationEndpointAuthMethodsSupported: authMethods,
		CodeChallengeMethodsSupported:     []string{string(oauth2.CodeChallengeS256)},
		ClientIDMetadataDocumentSupported: true, AuthorizationResponseIssParameterSupported: true,
	}})
}

func send(w http.ResponseWriter, status int, v any) error {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // fails only when the reader has left
	return nil
}
