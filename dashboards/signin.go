package dashboards

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service/authority"
)

const sessionCookie = "readback_session"

// signInForm is what the sign-in page shows.
type signInForm struct {
	Next, Refusal string
	OIDC          bool
}

// localPath matches what no browser reads as another site's address.
var localPath = regexp.MustCompile(`^/([^/\\\x00-\x20][^\\\x00-\x20]*)?$`)

// nextPage is where the person was going, if that is one of our pages.
func nextPage(next string) string {
	if !localPath.MatchString(next) {
		return "/"
	}
	return next
}

func sendToSignIn(w http.ResponseWriter, r *http.Request) {
	target := "/sign-in"
	if next := r.URL.RequestURI(); r.Method == http.MethodGet && next != "/" {
		target += "?next=" + url.QueryEscape(next)
	}
	http.Redirect(w, r, target, http.StatusSeeOther)
}

// cookie is Lax, not Strict, so that a link in a notification opens signed in. No GET changes a record.
// Under https its name has the prefix that stops a neighbouring host from planting one.
func (d *Dashboard) cookie(r *http.Request, name, value string, lifetime time.Duration) *http.Cookie {
	secure := r.TLS != nil || strings.HasPrefix(strings.ToLower(d.url), "https:") || r.Header.Get("X-Forwarded-Proto") == "https"
	if secure {
		name = "__Host-" + name
	}
	return &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode,
	}
}

func (d *Dashboard) cookieValue(r *http.Request, name string) string {
	cookie, err := r.Cookie(d.cookie(r, name, "", 0).Name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// whoIs gives the signed-in person, or errSignedOut. A handler that streams calls it again as it goes.
func (d *Dashboard) whoIs(r *http.Request) (readback.Token, error) {
	h, _, err := d.sessions.find(r.Context(), sessionPass, d.cookieValue(r, sessionCookie))
	if err != nil {
		return readback.Token{}, err
	}
	by, err := d.admit(r.Context(), h)
	if isRefusal(err) {
		err = errSignedOut
	}
	return by, err
}

// admit gives the token that a holder acts as, if it may see the dashboard.
func (d *Dashboard) admit(ctx context.Context, h holder) (by readback.Token, err error) {
	if h.Person == nil {
		by, err = d.service.Ledger.Token(ctx, h.Token)
	} else if by, err = d.provider.token(*h.Person); err == nil {
		by, err = d.service.Ledger.AdmitPerson(ctx, by, d.sessions.began(h))
	}
	if err != nil {
		return readback.Token{}, err
	}
	if err := authority.RequireWhole(by); err != nil {
		return readback.Token{}, err
	}
	if !authority.Can(by, authority.ReadAll) {
		return readback.Token{}, readback.Problemf(http.StatusForbidden, "the dashboard is for reviewers and admins, and %q has the role %s", by.Name, by.Role)
	}
	d.service.Activity.Used(by)
	return by, nil
}

// isRefusal tells a bad credential from a fault, which must not sign anyone out.
func isRefusal(err error) bool {
	problem, ok := errors.AsType[*readback.Problem](err)
	return ok && (problem.Status == http.StatusUnauthorized || problem.Status == http.StatusForbidden)
}

func (d *Dashboard) signInPage(w http.ResponseWriter, r *http.Request) error {
	return d.offerSignIn(w, r, r.FormValue("next"), nil)
}

// offerSignIn shows the form, with why the last try was refused, if it was.
func (d *Dashboard) offerSignIn(w http.ResponseWriter, r *http.Request, next string, refusal error) error {
	p, form := page{Title: "Sign in"}, signInForm{Next: nextPage(next), OIDC: d.provider.Issuer != ""}
	if refusal != nil {
		problem := d.service.Problem(refusal)
		p.Status, form.Refusal = problem.Status, problem.Detail
	}
	return d.render(w, r, readback.Token{}, p, signInView(form))
}

func (d *Dashboard) signInByToken(w http.ResponseWriter, r *http.Request) error {
	next := r.PostFormValue("next")
	token, err := d.service.Ledger.Authenticate(r.Context(), strings.TrimSpace(r.PostFormValue("token")))
	if err != nil {
		return d.offerSignIn(w, r, next, err)
	}
	return d.startSession(w, r, holder{Token: token.Name}, next)
}

func (d *Dashboard) startSession(w http.ResponseWriter, r *http.Request, h holder, next string) error {
	if _, err := d.admit(r.Context(), h); err != nil {
		return d.offerSignIn(w, r, next, err)
	}
	if err := d.endSession(r); err != nil {
		return err
	}
	secret, err := d.sessions.issue(r.Context(), sessionPass, h)
	if err != nil {
		return err
	}
	http.SetCookie(w, d.cookie(r, sessionCookie, secret, sessionPass.lifetime))
	return seeOther(w, r, nextPage(next))
}

func (d *Dashboard) endSession(r *http.Request) error {
	if _, err := d.sessions.take(r.Context(), sessionPass, d.cookieValue(r, sessionCookie)); !errors.Is(err, errSignedOut) {
		return err
	}
	return nil
}

func (d *Dashboard) signOut(w http.ResponseWriter, r *http.Request, _ readback.Token) error {
	if err := d.endSession(r); err != nil {
		return err
	}
	http.SetCookie(w, d.cookie(r, sessionCookie, "", -time.Second))
	return seeOther(w, r, "/sign-in")
}
