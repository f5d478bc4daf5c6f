// Package dashboards is Readback's web pages. Start at routes.go.
//
// A page calls the operations of package service as the signed-in person, so it
// can show nothing that the API would refuse them. Package ui has the parts
// that pages share, and static/shell.css their styles.
package dashboards

import (
	"errors"
	"net/http"
	"strings"

	"github.com/a-h/templ"

	"github.com/readback/readback"
	"github.com/readback/readback/api/oauth"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/internal/service/admission"
	"github.com/readback/readback/internal/service/sessions"
)

const (
	// maxForm leaves room for a contract at its limit, with every byte escaped.
	maxForm = 4 << 20

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// Config is a dashboard's settings.
type Config struct {
	Service  *service.Service
	Sessions *sessions.Store
	OAuth    *oauth.Server
	// SecureURL is where verifiers reach this server, if it speaks TLS.
	SecureURL string
}

// Dashboard serves the pages.
type Dashboard struct {
	service   *service.Service
	url       string
	secureURL string
	sessions  *sessions.Store
	oauth     *oauth.Server
	mux       *http.ServeMux
}

// A route's handler acts as the signed-in person, and a POST's form is already parsed.
// If it returns an error it must have written nothing, as the error becomes the page.
type route struct {
	pattern string
	handle  func(w http.ResponseWriter, r *http.Request, by readback.Token) error
}

// New makes a dashboard.
func New(config Config) *Dashboard {
	d := &Dashboard{
		service: config.Service, sessions: config.Sessions, oauth: config.OAuth, mux: http.NewServeMux(),
		url: config.Sessions.URL, secureURL: strings.TrimSuffix(config.SecureURL, "/"),
	}
	for _, route := range append(d.routes(), route{"/", noSuchPage}) {
		d.mux.Handle(route.pattern, d.signedIn(route))
	}
	d.mux.Handle("GET /static/{file}", d.public(serveStatic))
	d.mux.Handle("GET /sign-in", d.public(d.signInPage))
	d.mux.Handle("POST /sign-in", d.public(d.signInByToken))
	d.mux.Handle("GET "+linkPath, d.public(d.signInByLink))
	if d.sessions.OIDC.Issuer != "" {
		d.mux.Handle("GET /sign-in/oidc", d.public(d.sendToProvider))
		d.mux.Handle("GET "+sessions.CallbackPath, d.public(d.returnFromProvider))
	}
	return d
}

func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	r.Body = admission.Hold(r.Context(), admission.Forms, http.MaxBytesReader(w, r.Body, maxForm), min(r.ContentLength, maxForm))
	d.mux.ServeHTTP(w, r)
}

// public serves a handler to anyone.
func (d *Dashboard) public(handle func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := acceptForm(r)
		if err == nil {
			err = handle(w, r)
		}
		if err != nil {
			d.fail(w, r, readback.Token{}, err)
		}
	})
}

func (d *Dashboard) signedIn(route route) http.Handler {
	return d.public(func(w http.ResponseWriter, r *http.Request) error {
		by, err := d.sessions.Who(r.Context(), d.session(r))
		switch signedOut := errors.Is(err, sessions.ErrSignedOut); {
		case signedOut && postedNote(r) != "":
			return errSessionEnded
		case signedOut:
			sendToSignIn(w, r)
			return nil
		case err != nil:
			return err
		}
		if err := route.handle(w, r, by); err != nil {
			d.fail(w, r, by, err)
		}
		return nil
	})
}

func acceptForm(r *http.Request) error {
	if new(http.CrossOriginProtection).Check(r) != nil {
		return readback.Problemf(http.StatusForbidden, "that form was sent from another site, so nothing was changed")
	}
	err := r.ParseForm()
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return readback.Problemf(http.StatusRequestEntityTooLarge, "a form may hold at most %d MiB", maxForm>>20)
	} else if noRoom, refused := errors.AsType[*readback.Problem](err); refused {
		return noRoom
	} else if err != nil {
		return readback.Problemf(http.StatusBadRequest, "the address or the form cannot be read: %v", err)
	}
	return nil
}

// page is what the layout needs to know of a page.
type page struct {
	Title string
	// Section is the path of the navigation entry to mark, such as "/runs".
	Section string
	// Assets names the page's own .css and .js files in static.
	Assets []string
	// Status is 200 unless set.
	Status int
}

// render sends body inside the layout, whole or not at all.
func (d *Dashboard) render(w http.ResponseWriter, r *http.Request, by readback.Token, p page, body templ.Component) error {
	return renderBare(w, r, max(p.Status, http.StatusOK), layout(p, by, r.URL.Query().Get("q"), body))
}

// renderBare sends a component with no layout around it.
func renderBare(w http.ResponseWriter, r *http.Request, status int, c templ.Component) error {
	buffer := templ.GetBuffer()
	defer templ.ReleaseBuffer(buffer)
	if err := c.Render(r.Context(), buffer); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = buffer.WriteTo(w) // fails only when the reader has left
	return nil
}

// seeOther answers a form by sending the browser to a page.
func seeOther(w http.ResponseWriter, r *http.Request, path string) error {
	http.Redirect(w, r, path, http.StatusSeeOther)
	return nil
}

func noSuchPage(_ http.ResponseWriter, r *http.Request, _ readback.Token) error {
	return readback.Problemf(http.StatusNotFound, "there is no page at %s", r.URL.Path)
}

func (d *Dashboard) fail(w http.ResponseWriter, r *http.Request, by readback.Token, err error) {
	problem := d.service.Problem(err)
	w.Header().Del("Content-Disposition")
	if problem.Temporary() {
		w.Header().Set("Retry-After", "1")
	}
	p, body := page{Title: http.StatusText(problem.Status), Status: problem.Status}, problemView(problem)
	// An error page must not lose a reviewer's note. Only our own forms get as far as being parsed.
	if r.PostForm.Get("note") != "" {
		p.Assets, body = []string{"review.css"}, unsentReview(nextPage(r.URL.RequestURI()), r.PostForm, attempt{refusal: problem, note: postedNote(r)})
	}
	if d.render(w, r, by, p, body) != nil {
		http.Error(w, problem.Detail, problem.Status)
	}
}
