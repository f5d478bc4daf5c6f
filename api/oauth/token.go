package oauth

import (
	"net/http"
	"strings"

	"github.com/go-oauth2/oauth2/v4"
	oautherrors "github.com/go-oauth2/oauth2/v4/errors"
	"github.com/go-oauth2/oauth2/v4/models"
	pkce "golang.org/x/oauth2"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service"
)

func readForm(w http.ResponseWriter, r *http.Request) error {
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	if err := r.ParseForm(); err != nil {
		return readback.Malformedf("the body must be a form of at most %d KiB: %v", readback.Ours(maxBody>>10), err)
	}
	r.Form = r.PostForm // a secret does not belong in an address
	return nil
}

func (s *Server) token(w http.ResponseWriter, r *http.Request) error {
	if err := readForm(w, r); err != nil {
		return err
	}
	grant, asked, err := s.protocol.ValidationTokenRequest(r)
	if err != nil {
		return worded(err)
	}
	if err := s.checkResource(r); err != nil {
		return err
	}
	var got service.Credentials
	switch grant {
	case oauth2.AuthorizationCode:
		shown := binding(asked.ClientID, asked.RedirectURI, pkce.S256ChallengeFromVerifier(asked.CodeVerifier))
		got, err = s.service.Ledger.Redeem(r.Context(), asked.Code, shown, asked.ClientID)
	case oauth2.Refreshing:
		got, err = s.service.Ledger.Refresh(r.Context(), asked.Refresh, asked.ClientID)
	default:
		return worded(oautherrors.ErrUnsupportedGrantType)
	}
	if err != nil {
		// On invalid_grant a client throws its tokens away, which an outage must not make it do.
		problem := s.service.Problem(err)
		if problem.Temporary() {
			return problem
		}
		return refusal{"invalid_grant", readback.Malformedf("%s", problem.Detail).Worded(problem.Wording)}
	}
	var tools []string
	for _, tool := range got.Token.Tools {
		tools = append(tools, string(tool))
	}
	return send(w, http.StatusOK, s.protocol.GetTokenData(&models.Token{
		Access: got.Access, AccessExpiresIn: service.AccessLifetime, Refresh: got.Refresh, Scope: strings.Join(tools, " "),
	}))
}

// revoke lets an assistant end its own connection.
func (s *Server) revoke(w http.ResponseWriter, r *http.Request) error {
	if err := readForm(w, r); err != nil {
		return err
	}
	id, _, err := authenticateClient(r)
	if err != nil {
		return err
	}
	if r.FormValue("token") == "" {
		return readback.Malformedf("token is missing")
	}
	if err := s.service.Ledger.Surrender(r.Context(), r.FormValue("token"), id); err != nil {
		return err
	}
	return send(w, http.StatusOK, struct{}{})
}
