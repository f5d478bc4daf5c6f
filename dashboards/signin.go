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
	"github.com/readback/readback/internal/service/sessions"
)

const (
	sessionCookie   = "readback_session"
	attemptCookie   = "readback_oidc"
	attemptLifetime = 10 * time.Minute
	linkPath        = "/sign-in/link"
)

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

func (d *Dashboard) session(r *http.Request) string { return d.cookieValue(r, sessionCookie) }

func (d *Dashboard) signInPage(w http.ResponseWriter, r *http.Request) error {
	return d.offerSignIn(w, r, r.FormValue("next"), nil)
}

// offerSignIn shows the form, with why the last try was refused, if it was.
func (d *Dashboard) offerSignIn(w http.ResponseWriter, r *http.Request, next string, refusal error) error {
	p, form := page{Title: "Sign in"}, signInForm{Next: nextPage(next), OIDC: d.sessions.OIDC.Issuer != ""}
	if refusal != nil {
		problem := d.service.Problem(refusal)
		p.Status, form.Refusal = problem.Status, problem.Detail
	}
	return d.render(w, r, readback.Token{}, p, signInView(form))
}

func (d *Dashboard) signInByToken(w http.ResponseWriter, r *http.Request) error {
	who, err := d.sessions.ByToken(r.Context(), strings.TrimSpace(r.PostFormValue("token")))
	return d.signIn(w, r, r.PostFormValue("next"), who, err)
}

// Link gives an address that signs one browser in as the token with this secret, if it is opened soon.
func (d *Dashboard) Link(ctx context.Context, secret string) (string, error) {
	code, err := d.sessions.NewLink(ctx, secret)
	if err != nil {
		return "", err
	}
	return d.url + linkPath + "?code=" + code, nil
}

func (d *Dashboard) signInByLink(w http.ResponseWriter, r *http.Request) error {
	if r.Method == http.MethodHead { // a link checker must not use it up
		return nil
	}
	who, err := d.sessions.ByLink(r.Context(), r.FormValue("code"))
	if errors.Is(err, sessions.ErrLinkSpent) {
		if _, err := d.sessions.Who(r.Context(), d.session(r)); err == nil {
			return seeOther(w, r, "/")
		}
	}
	return d.signIn(w, r, "/", who, err)
}

func (d *Dashboard) sendToProvider(w http.ResponseWriter, r *http.Request) error {
	next := nextPage(r.FormValue("next"))
	address, attempt, err := d.sessions.BeginOIDC(r.Context())
	if err != nil {
		return d.offerSignIn(w, r, next, err)
	}
	attempt.Set("next", next)
	http.SetCookie(w, d.cookie(r, attemptCookie, attempt.Encode(), attemptLifetime))
	return seeOther(w, r, address)
}

func (d *Dashboard) returnFromProvider(w http.ResponseWriter, r *http.Request) error {
	attempt, _ := url.ParseQuery(d.cookieValue(r, attemptCookie)) // what cannot be read is missing, and refused for that
	http.SetCookie(w, d.cookie(r, attemptCookie, "", -time.Second))
	who, err := d.sessions.ByOIDC(r.Context(), attempt, r.Form)
	return d.signIn(w, r, attempt.Get("next"), who, err)
}

// signIn starts a session, or shows the form again with the refusal.
func (d *Dashboard) signIn(w http.ResponseWriter, r *http.Request, next string, who sessions.Identity, refusal error) error {
	if refusal != nil {
		return d.offerSignIn(w, r, next, refusal)
	}
	session, err := d.sessions.Start(r.Context(), who, d.session(r))
	if err != nil {
		return err
	}
	http.SetCookie(w, d.cookie(r, sessionCookie, session, sessions.Lifetime))
	return seeOther(w, r, nextPage(next))
}

func (d *Dashboard) signOut(w http.ResponseWriter, r *http.Request, _ readback.Token) error {
	if err := d.sessions.End(r.Context(), d.session(r)); err != nil {
		return err
	}
	http.SetCookie(w, d.cookie(r, sessionCookie, "", -time.Second))
	return seeOther(w, r, "/sign-in")
}
