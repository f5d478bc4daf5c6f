package oauth

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-oauth2/oauth2/v4"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/readback/readback"
)

const (
	publicClient = "none"
	// maxClientID leaves a request for consent small enough for the cookie that keeps it through single sign-on.
	maxClientID   = 2000
	maxClientName = 60
)

// A client is what an assistant says of itself. A registered one's id is this, encoded, so registering stores nothing.
// The id needs no signature, since anyone may register anything: only a person's consent gives it any power.
type client struct {
	Name      string   `json:"n,omitempty"`
	Redirects []string `json:"r"`
	// Secret is the hash of a confidential client's secret.
	Secret []byte `json:"s,omitempty"`
	Nonce  string `json:"i"`
}

// plainHost admits no name that could be mistaken for another by its script.
var plainHost = regexp.MustCompile(`^[A-Za-z0-9.:_-]{1,253}$`)

// newClient keeps what may be shown to a person, and the addresses to which a code may be sent.
func newClient(name string, redirects []string) (client, error) {
	words := strings.FieldsFunc(name, func(c rune) bool { return !unicode.IsGraphic(c) || unicode.IsSpace(c) })
	shown := []rune(strings.Join(words, " "))
	c := client{Name: cmp.Or(string(shown[:min(len(shown), maxClientName)]), "Unnamed")}
	c.Redirects = slices.DeleteFunc(slices.Clone(redirects), func(address string) bool { return parseRedirect(address) == nil })
	if len(c.Redirects) == 0 {
		return c, refusal{"invalid_redirect_uri", readback.Malformedf("redirect_uris needs an address that is https, or http on localhost, with no user or fragment")}
	}
	return c, nil
}

// parseRedirect gives nil for an address to which no code may be sent.
func parseRedirect(address string) *url.URL {
	u, err := url.Parse(address)
	if err != nil || !isConfidential(u) || !plainHost.MatchString(u.Hostname()) || u.User != nil || strings.Contains(address, "#") {
		return nil
	}
	return u
}

// returnsTo gives the address if it is one of the client's. On loopback the port may differ, as a program takes any that is free.
func (c client) returnsTo(address string) *url.URL {
	asked := parseRedirect(address)
	if asked == nil || !slices.ContainsFunc(c.Redirects, func(registered string) bool {
		own := parseRedirect(registered)
		return registered == address ||
			isLoopback(own) && own.Scheme == asked.Scheme && own.Hostname() == asked.Hostname() && own.RequestURI() == asked.RequestURI()
	}) {
		return nil
	}
	return asked
}

var errUnknownClient = refusal{"invalid_client", readback.Unauthenticatedf("that client_id is not one that this server gave out; register again")}

func (c client) id() string {
	data, _ := json.Marshal(c) // text and bytes always encode
	return base64.RawURLEncoding.EncodeToString(data)
}

// registered reads an id as strictly as the registration that it stands for.
func registered(id string) (client, error) {
	var stated client
	data, err := base64.RawURLEncoding.DecodeString(id)
	if err != nil || len(id) > maxClientID || json.Unmarshal(data, &stated) != nil {
		return client{}, errUnknownClient
	}
	c, err := newClient(stated.Name, stated.Redirects)
	if err != nil {
		return client{}, errUnknownClient
	}
	c.Secret, c.Nonce = stated.Secret, stated.Nonce
	return c, nil
}

func hashOf(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// metadata is what counts of a registration, or of a client's document.
type metadata struct {
	ID        string   `json:"client_id"`
	Name      string   `json:"client_name"`
	Redirects []string `json:"redirect_uris"`
	Method    string   `json:"token_endpoint_auth_method"`
	Methods   []string `json:"token_endpoint_auth_methods_supported"`
}

func (s *Server) register(w http.ResponseWriter, r *http.Request) error {
	invalid := func(p *readback.Problem) error { return refusal{"invalid_client_metadata", p} }
	var asked metadata
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&asked); err != nil {
		return invalid(readback.Malformedf("a registration is a JSON object of at most %d KiB: %v", readback.Ours(maxBody>>10), err))
	}
	c, err := newClient(asked.Name, asked.Redirects)
	if err != nil {
		return err
	}
	reply := &oauthex.ClientRegistrationResponse{ClientRegistrationMetadata: oauthex.ClientRegistrationMetadata{
		ClientName: c.Name, RedirectURIs: c.Redirects, GrantTypes: grantTypes, ResponseTypes: []string{string(oauth2.Code)},
		TokenEndpointAuthMethod: cmp.Or(asked.Method, publicClient),
	}}
	if !slices.Contains(authMethods, reply.TokenEndpointAuthMethod) {
		return invalid(readback.Malformedf("token_endpoint_auth_method must be one of %v", readback.Ours(authMethods)))
	} else if reply.TokenEndpointAuthMethod != publicClient {
		reply.ClientSecret = rand.Text()
		c.Secret = hashOf(reply.ClientSecret)
	}
	c.Nonce = rand.Text()
	if reply.ClientID = c.id(); len(reply.ClientID) > maxClientID {
		return invalid(readback.Malformedf("redirect_uris is too long; keep it under 1,000 characters in all"))
	}
	return send(w, http.StatusCreated, reply)
}

// authenticateClient gives the id of the client that sent a form, once it has shown its secret if it has one.
func authenticateClient(r *http.Request) (id, secret string, _ error) {
	id, secret = r.FormValue("client_id"), r.FormValue("client_secret")
	if user, password, basic := r.BasicAuth(); basic {
		id, _ = url.QueryUnescape(user) // what cannot be read is empty, and refused for that
		secret = password
	}
	if namesDocument(id) {
		return id, "", nil
	}
	c, err := registered(id)
	if err == nil && len(c.Secret) > 0 && !hmac.Equal(c.Secret, hashOf(secret)) {
		err = refusal{"invalid_client", readback.Unauthenticatedf("the client_secret is missing or wrong")}
	}
	return id, secret, err
}
