package world

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"time"
)

// The portal's users, and the password of both. It guards nothing real.
const (
	Reader   = "reader" // only reads
	Agent    = "agent"  // reads and makes refunds
	Password = "sample-password"
)

const (
	// LoginName is the login that the portal's contracts name.
	LoginName = "portal"
	// CookieName is the cookie that holds a login.
	CookieName = "portal_session"

	defaultLoginLife = 12 * time.Hour
)

// Login describes a login to the portal. The zero value is a reader's, whose cookie stays the same.
type Login struct {
	User string
	// Life is how long the login lasts; by default, 12 hours.
	Life time.Duration
	// Rotates makes each page replace the cookie. The one before stays good for Grace.
	Rotates bool
	Grace   time.Duration
}

type cookie struct {
	login Login
	ends  time.Time
}

// SignIn starts a login, and gives the value of its cookie.
func (w *World) SignIn(login Login) string {
	login.User = cmp.Or(login.User, Reader)
	value := rand.Text()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cookies[value] = &cookie{login, w.clock.Now().Add(cmp.Or(login.Life, defaultLoginLife))}
	return value
}

// StorageState starts a login, and gives it as Playwright would save it for the world at baseURL.
func (w *World) StorageState(baseURL string, login Login) []byte {
	var host string
	if base, err := url.Parse(baseURL); err == nil {
		host = base.Hostname()
	}
	state, _ := json.Marshal(map[string]any{ // text, integers and booleans always encode
		"cookies": []map[string]any{{
			"name": CookieName, "value": w.SignIn(login), "domain": host, "path": "/",
			"expires": -1, "httpOnly": true, "secure": false, "sameSite": "Lax",
		}},
		"origins": []string{},
	})
	return state
}

// ExpireLogins ends every login.
func (w *World) ExpireLogins() {
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.cookies)
}

// loginOf gives the login that a request's cookie stands for, while that lasts.
func (w *World) loginOf(r *http.Request) (Login, bool) {
	sent, err := r.Cookie(CookieName)
	if err != nil {
		return Login{}, false
	}
	w.mu.RLock()
	defer w.mu.RUnlock()
	if c := w.cookies[sent.Value]; c != nil && w.clock.Now().Before(c.ends) {
		return c.login, true
	}
	return Login{}, false
}

func (w *World) rotate(rw http.ResponseWriter, r *http.Request) {
	sent, err := r.Cookie(CookieName)
	if err != nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	old := w.cookies[sent.Value]
	if old == nil {
		return
	}
	value := rand.Text()
	w.cookies[value] = &cookie{old.login, old.ends}
	if ends := w.clock.Now().Add(old.login.Grace); ends.Before(old.ends) {
		// Its successor is made once, so that a replaced cookie cannot start a second line.
		old.ends, old.login.Rotates = ends, false
	}
	setCookie(rw, value)
}

func setCookie(rw http.ResponseWriter, value string) {
	//nolint:gosec // The sample world is served over plain HTTP, where a Secure cookie would not come back.
	http.SetCookie(rw, &http.Cookie{Name: CookieName, Value: value, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
}

func (w *World) submitSignIn(rw http.ResponseWriter, r *http.Request) {
	user := r.PostFormValue("user")
	if (user != Reader && user != Agent) || r.PostFormValue("password") != Password {
		show(rw, http.StatusUnauthorized, "signin", view{Notice: "The user or the password is wrong."})
		return
	}
	setCookie(rw, w.SignIn(Login{User: user, Rotates: true, Grace: time.Minute}))
	http.Redirect(rw, r, "/portal/", http.StatusSeeOther)
}
