package oauth

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-oauth2/oauth2/v4/server"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service"
)

// A Request is an assistant's sound request for a person's consent.
type Request struct {
	// Client is what the assistant calls itself. Publisher is the host that says so, or empty if only the assistant does.
	Client, Publisher string
	// Host is where the answer goes. Local is set if that is the person's own machine, where any program may be listening.
	Host  string
	Local bool

	issuer string
	asked  *server.AuthorizeRequest
}

// Ask reads a request for consent from a parsed form. Call it only for a signed-in person, as it may fetch the client's document.
// Its errors are for that person: to send them to an address that a stranger registered would make an open redirect.
func (s *Server) Ask(r *http.Request) (request Request, err error) {
	if err := s.requireTLS(r); err != nil {
		return request, err
	}
	request.issuer = s.issuer(r)
	if request.asked, err = s.protocol.ValidationAuthorizeRequest(r); err != nil {
		return request, readback.Malformedf("the assistant's request needs a client_id, response_type=code and an S256 code_challenge (%v)", worded(err))
	}
	if err := s.checkResource(r); err != nil {
		return request, err
	}
	var c client
	if id := request.asked.ClientID; namesDocument(id) {
		own, _ := url.Parse(request.issuer) // requireTLS has read it
		c, request.Publisher, err = documented(r.Context(), id, isLoopback(own) && r.TLS == nil)
	} else {
		c, err = registered(id)
	}
	if err != nil {
		return request, readback.Malformedf("%v", err)
	}
	back := c.returnsTo(request.asked.RedirectURI)
	if back == nil {
		return request, readback.Malformedf("the redirect_uri %.200q is not one that the assistant registered", request.asked.RedirectURI)
	}
	request.Client, request.Host, request.Local = c.Name, back.Hostname(), isLoopback(back)
	return request, nil
}

// Allow makes the connection, and gives the address that takes its code to the assistant.
func (s *Server) Allow(ctx context.Context, by readback.Token, request Request, role readback.Role, scope readback.Scope) (string, error) {
	asked := request.asked
	code, err := s.service.Connect(ctx, by, service.Consent{Client: request.Client, Host: request.Host, Role: role, Scope: scope},
		binding(asked.ClientID, asked.RedirectURI, asked.CodeChallenge))
	if err != nil {
		return "", err
	}
	return s.protocol.GetRedirectURI(asked, map[string]any{"code": code, "iss": request.issuer})
}

// Deny gives the address that tells the assistant no.
func (s *Server) Deny(request Request) (string, error) {
	return s.protocol.GetRedirectURI(request.asked, map[string]any{"error": "access_denied", "iss": request.issuer})
}

// binding is what a client must show again with its code.
func binding(clientID, redirect, challenge string) string {
	return fmt.Sprintf("%q %q %q", clientID, redirect, strings.TrimRight(challenge, "="))
}
