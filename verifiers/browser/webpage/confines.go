package webpage

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/secrets/login"
)

// Confines say as whom a page is opened, and what it may reach.
type Confines struct {
	// Login names the saved browser state, or is "".
	Login string
	// Origins holds the page's own origin and then those that the contract lists, as OriginOf writes them.
	Origins []string
	// AllowPost holds the addresses, without a query, that may be sent a POST. A final * stands for any rest.
	AllowPost []string
	// Ignore holds addresses, written likewise, that are blocked and that the contract declares to carry none of its data.
	Ignore []string
}

// OriginOf writes a URL's origin in lower case, and without a default port.
func OriginOf(u *url.URL) string {
	host := strings.ToLower(u.Host)
	if u.Scheme == "http" || u.Scheme == "ws" {
		return u.Scheme + "://" + strings.TrimSuffix(host, ":80")
	}
	return u.Scheme + "://" + strings.TrimSuffix(host, ":443")
}

// ExactOrigin is OriginOf for a text that names one origin and nothing more. For any other it gives "".
func ExactOrigin(text string) string {
	u, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || !slices.Contains([]string{"http", "https", "ws", "wss"}, u.Scheme) || u.Hostname() == "" ||
		strings.Contains(u.Host, "*") || !strings.EqualFold(u.String(), u.Scheme+"://"+u.Host) || u.User != nil {
		return ""
	}
	return OriginOf(u)
}

// Allows reports whether a request may be sent.
func (c Confines) Allows(method string, u *url.URL) bool {
	if !slices.Contains(c.Origins, OriginOf(u)) || c.Ignores(u) {
		return false
	}
	return method == "GET" || method == "HEAD" || method == "POST" && !contract.HasDotSegment(u.EscapedPath()) && listed(c.AllowPost, u)
}

// NotFoundAdvice follows a page's 404, which is also how many sites hide a private page.
func (c Confines) NotFoundAdvice() string {
	if c.Login == "" {
		return "check the url or, if the page is private, " + login.Renewal("NAME") + ", and name it under login"
	}
	return fmt.Sprintf("check the url or, if the login %q has expired or lacks access, %s", c.Login, login.Renewal(c.Login))
}

// Ignores reports whether a read can do without a request.
func (c Confines) Ignores(u *url.URL) bool { return listed(c.Ignore, u) }

func listed(addresses []string, u *url.URL) bool {
	address := OriginOf(u) + cmp.Or(u.EscapedPath(), "/")
	return slices.ContainsFunc(addresses, func(entry string) bool {
		prefix, open := strings.CutSuffix(entry, "*")
		return address == entry || open && strings.HasPrefix(address, prefix)
	})
}

var loginName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,99}$`)

// CompileConfines compiles the keys that every rung with a page has. home is nil if the url was refused.
func CompileConfines(c *contract.Compiler, home *contract.URLTemplate, login string, origins, allowPost []string, p contract.Place) Confines {
	confines := Confines{Login: login}
	if login != "" && !loginName.MatchString(login) {
		c.Refuse(p.At("login"), `must be the name given to "readback login": letters, digits, ".", "_" and "-"`)
	}
	if home == nil {
		return confines
	}
	for i, text := range append([]string{home.Origin()}, origins...) {
		origin := ExactOrigin(text)
		if origin == "" {
			c.Refuse(p.At("origins").At(i), "must be a scheme and a host, written out, such as https://cdn.example or wss://live.example")
			return confines
		}
		confines.Origins = append(confines.Origins, origin)
	}
	for i, text := range allowPost {
		if strings.HasPrefix(text, "/") {
			text = confines.Origins[0] + text
		}
		u, err := url.Parse(text)
		if err != nil || !slices.Contains(confines.Origins, OriginOf(u)) || u.Path == "" || strings.ContainsAny(text, "?#") {
			c.Refuse(p.At("allow_post").At(i+1), "must be a path such as /graphql, or an address on one of origins, with no query")
			return confines
		}
		confines.AllowPost = append(confines.AllowPost, OriginOf(u)+u.EscapedPath())
	}
	return confines
}

// compileIgnored takes an origin for all that is on it.
func compileIgnored(c *contract.Compiler, texts []string, confines Confines, p contract.Place) (addresses []string) {
	for i, text := range texts {
		if strings.HasPrefix(text, "/") && len(confines.Origins) > 0 {
			text = confines.Origins[0] + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || strings.ContainsAny(text, "?#") || strings.Contains(u.Host, "*") {
			c.Refuse(p.At(i+1), "must be a path such as /track, an origin or an address, with no query")
			return nil
		}
		addresses = append(addresses, OriginOf(u)+cmp.Or(u.EscapedPath(), "/*"))
	}
	return addresses
}
