package dashboards

import (
	"context"
	"errors"
	"net/http"

	"github.com/readback/readback"
)

const linkPath = "/sign-in/link"

// Link gives an address that signs one browser in as the token with this secret, if it is opened soon.
func (d *Dashboard) Link(ctx context.Context, secret string) (string, error) {
	token, err := d.service.Ledger.Authenticate(ctx, secret)
	if err != nil {
		return "", err
	}
	code, err := d.sessions.issue(ctx, linkPass, holder{Token: token.Name})
	return d.url + linkPath + "?code=" + code, err
}

func (d *Dashboard) signInByLink(w http.ResponseWriter, r *http.Request) error {
	if r.Method == http.MethodHead { // a link checker must not use it up
		return nil
	}
	h, err := d.sessions.take(r.Context(), linkPass, r.FormValue("code"))
	if err == nil {
		return d.startSession(w, r, h, "/")
	} else if !errors.Is(err, errSignedOut) {
		return err
	}
	if _, err := d.whoIs(r); err == nil {
		return seeOther(w, r, "/")
	}
	return d.offerSignIn(w, r, "/", readback.Problemf(http.StatusUnauthorized,
		"that link has been used, or is more than %.0f minutes old; sign in with a token", linkPass.lifetime.Minutes()))
}
