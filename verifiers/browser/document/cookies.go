package document

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/publicsuffix"

	"github.com/readback/readback/internal/secrets/login"
)

// minSecretCookie is the length from which a cookie is taken for a secret. A shorter one, such as a language, may well be in the data.
const minSecretCookie = 16

// jar holds cookies in a login's own form. net/http's jar does not give their attributes back, and alters values that browsers keep.
type jar struct {
	cookies []login.Cookie
	// renewed is set once the site has given one of the cookies a new value.
	renewed bool
}

func (j *jar) header(u *url.URL, now time.Time) string {
	host, path := strings.ToLower(u.Hostname()), u.EscapedPath()+"/"
	secure := u.Scheme == "https" || host == "localhost" || host == "127.0.0.1" || host == "::1"
	sent := slices.DeleteFunc(slices.Clone(j.cookies), func(c login.Cookie) bool {
		return !covers(c.Domain, host) || !strings.HasPrefix(path, strings.TrimSuffix(c.Path, "/")+"/") ||
			c.Secure && !secure || c.Expires >= 0 && c.Expires <= float64(now.Unix())
	})
	slices.SortStableFunc(sent, func(a, b login.Cookie) int { return len(b.Path) - len(a.Path) })
	pairs := make([]string, len(sent))
	for i, c := range sent {
		pairs[i] = strings.TrimPrefix(c.Name+"="+c.Value, "=")
	}
	return strings.Join(pairs, "; ")
}

func covers(domain, host string) bool {
	return domain == host || strings.HasPrefix(domain, ".") && strings.HasSuffix("."+host, domain)
}

var sameSites = map[http.SameSite]string{
	0: "Lax", http.SameSiteDefaultMode: "Lax", http.SameSiteLaxMode: "Lax", http.SameSiteStrictMode: "Strict", http.SameSiteNoneMode: "None",
}

// set takes one Set-Cookie line from u.
func (j *jar) set(u *url.URL, line string, now time.Time) {
	pair, attributes, _ := strings.Cut(line, ";")
	name, value, named := strings.Cut(pair, "=")
	said, err := http.ParseSetCookie("name=value;" + attributes)
	if err != nil || !named {
		return
	}
	c := login.Cookie{
		Name: strings.TrimSpace(name), Value: strings.TrimSpace(value), Domain: strings.ToLower(u.Hostname()), Path: said.Path,
		Expires: -1, HTTPOnly: said.HttpOnly, Secure: said.Secure, SameSite: sameSites[said.SameSite],
	}
	if domain := strings.ToLower(strings.TrimPrefix(said.Domain, ".")); domain != "" {
		if _, err := publicsuffix.EffectiveTLDPlusOne(domain); err == nil && covers("."+domain, c.Domain) {
			c.Domain = "." + domain
		} else if domain != c.Domain {
			return
		}
	}
	if !strings.HasPrefix(c.Path, "/") {
		path := "/" + strings.TrimPrefix(u.EscapedPath(), "/")
		c.Path = path[:max(strings.LastIndex(path, "/"), 1)]
	}
	if said.MaxAge != 0 {
		c.Expires = float64(now.Unix()) + float64(min(said.MaxAge, maxCookieSeconds))
	} else if !said.Expires.IsZero() {
		c.Expires = float64(max(said.Expires.Unix(), 0))
	}
	i := slices.IndexFunc(j.cookies, func(old login.Cookie) bool {
		return old.Name == c.Name && old.Domain == c.Domain && old.Path == c.Path
	})
	switch ended := c.Expires >= 0 && c.Expires <= float64(now.Unix()); {
	case ended && i >= 0:
		j.cookies = slices.Delete(j.cookies, i, i+1)
	case i >= 0:
		j.renewed = j.renewed || j.cookies[i].Value != c.Value
		j.cookies[i] = c
	case !ended && len(j.cookies) < maxCookies:
		j.cookies = append(j.cookies, c)
	}
}

// Browsers have limits of this order.
const (
	maxCookies       = 3000
	maxCookieSeconds = 400 * 24 * 60 * 60
)
