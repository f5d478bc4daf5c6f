package oauth

import (
	"errors"
	"net/http"
	"strings"

	oautherrors "github.com/go-oauth2/oauth2/v4/errors"

	"github.com/readback/readback"
)

// A refusal is a problem with the code that OAuth has for it.
type refusal struct {
	code string
	*readback.Problem
}

func (r refusal) Unwrap() error { return r.Problem }

// worded makes a refusal of an error of the protocol's library, and leaves any other as it is.
func worded(err error) error {
	if description, ours := oautherrors.Descriptions[err]; ours {
		return refusal{err.Error(), readback.Malformedf("%s", readback.Ours(description))}
	}
	return err
}

// Refuse writes an error in OAuth's form, and gives it as a problem.
func (s *Server) Refuse(w http.ResponseWriter, err error) *readback.Problem {
	problem, code := s.service.Problem(err), "invalid_request"
	if r, ok := errors.AsType[refusal](err); ok {
		code = r.code
	} else if problem.Temporary() {
		code = "temporarily_unavailable"
		w.Header().Set("Retry-After", "1")
	}
	if problem.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="Readback"`)
	}
	// RFC 6749 allows a description only printable ASCII, without quotation marks and backslashes.
	description := strings.Map(func(c rune) rune {
		switch {
		case c == '"':
			return '\''
		case c < ' ' || c > '~' || c == '\\':
			return '?'
		}
		return c
	}, problem.Detail)
	_ = send(w, problem.Status, map[string]string{"error": code, "error_description": description})
	return problem
}
